"""From a file to its text, and from that to its data, whatever the file defines."""

import json
from os import PathLike
from typing import Any

from .document import SIZE_LIMIT_BYTES, read_document
from .parsing import Parser, parse
from .problems import Report

_TOO_LARGE = "the definition is larger than the limit of 1 MB"


def read_source(path: str | PathLike[str]) -> str:
    """The text of a file in UTF-8 or UTF-16, or a `DefinitionError`."""
    report = Report(str(path))
    try:
        with open(path, "rb") as file:
            content = file.read(SIZE_LIMIT_BYTES + 1)
    except OSError as error:
        raise report.fatal(None, f"cannot read the file: {error.strerror}") from None
    if len(content) > SIZE_LIMIT_BYTES:
        raise report.fatal(None, _TOO_LARGE)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = f"the file is not valid {error.encoding.upper()}"
        raise report.fatal(line, message, "save it as UTF-8") from None


def read_mapping(text: str, report: Report, parser: Parser = parse) -> dict[str, Any]:
    if len(text.encode(errors="replace")) > SIZE_LIMIT_BYTES:
        raise report.fatal(None, _TOO_LARGE)
    data = read_document(text, report, parser)
    if not isinstance(data, dict):
        raise report.fatal((), "a workflow file must be a mapping, with `name` and `nodes`")
    return data


def defines_connections(data: dict[str, Any]) -> bool:
    """Under a misspelt key they count too, so that the error is about that key, not a missing workflow."""
    return "nodes" not in data and (
        "connections" in data or (len(data) == 1 and are_connections(*data.values()))
    )


def are_connections(entries: Any) -> bool:
    """Other tools call a workflow's edges `connections`, so the key alone does not tell."""
    return isinstance(entries, dict) and any(
        isinstance(each, dict) and "url" in each for each in entries.values()
    )
