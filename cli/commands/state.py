"""Showing and changing what a workflow keeps between its runs."""

from typing import Annotated, Any

from typer import Argument, Option

from ...core.errors import RefusedError
from ...operations.nouns import Operations
from ...operations.state import StateChange, WorkflowState
from ..options import Reason, json_value
from ..tables import Row, Table, print_fields, print_one, value_lines
from ..terminal import json_text, messages, out
from ..views.fields import by, moment, short


async def state(
    client: Operations,
    workflow: Annotated[str, Argument(metavar="WORKFLOW", help="A workflow's name.")],
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=JSON", help="Set a value, or NAME=@FILE.")
    ] = None,
    unset: Annotated[list[str] | None, Option(metavar="NAME", help="Remove a value.")] = None,
    reason: Reason = None,
) -> None:
    """Print a workflow's state and its last changes, or change it.

    What runs that have already begun set for the same names is dropped.
    """
    if settings or unset:
        found = await client.state.set(workflow, _values(settings or []), unset=unset or (), reason=reason)
    elif reason is not None:
        raise RefusedError("--reason goes with --set or --unset.")
    else:
        found = await client.state.show(workflow)
    print_one(found, _print_state)


def _values(settings: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for setting in settings:
        name, equals, text = map(str.strip, setting.partition("="))
        if not (name and equals):
            raise RefusedError(f"--set takes NAME=JSON, not {setting[:80]!r}.")
        if name in values:
            raise RefusedError(f"--set names {name[:80]!r} twice.")
        hint = f""". A text needs its quotes, as in --set '{name[:80]}="text"'"""
        values[name] = json_value(f"--set {name[:80]}", text, hint)
    return values


def _print_state(found: WorkflowState) -> None:
    if found["values"]:
        print_fields((name, value_lines(value)) for name, value in found["values"].items())
    else:
        messages.line(f"The state of {found['workflow']} is empty.")
    if found["changes"]:
        out.line()
        Table("when", "change", "name", "value", "who").print(
            row for change in found["changes"] for row in _rows(change)
        )


def _rows(change: StateChange) -> list[Row]:
    at = moment(change["at"])
    who = f"run {short(change['run'])}" if change["run"] else by(change["actor"], change["reason"]).strip()
    return [
        *((at, "set", name, _brief(value), who) for name, value in change["values"].items()),
        *((at, "unset", name, "", who) for name in change["unset"]),
        *((at, ("dropped", "yellow"), name, _brief(value), who) for name, value in change["dropped"].items()),
    ]


def _brief(value: Any) -> str:
    text = json_text(value)
    return f"{text[:39]}…" if out.is_terminal and len(text) > 40 else text
