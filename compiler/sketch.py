"""What can be made of a workflow in spite of its errors. It tells no problem, and is never run for real."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from ..core.graph import Edge
from ..core.plan import OUT, OnError
from ..nodes.catalog import Catalog
from ..triggers.keys import name_fault
from .actions import Draft, Drafter
from .document import id_of
from .parsing import NotInPartsError, parse_in_parts
from .problems import DefinitionError, Report, Section, Unheard
from .scopes import Scopes
from .shapes import NodeShape, ReconcileShape, StepShape
from .untangling import untangle
from .wiring import route_pasted_errors
from .workflow import edges_are_read, entries_of, read_workflow

_INLINE_STEPS: dict[str, type[BaseModel]] = {
    "undo": StepShape,
    "confirm": StepShape,
    "reconcile": ReconcileShape,
}
_NO_TYPE = " "  # for a missing `nodeSlug`, which may not be empty


@dataclass(frozen=True, slots=True)
class Sketch:
    data: dict[str, Any]
    name: str | None
    scopes: Scopes  # with the drafts, and the nodes in order
    edges: list[Edge]  # between nodes that exist, less the `back_edges`
    back_edges: list[Edge]  # each would close a cycle
    adrift: frozenset[str]  # the nodes that only seem to be starts, as the edges to them cannot be read
    default_on_error: OnError


def read_draft(text: str, filename: str) -> tuple[dict[str, Any], Report]:
    """As `read_workflow`, and quicker if much of the text has been read before."""
    with suppress(DefinitionError, NotInPartsError):
        return read_workflow(text, report := Report(filename), parse_in_parts), report
    return read_workflow(text, report := Report(filename)), report


def sketch_of(data: dict[str, Any], catalog: Catalog, told: Report) -> Sketch:
    """`told` is the report that the file was read and checked with."""
    report = Unheard(told.file)
    report.lines, report.owners = told.lines, told.owners
    settings, variables, name = data.get("settings"), data.get("vars"), data.get("name")
    drafter = Drafter(catalog, isinstance(settings, dict) and settings.get("storeIncomplete") is True)
    drafts: dict[str, Draft] = {}
    for position, entry in enumerate(entries_of(data, "nodes")):
        if (node := id_of(entry)) and node not in drafts:
            sound = _sound(NodeShape, entry)
            section = Section(report, ("nodes", position), f"node '{node}'")
            drafts[node] = drafter.draft(NodeShape.model_validate(sound), sound, section)
    entries = [entry for entry in entries_of(data, "edges") if isinstance(entry, dict)]
    route_pasted_errors(drafts, entries)
    edges = dict.fromkeys(filter(None, (_edge(entry, drafts) for entry in entries)))
    graph = untangle([draft.node for draft in drafts.values()], edges)
    aimed_at = {str(entry.get("to")) for entry in entries} if edges_are_read(data) else drafts.keys()
    return Sketch(
        data,
        name if isinstance(name, str) and name_fault(name) is None else None,
        Scopes(drafts, graph.nodes, variables if isinstance(variables, dict) else {}),
        graph.forward,
        graph.back,
        frozenset(aimed_at - {target for _, _, target in edges}),
        drafter.default_on_error,
    )


def _edge(entry: dict[str, Any], drafts: dict[str, Draft]) -> Edge | None:
    source, port, target = entry.get("from"), entry.get("port", OUT), entry.get("to")
    if isinstance(source, str) and isinstance(port, str) and isinstance(target, str):
        return (source, port, target) if source in drafts and target in drafts else None
    return None


def _sound(model: type[BaseModel], entry: dict[str, Any]) -> dict[str, Any]:
    """A step less its keys at fault. An inline step in it stays, less its own."""
    sound = dict(entry)
    for key, inline in _INLINE_STEPS.items():
        if key in model.model_fields and isinstance(entry.get(key), dict):
            sound[key] = _sound(inline, entry[key])
    if model is ReconcileShape:
        sound.setdefault("found", True)
    try:
        model.model_validate(sound)
    except ValidationError as error:
        for detail in error.errors():
            sound.pop(str(detail["loc"][0]), None)
    return {"nodeSlug": _NO_TYPE} | sound
