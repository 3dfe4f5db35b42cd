"""A diff, for people."""

from collections.abc import Iterator, Sequence
from difflib import unified_diff
from itertools import islice

from ...core.plan import OUT
from ...operations.workflows.differences import Change, ConnectionDiff, PartDiff, path_of
from ...operations.workflows.previews import Diff, WorkflowDiff
from ..terminal import Part, json_text, out
from .fields import short

Line = list[Part]

_MARKS = {
    "added": ("+", "green"),
    "removed": ("-", "red"),
    "changed": ("~", "yellow"),
    "reordered": ("~", "yellow"),
}


def print_diff(diff: Diff) -> None:
    print_apart([*map(workflow_lines, diff["workflows"]), *map(connection_lines, diff["connections"])])


def print_apart(blocks: Sequence[list[Line]]) -> None:
    out.lines([line for block in blocks for line in [[], *block]][1:])


def workflow_lines(diff: WorkflowDiff) -> list[Line]:
    lines = [line for change in diff["settings"] for line in _change_lines(change, "")]
    lines += [line for each in diff["triggers"] for line in _part_lines("trigger", each)]
    lines += [line for each in diff["nodes"] for line in _part_lines("node", each)]
    for edge in diff["edges"]:
        port = "" if edge["port"] == OUT else f" ({edge['port']})"
        lines.append([_MARKS[edge["kind"]], f" edge {edge['from']}{port} → {edge['to']}"])
    if diff["same"] and not diff["sameText"]:
        lines.append(["Only the text differs, as in comments, quoting or layout. A deployment keeps it."])
    elif not diff["same"] and not lines:
        lines.append(["It is worded otherwise, as when a default is written out. No setting differs."])
    undeployed = ", undeployed at present" if diff["base"] and not diff["deployed"] else ""
    same = "unchanged," if diff["sameText"] else "the same"
    return [[(diff["name"], "bold"), f": {_revisions(diff, same)}{undeployed}"], *lines]


def connection_lines(diff: ConnectionDiff) -> list[Line]:
    lines = [line for change in diff["changes"] for line in _change_lines(change, "")]
    if not diff["same"] and not lines:
        lines.append(["Only its description or its wording differs."])
    return [[(f"connection {diff['name']}", "bold"), f": {_revisions(diff)}"], *lines]


def _revisions(diff: WorkflowDiff | ConnectionDiff, same: str = "unchanged,") -> str:
    if diff["same"]:
        return f"{same} revision {short(diff['revision'])}"
    if diff["base"] is None:
        return f"new, revision {short(diff['revision'])}"
    return f"revision {short(diff['base'])} → {short(diff['revision'])}"


def _part_lines(noun: str, part: PartDiff) -> Iterator[Line]:
    yield [_MARKS[part["kind"]], f" {noun} ", (part["id"], "bold"), f" ({part['type']})"]
    for change in part["changes"]:
        yield from _change_lines(change, "    ")


def _change_lines(change: Change, indent: str) -> Iterator[Line]:
    kind, before, after = change["kind"], change["before"], change["after"]
    head: Line = [indent, _MARKS[kind], f" {path_of(change)}: "]
    was, now = json_text(before), json_text(after)
    if kind == "reordered":
        yield [*head, f"in another order: {', '.join(after)}"]
    elif kind != "changed":
        yield [*head, now if kind == "added" else was]
    elif was == now:
        yield [*head, "changed, in a part that is not shown"]
    elif isinstance(before, str) and isinstance(after, str) and "\n" in before.strip() + after.strip():
        yield head
        for line in islice(unified_diff(before.split("\n"), after.split("\n"), lineterm="", n=1), 3, None):
            style = {"+": "green", "-": "red"}.get(line[0], "dim")
            yield [f"{indent}    ", ("…" if line[0] == "@" else f"{line[0]} {line[1:]}", style)]
    else:
        yield [*head, (was, "red"), " → ", (now, "green")]
