"""From a workflow file to its plan, or to everything that is wrong with it."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from ..core.plan import Plan
from ..core.spelling import quoted
from ..expressions.syntax import has_expression
from ..nodes.catalog import Catalog
from .actions import Draft, Drafter
from .document import NODE_LIMIT, id_of, too_many_nodes
from .growth import check_growth
from .parsing import Parser, parse
from .problems import DefinitionError, Place, Problem, Report, Section
from .references import References
from .responses import check_responses
from .revision import revision_of
from .scopes import Scopes
from .shapes import NodeShape, SettingsShape, WorkflowShape
from .source import are_connections, defines_connections, read_mapping, read_source
from .triggers import connections_named, read_triggers
from .uses import Use, uses_of
from .validation import read_shape
from .wiring import route_pasted_errors, wire
from .written import as_json, strings

_DAY_SECONDS = 24 * 3600
_KEYS = {field.alias for field in WorkflowShape.model_fields.values()}


@dataclass(frozen=True, slots=True)
class Compiled:
    plan: Plan
    source: str
    warnings: tuple[Problem, ...]
    uses: tuple[Use, ...] = ()  # of connections


class WorkflowError(DefinitionError):
    """With the `uses` of connections that could be read, so that a store can add what it lacks."""

    def __init__(self, problems: tuple[Problem, ...], uses: tuple[Use, ...]) -> None:
        super().__init__(problems)
        self.uses = uses


def compile_file(path: str | PathLike[str], catalog: Catalog) -> Compiled:
    return compile_source(read_source(path), str(path), catalog)


def compile_source(text: str, filename: str, catalog: Catalog) -> Compiled:
    """The plan of a workflow, or a `DefinitionError`. Parsing is slow, so keep it off an event loop."""
    report = Report(filename)
    return compile_workflow(read_workflow(text, report), text, catalog, report)


def read_workflow(text: str, report: Report, parser: Parser = parse) -> dict[str, Any]:
    data = read_mapping(text, report, parser)
    if defines_connections(data):
        hint = "deploy it, and run a workflow whose nodes name them"
        raise report.fatal(("connections",), "this file defines connections, and is no workflow", hint)
    return data


def compile_workflow(data: dict[str, Any], text: str, catalog: Catalog, report: Report) -> Compiled:
    report.owners = _owners(data)
    plan, uses = _plan(data, catalog, report)
    if plan is None or report.errors:
        raise WorkflowError(report.problems(), uses)
    return Compiled(replace(plan, revision=revision_of(data, plan)), text, report.problems(), uses)


def entries_of(data: dict[str, Any], key: str) -> list[Any]:
    return entries if isinstance(entries := data.get(key), list) else []


def edges_are_read(data: dict[str, Any]) -> bool:
    """If not, the edges may be those of a key that is misspelt or at fault."""
    return isinstance(data.get("edges"), list) or (data.get("edges") is None and data.keys() <= _KEYS)


def _owners(data: dict[str, Any]) -> dict[Place, str]:
    ids = map(id_of, entries_of(data, "nodes"))
    owners: dict[Place, str] = {("nodes", position): name for position, name in enumerate(ids) if name}
    names = set(owners.values())
    for position, edge in enumerate(entries_of(data, "edges")):
        if isinstance(edge, dict) and isinstance(source := edge.get("from"), str) and source in names:
            owners["edges", position] = source
    return owners


def _plan(data: dict[str, Any], catalog: Catalog, report: Report) -> tuple[Plan | None, tuple[Use, ...]]:
    whole = Section(report, (), "the workflow")
    if are_connections(data.get("connections")):
        hint = "move them to a file of their own, and deploy both"
        whole.at("connections").error("it cannot define `connections`", hint)
        data = {key: part for key, part in data.items() if key != "connections"}
    shape = read_shape(WorkflowShape, data, whole) or _salvaged(data)
    settings, variables = shape.settings or SettingsShape.model_validate({}), shape.vars or {}
    triggers = read_triggers(shape.triggers or [], report)
    for path, text, _ in strings(variables):
        if has_expression(text):
            message = f"the variable {quoted(path[0])} is data, so its ${{{{ }}}} stays text"
            report.warning(("vars", *path), message, "write the expression in the config that needs it")

    drafts, all_read = _drafts(shape.nodes, Drafter(catalog, settings.store_incomplete), report)
    route_pasted_errors(drafts, shape.edges or [])
    graph = wire(drafts, shape.edges or [], all_read and edges_are_read(data), report) if drafts else None
    scopes = Scopes(drafts, graph[0] if graph else {}, variables)
    references = References(scopes)
    order_by = _order_by(settings.sequential, references, whole.at("settings", "sequential"))
    if settings.erasable is False and settings.keep_data_days:
        message = "`keepDataDays` erases runs, which `erasable: false` rules out"
        whole.at("settings", "erasable").error(message, "leave one of the two out")
    if shape.label:
        references.check(shape.label, whole.at("label"))
    for draft in drafts.values():
        references.check_node(draft)
    uses = *connections_named(shape.triggers or [], report), *uses_of(drafts.values())
    if graph is None:
        return None, uses
    plan = Plan(
        workflow=shape.name,
        revision="",
        nodes=graph[0],
        starts=graph[1],
        vars=as_json(variables),
        label=shape.label,
        sequential=settings.sequential is True,
        max_consecutive_errors=settings.max_consecutive_errors,
        triggers=triggers,
        order_by=order_by,
        concurrency=settings.concurrency,
        erasable=bool(settings.erasable or settings.keep_data_days),
        keep_data_seconds=settings.keep_data_days and settings.keep_data_days * _DAY_SECONDS,
        uses_state=references.uses_state,
        signals=scopes.signals,
    )
    check_growth(plan, drafts, report)
    check_responses(plan, drafts.values())
    return plan, uses


def _order_by(sequential: Any, references: References, section: Section) -> str | None:
    if isinstance(sequential, str) and has_expression(sequential):
        references.check(sequential, section)
        return sequential
    if not isinstance(sequential, bool | None):
        message = f"`sequential` must be true, false or an expression, not {quoted(sequential)}"
        section.error(message, "for one run at a time for each key, write ${{ trigger.payload.body.id }}")
    return None


def _salvaged(data: dict[str, Any]) -> WorkflowShape:
    """What can still be checked of a workflow whose `name` or `nodes` is at fault."""
    kinds = {"vars": dict, "triggers": list, "nodes": list, "edges": list}
    parts = {key: data[key] for key, kind in kinds.items() if isinstance(data.get(key), kind)}
    return WorkflowShape.model_construct(**{"name": "", "nodes": [], **parts})


def _drafts(entries: list[Any], drafter: Drafter, report: Report) -> tuple[dict[str, Draft], bool]:
    """The nodes by id, and whether those are all of them."""
    if len(entries) > NODE_LIMIT:
        raise too_many_nodes(report, ("nodes",))
    drafts: dict[str, Draft] = {}
    for position, entry in enumerate(entries):
        place: Place = ("nodes", position)
        name = entry.get("id") if isinstance(entry, dict) else None
        subject = f"node {position + 1}" if name is None else f"node {quoted(name)}"
        shape = read_shape(NodeShape, entry, Section(report, place, subject))
        if shape is None and name is not None:
            # Its error is reported. It stays, of no type, so that its edges do not each bring another.
            shape = NodeShape.model_construct(id=str(name), node_slug="")
        if shape is None:
            continue
        draft = drafter.draft(shape, entry, Section(report, place, f"node '{shape.id}'"))
        if (first := drafts.setdefault(shape.id, draft)) is not draft:
            hint = f"it is also on line {report.line(first.own.place)}"
            report.error((*place, "id"), f"duplicate node id {quoted(shape.id)}", hint)
    return drafts, len(drafts) == len(entries)
