"""How one text of a workflow differs from another, as every page shows it."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...core.errors import RefusedError
from ...core.plan import OUT
from ...core.workflow.texts import same_text
from ...operations.definitions import Text
from ...operations.nouns import Operations
from ...operations.workflows.answers import HistoryEntry
from ...operations.workflows.differences import Change, Differences, PartDiff, path_of
from ...operations.workflows.naming import Recorded
from .line_diff import LineDiff, line_diff
from .payloads import compact


@dataclass(frozen=True, slots=True)
class Version:
    """A text of a workflow, with the revision that it stands for. A draft's is not `recorded` yet."""

    workflow: str
    revision: str
    source: str
    recorded: bool = True

    @property
    def definition(self) -> Text | Recorded:
        return Recorded(self.workflow, self.revision) if self.recorded else Text(self.source, "draft")

    def reads_as(self, other: "Version") -> bool:
        return self.revision == other.revision and same_text(self.source, other.source)


class Value(NamedTuple):
    """A setting that differs. Each side is JSON, or None where it is absent."""

    path: str
    before: str | None
    after: str | None


class Part(NamedTuple):
    """A line of the summary."""

    kind: str
    noun: str
    name: str
    values: Sequence[Value] = ()


@dataclass(frozen=True, slots=True)
class Changes:
    """With no `parts`, the `note` says why there are none."""

    parts: list[Part]
    note: str | None
    lines: LineDiff


async def version_at(
    client: Operations, workflow: str, history: list[HistoryEntry], seq: int
) -> Version | None:
    """What the last deployment at or before `seq` deployed. `history` is newest first."""
    for entry in history:
        if entry["revision"] and entry["seq"] <= seq:
            found = await client.workflows.text(workflow, entry["seq"])
            return Version(workflow, found["revision"], found["source"])
    return None


async def changes_between(client: Operations, old: Version | None, new: Version) -> Changes:
    lines = await asyncio.to_thread(line_diff, old.source if old else "", new.source)
    if old is None:
        return Changes([], "It is new, so every line is added.", lines)
    if old.workflow != new.workflow:
        return Changes([], f"It is a new workflow. These lines differ from those of {old.workflow}.", lines)
    if old.revision == new.revision:
        return Changes([], "Only comments or layout differ." if lines.hunks else "Nothing differs.", lines)
    try:
        found = await client.workflows.diff([new.definition], against=old.revision)
    except RefusedError as refusal:  # an old revision may need a node that is no longer installed
        return Changes([], f"Only the lines can be compared. {refusal}", lines)
    parts = list(_parts(found["workflows"][0]))
    return Changes(parts, None if parts else "It is worded otherwise. No setting differs.", lines)


def _parts(found: Differences) -> Iterator[Part]:
    if found["settings"]:
        yield Part("changed", "settings", "", list(map(_value, found["settings"])))
    yield from (_part("trigger", each) for each in found["triggers"])
    yield from (_part("node", each) for each in found["nodes"])
    for edge in found["edges"]:
        port = "" if edge["port"] == OUT else f" ({edge['port']})"
        yield Part(edge["kind"], "edge", f"{edge['from']}{port} → {edge['to']}")


def _part(noun: str, part: PartDiff) -> Part:
    if part["kind"] == "changed":
        return Part("changed", noun, part["id"], list(map(_value, part["changes"])))
    return Part(part["kind"], noun, f"{part['id']} ({part['type']})")


def _value(change: Change) -> Value:
    path, kind = path_of(change), change["kind"]
    return Value(
        f"order of {path}" if kind == "reordered" else path,
        None if kind == "added" else compact(change["before"]),
        None if kind == "removed" else compact(change["after"]),
    )
