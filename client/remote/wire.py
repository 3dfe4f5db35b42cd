"""Arguments as the API takes them."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any
from urllib.parse import quote

from pydantic.alias_generators import to_camel

from ...core.clock import rfc3339
from ...core.errors import RefusedError
from ...nodes.compiler import Compiled, read_source
from ..filters import IncompleteFilter, MissedFilter, RunFilter, StepFilter
from ..shapes import Edit


@dataclass(frozen=True, slots=True)
class Text:
    """A definition that is in no file. `filename` is only a name for messages."""

    text: str
    filename: str = "workflow"


Definition = PathLike[str] | Text | Compiled
"""A path is read here, and its text is sent."""

Filter = RunFilter | StepFilter | IncompleteFilter | MissedFilter


async def source_of(definition: Definition) -> dict[str, str]:
    if isinstance(definition, Compiled):
        return asdict(Text(definition.source))
    if isinstance(definition, Text):
        return asdict(definition)
    return asdict(Text(await asyncio.to_thread(read_source, definition), str(definition)))


async def correction(definition: Definition | None, same_revision: bool, edit: Edit | None) -> dict[str, Any]:
    source = None if definition is None else await source_of(definition)
    return {"definition": source, "sameRevision": same_revision, "edit": edit or {}}


def conditions(only: Filter) -> dict[str, Any]:
    given = {name: value for name, value in asdict(only).items() if value is not None}
    given["status"] = given.pop("statuses") or ["all"]
    if "ids" in given:
        given["id"] = given.pop("ids")
    if "bundle" in given:
        given["bundle"] = ".".join(map(str, given["bundle"]))
    given |= {name: rfc3339(given[name]) for name in ("since", "until", "ended_since") if name in given}
    return {to_camel(name): value for name, value in given.items()}


def selection(which: Sequence[str] | Filter) -> dict[str, Any]:
    if isinstance(which, Sequence):
        return {"ids": [which] if isinstance(which, str) else list(which)}
    return {"filter": conditions(which)}


def segment(name: str) -> str:
    """An id or a name as one part of a path, which it must not be able to leave."""
    if "/" in name or not name.strip("."):
        raise RefusedError(f"Nothing is named {name[:80]!r}.", "not-found")
    return quote(name, safe="", errors="replace")
