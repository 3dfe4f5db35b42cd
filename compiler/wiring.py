"""Checks the edges, and what each node needs of its place in the graph."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..core.graph import Edge, GraphError, link
from ..core.plan import ERROR, ITEM, OUT, Node, OnError
from ..core.spelling import quoted
from ..expressions.syntax import has_expression
from ..nodes.catalog import ALIASES
from .actions import Draft
from .problems import Place, Report, Section, suggest
from .shapes import EdgeShape
from .validation import read_shape


def routes_once_wired(draft: Draft) -> bool:
    """Where a pasted node comes from, wiring its `error` port is all that it takes to route its failures."""
    return draft.node.action.slug in ALIASES


def route_pasted_errors(drafts: dict[str, Draft], entries: list[Any]) -> None:
    wired = {
        str(edge.get("from")) for edge in entries if isinstance(edge, dict) and edge.get("port") == ERROR
    }
    for name in wired & drafts.keys():
        draft = drafts[name]
        if routes_once_wired(draft) and draft.shape.on_error is None:
            drafts[name] = replace(draft, node=replace(draft.node, on_error=OnError("route")))


def wire(
    drafts: Mapping[str, Draft], entries: list[Any], all_read: bool, report: Report
) -> tuple[dict[str, Node], tuple[str, ...]] | None:
    """The plan's nodes and starts. None if the graph is in doubt, so one error brings on no others."""
    edges: dict[Edge, Place] = {}
    sound = all_read
    for position, entry in enumerate(entries):
        place: Place = ("edges", position)
        errors_before = report.errors
        shape = read_shape(EdgeShape, entry, Section(report, place, "edge"))
        if shape and report.errors == errors_before and _joins_ports(shape, place, drafts, report):
            edge = (shape.source, shape.port, shape.to)
            if edges.setdefault(edge, place) != place:
                message = f"duplicate edge from '{shape.source}' to '{shape.to}'"
                report.error(place, message, f"it is also on line {report.line(edges[edge])}")
        else:
            sound = False
    try:
        nodes, starts = link([draft.node for draft in drafts.values()], edges)
    except GraphError as error:
        between = (
            place for (source, _, to), place in reversed(edges.items()) if {source, to} <= {*error.nodes}
        )
        if sound or len(error.nodes) > 1:
            report.error(next(between, drafts[error.nodes[0]].own.place), str(error))
        return None
    of_no_type = (name for name, draft in drafts.items() if draft.own.declared is None)
    if not sound or any(ITEM in nodes[name].edges for name in of_no_type):
        return None
    arrivals = Counter(to for _, _, to in edges)
    for name, draft in drafts.items():
        _check_position(draft, nodes, arrivals[name], report)
    return nodes, starts


def _joins_ports(edge: EdgeShape, place: Place, drafts: Mapping[str, Draft], report: Report) -> bool:
    unknown = {key: name for key, name in (("from", edge.source), ("to", edge.to)) if name not in drafts}
    for key, name in unknown.items():
        report.error((*place, key), f"edge: there is no node {quoted(name)}", suggest(name, drafts, "nodes"))
    source = drafts.get(edge.source)
    if source is None or source.ports is None:
        return not unknown
    place, subject = (*place, "port"), source.own.subject
    if source.stops_run or (source.is_directive and edge.port != ERROR):
        report.error(place, f"{subject} is {source.node.action.slug}, which never emits", "remove this edge")
    elif edge.port == ERROR:
        if source.handling_known and not source.routes_errors:
            report.error(place, f"{subject} can never emit on its `error` port", "give it `onError: route`")
    elif edge.port not in source.ports and edge.port == source.node.main_port:
        # A substitute, or an output that an operator supplies, still leaves here.
        if source.handling_known and source.node.on_error.directive not in ("resume", "route", "break"):
            message = f"{subject} never emits on '{edge.port}', so '{edge.to}' is not run from here"
            report.warning(place, message)
    elif edge.port not in source.ports and edge.port != source.node.main_port:
        default = ", which is the default" if edge.port == OUT else ""
        hint = suggest(edge.port, (*source.ports, ERROR), "its ports")
        report.error(place, f"{subject} has no port {quoted(edge.port)}{default}", hint)
        return False
    return not unknown


def _check_position(draft: Draft, nodes: Mapping[str, Node], arrivals: int, report: Report) -> None:
    node, place, subject = nodes[draft.node.id], draft.own.place, draft.own.subject
    if node.on_error.directive == "route" and ERROR not in node.edges and not draft.stops_run:
        report.warning(
            (*place, "onError"),
            f"{subject} has `onError: route` and no `error` edge, so a failure is swallowed",
            f"add the edge {{from: {node.id}, port: error, to: …}}, or say `onError: ignore`",
        )
    if draft.is_directive and not node.on_route:
        slug = node.action.slug
        hint = f"every path to it must pass an `error` edge; or use `throw` with `onError: {slug}`"
        draft.own.error(f"the directive node {slug} is outside an error route", hint)
    if node.is_merge and arrivals < 2:
        report.warning(place, f"{subject} is a merge with fewer than two incoming edges")
    if node.is_loop:
        if ITEM not in node.edges:
            report.warning(place, f"{subject} has nothing wired to its `item` port")
        _check_collect(draft, nodes)


def _check_collect(draft: Draft, nodes: Mapping[str, Node]) -> None:
    collect, loop = draft.own.config.get("collect"), nodes[draft.node.id]
    inside = [name for name, node in nodes.items() if node.loops == (*loop.loops, loop.id)]
    if isinstance(collect, str | int) and str(collect) not in inside:
        problem = "not an expression" if has_expression(str(collect)) else f"and {quoted(collect)} is not one"
        message = f"`collect` must name a node directly inside this loop, {problem}"
        draft.own.at("config", "collect").error(message, suggest(collect, inside, "inside it"))
