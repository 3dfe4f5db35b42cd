"""The arguments that several commands share, and how their text becomes values."""

import json
import os
import sys
from typing import Annotated, Any

from typer import Argument, Option

from ..client.shapes import Edit
from ..core.clock import Instant
from ..core.errors import RefusedError
from ..core.values import INPUT_LIMIT_BYTES

_JSON = "JSON|@FILE"

AsJson = Annotated[bool, Option("--json", help="Print JSON: one object, or one a line for a list.")]
RunId = Annotated[str, Argument(metavar="RUN", help="A run's id, or a unique prefix of it.")]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="No more than this many.")]
Since = Annotated[str | None, Option(metavar="WHEN", help="From a date, a UTC time, or an age such as 12h.")]
Label = Annotated[str | None, Option(metavar="TEXT", help="Only with this label, such as an order number.")]
WorkflowName = Annotated[
    str | None, Option("--workflow", "--workflow-name", metavar="NAME", help="Only of this workflow.")
]
OfRun = Annotated[str | None, Option("--run", metavar="RUN", help="Only of this run.")]
Node = Annotated[str | None, Option("--node", metavar="NODE", help="Only of this node.")]
Statuses = Annotated[list[str] | None, Option("--status", metavar="STATUS", help="Only these, with commas.")]
EventTypes = Annotated[list[str] | None, Option("--type", metavar="TYPE", help="Only these event types.")]
HandledErrors = Annotated[bool, Option("--handled-errors", help="Only with a handled error.")]
Incomplete = Annotated[bool, Option("--incomplete", help="Only with an open record.")]
Reason = Annotated[str | None, Option(metavar="TEXT", help="Why, for the history.")]
Detach = Annotated[bool, Option("--detach", help="Print it at once, without following it.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print what would be taken, and change nothing.")]
All = Annotated[bool, Option("--all", help="All that match the filters, in place of ids.")]
Force = Annotated[bool, Option("--force", help="Repeat a once-only step that may have taken effect.")]

Definition = Annotated[str | None, Option("--workflow", metavar="FILE", help="Use a corrected definition.")]
SameRevision = Annotated[
    bool, Option("--same-revision", help="Keep the run's revision, not the deployed one.")
]
FromNode = Annotated[
    str | None, Option("--from", metavar="NODE", help="Run this node and what follows again.")
]
NewInput = Annotated[str | None, Option("--input", metavar=_JSON, help="Replace the step's input.")]
NewItem = Annotated[str | None, Option("--item", metavar=_JSON, help="Replace the bundle's item.")]
NewOutput = Annotated[str | None, Option("--output", metavar=_JSON, help="Skip the step, with this output.")]


def json_value(flag: str, text: str) -> Any:
    """The data of JSON text, of the file in `@FILE`, or of standard input for `@-`."""
    from ..client.typed_json import read_typed

    source = f"{flag} {text}" if text.startswith("@") else flag
    try:
        return read_typed(_file_text(source, text[1:]) if text.startswith("@") else text)
    except ValueError as error:
        hint = (
            ""
            if text.startswith("@")
            else """. Write it like '{"name": "text"}', or name a file with @FILE"""
        )
        raise RefusedError(f"{source} is not valid JSON: {error}{hint}.") from None


def _file_text(source: str, path: str) -> str:
    try:
        with sys.stdin.buffer if path == "-" else open(os.path.expanduser(path), "rb") as file:
            content = file.read(INPUT_LIMIT_BYTES + 1)
    except OSError as error:
        raise RefusedError(f"{source} cannot be read: {error.strerror}.") from None
    if len(content) > INPUT_LIMIT_BYTES:
        raise RefusedError(f"{source} is larger than the limit of 10 MB.")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise RefusedError(f"{source} is not valid {error.encoding.upper()}; save it as UTF-8.") from None


def edit_of(new_input: str | None, item: str | None, output: str | None) -> Edit:
    edit = Edit()
    if new_input is not None:
        edit["input"] = json_value("--input", new_input)
    if item is not None:
        edit["item"] = json_value("--item", item)
    if output is not None:
        edit["output"] = json_value("--output", output)
    return edit


def instant(text: str | None) -> Instant | None:
    from ..client.filters import instant_of

    return None if text is None else instant_of(text)


def words(values: list[str] | None) -> tuple[str, ...]:
    """The values of a flag that may be repeated, or given once with commas."""
    return tuple(word.strip() for value in values or () for word in value.split(","))


def check_selection(ids: list[str] | None, everything: bool, *filters: object) -> None:
    """Things are named by id, or by `--all` with filters. A mixture could mean more than was intended."""
    if bool(ids) == everything:
        raise RefusedError("Give either ids, or --all with any filters.")
    if ids and any(value is not None for value in filters):
        raise RefusedError("Filters and --limit go with --all, not with ids.")
