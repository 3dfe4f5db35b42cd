"""The part of a draft that decides what one of its nodes is given, set against a recorded plan."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from ...compiler.sketch import Sketch
from ...compiler.written import as_json
from ...core import exact_json
from ...core.events import Phase
from ...core.graph import follows, link, ports_of, signals_of
from ...core.plan import ERROR, ITEM, Action, Node, OnError, Plan
from ...expressions.closures import Path
from ...expressions.errors import ExpressionError
from ...expressions.links import linked_signal
from ...expressions.template import compile_template
from ...nodes.catalog import Catalog

Need = Literal["error", "response", "result", "output"]
"""What an expression reads of the outcome of its own step."""

_STAND_IN = Action("set", '{"value":null}')


@dataclass(frozen=True, slots=True)
class Subject:
    """The step whose scope is wanted. It `reads` the outputs of those nodes or, with None, of any."""

    node: str
    phase: Phase
    need: Need | None
    reads: frozenset[str] | None


@dataclass(frozen=True, slots=True)
class Upstream:
    plan: Plan  # it ends at the subject
    former: dict[str, str]  # by the id in the draft, that in the recorded plan
    obstacles: dict[str, str]  # the nodes that cannot be replayed, each with the reason
    is_as_recorded: bool


def upstream_of(subject: Subject, sketch: Sketch, recorded: Plan, catalog: Catalog) -> Upstream:
    nodes = sketch.scopes.nodes
    former = _former_ids(nodes, recorded.nodes)
    twins = {name: recorded.nodes[was] for name, was in former.items()}
    fitted = {name: _fitted(node, twins.get(name)) for name, node in nodes.items()}
    if subject.need and (twin := twins.get(subject.node)):
        own = fitted[subject.node]
        fitted[subject.node] = replace(own, action=_as_it_was_sent(own.action, twin.action, catalog))
    variables = as_json(sketch.scopes.variables)
    plan = _cut(replace(recorded, nodes=fitted, vars=variables), subject, subject.node, catalog)
    obstacles = {
        name: why for name, node in plan.nodes.items() if (why := _obstacle(node, sketch, recorded, catalog))
    }
    is_same = subject.node in former and not obstacles
    if is_same:
        was = _cut(recorded, replace(subject, node=former[subject.node]), subject.node, catalog)
        is_same = (was.nodes, was.vars) == (plan.nodes, plan.vars)
    return Upstream(plan, former, obstacles, is_same)


def _former_ids(nodes: Mapping[str, Node], recorded: Mapping[str, Node]) -> dict[str, str]:
    """A new id is taken for a renamed node if one of its type is gone from its place, or with its config.

    A wrong guess gives no wrong value, since a recorded answer is only given to the very same request.
    """
    former = {name: name for name in nodes if name in recorded}
    gone = [node for name, node in recorded.items() if name not in nodes]
    arrivals, recorded_arrivals = _arrivals(nodes), _arrivals(recorded)
    for node in (node for name, node in nodes.items() if name not in recorded):
        place = {(former.get(source), port) for source, port in arrivals[node.id]}
        likeness = {
            each.id: (each.action.config == node.action.config) + (recorded_arrivals[each.id] == place)
            for each in gone
            if each.action.slug == node.action.slug
        }
        if any(likeness.values()):
            former[node.id] = max(likeness, key=likeness.__getitem__)
            gone.remove(recorded[former[node.id]])
    return former


def _arrivals(nodes: Mapping[str, Node]) -> defaultdict[str, set[tuple[str, str]]]:
    arrivals = defaultdict(set)
    for node in nodes.values():
        for port, targets in node.edges.items():
            for target in targets:
                arrivals[target].add((node.id, port))
    return arrivals


def _fitted(node: Node, twin: Node | None) -> Node:
    """What gives later nodes nothing stays as it was, so that neither a change nor an error in it counts."""
    was, question = twin or Node(node.id, _STAND_IN, bundle_label=node.bundle_label), node.action.reconcile
    if question and not all(map(_compiles, (question.action.config, question.found, question.output or "0"))):
        node = replace(node, action=replace(node.action, reconcile=was.action.reconcile))
    return replace(node, undo=was.undo, confirm=was.confirm, staged=was.staged, bundle_label=was.bundle_label)


def _as_it_was_sent(action: Action, recorded: Action, catalog: Catalog) -> Action:
    """The draft's request, with the recorded way to try it and to read its answer."""
    declared = catalog.get(action.slug)
    if declared is None or action.slug != recorded.slug:
        return action
    config, was = exact_json.loads(action.config), exact_json.loads(recorded.config)
    for path in (path for path, mark in declared.marks.items() if mark.names):
        config = _with_part_of(was, config, path)
    text = recorded.config if config == was else as_json(config)
    return replace(recorded, config=text, connection=action.connection)


def _with_part_of(source: Any, data: Any, path: tuple[str, ...]) -> Any:
    if not (path and isinstance(source, dict) and isinstance(data, dict)):
        return source
    if path[0] not in source:
        return {key: part for key, part in data.items() if key != path[0]}
    return {**data, path[0]: _with_part_of(source[path[0]], data.get(path[0]), path[1:])}


def _cut(plan: Plan, subject: Subject, name: str, catalog: Catalog) -> Plan:
    """Only what the subject's scope depends on, with the subject under that `name`."""
    own = plan.nodes[subject.node]
    end = Node(subject.node, _STAND_IN, is_merge=own.is_merge)
    if subject.need:
        edges = {ITEM: own.edges.get(ITEM, ())} if own.is_loop and subject.need == "output" else {}
        end = replace(own, on_error=OnError("ignore"), edges=edges)
    later = follows(plan, ports_of(plan, [subject.node]))
    plan = replace(plan, nodes={**plan.nodes, subject.node: end})
    later -= follows(plan, ports_of(plan, [subject.node]))
    kept = _needed(plan, subject, plan.nodes.keys() - later, catalog)
    names = {each: each for each in plan.nodes if each in kept} | {subject.node: name}
    edges_kept = [
        (names[source], port, names[target])
        for source, port in ports_of(plan, names)
        for target in plan.nodes[source].edges[port]
        if target in kept
    ]
    nodes, starts = link([replace(plan.nodes[each], id=names[each]) for each in names], edges_kept)
    paths = [path for node in nodes.values() for path in _paths(node)] + _read_in([as_json(plan.label)])
    read, variables = _keys_of("vars", paths), exact_json.loads(plan.vars)
    # A node before the wait may make a link to it, which is masked, and so can be any.
    signals = dict.fromkeys(_linked(paths), starts[:1]) | signals_of(nodes.values())
    variables = {key: part for key, part in variables.items() if read is None or key in read}
    return replace(
        plan, revision="draft", nodes=nodes, starts=starts, vars=as_json(variables), signals=signals
    )


def _needed(plan: Plan, subject: Subject, possible: Collection[str], catalog: Catalog) -> set[str]:
    arrivals, loops = _arrivals(plan.nodes), plan.nodes[subject.node].loops
    directives = {
        name
        for name, node in plan.nodes.items()
        if (declared := catalog.get(node.action.slug)) and declared.role == "directive"
    }
    kept: set[str] = set()
    pending = [subject.node, *(possible if subject.reads is None else subject.reads)]
    while pending:
        if (name := pending.pop()) in kept or name not in possible:
            continue
        kept.add(name)
        node = plan.nodes[name]
        reads = _keys_of("nodes", _paths(node))
        pending += [source for source, _ in arrivals[name]]
        pending += possible if reads is None else reads
        if ERROR in node.edges:  # the end of its error route may give it an output
            pending += follows(plan, [(name, ERROR)]) & directives
        if node.is_loop and ITEM in node.edges and name not in loops:  # its output counts its bundles
            pending += follows(plan, [(name, ITEM)])
    return kept


def _paths(node: Node) -> list[Path]:
    action, question = node.action, node.action.reconcile
    asked = (question.action.config, question.found, question.output or "0") if question else ()
    texts = map(as_json, (action.idempotency_key, node.bundle_label))
    return _read_in((action.config, node.on_error.output, *asked, *texts))


def _read_in(templates: Iterable[str]) -> list[Path]:
    paths: list[Path] = []
    for each in templates:
        with suppress(ExpressionError):
            paths += compile_template(each).paths
    return paths


def _keys_of(name: str, paths: list[Path]) -> set[str] | None:
    return None if (name,) in paths else {str(path[1]) for path in paths if path[0] == name}


def _linked(paths: list[Path]) -> list[str]:
    return sorted(filter(None, map(linked_signal, _keys_of("secrets", paths) or ())))


def _compiles(template: str) -> bool:
    try:
        compile_template(template)
    except ExpressionError:
        return False
    return True


def _obstacle(node: Node, sketch: Sketch, recorded: Plan, catalog: Catalog) -> str | None:
    if node.id in sketch.adrift:
        return "the edges that lead to it have an error"
    if catalog.get(node.action.slug) is None:
        return "its type is not known"
    if not _compiles(node.action.config):
        return "an expression in its config has an error"
    if not recorded.uses_state and _keys_of("state", _paths(node)) != set():
        return "it reads the workflow's state, which that run did not note"
    return None
