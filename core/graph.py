"""Works out each node's place in the graph: its loops, the merges it can reach, and error routes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from .plan import ERROR, ITEM, Node, Plan

Edge = tuple[str, str, str]
"""From, port, to."""


class GraphError(ValueError):
    """The edges make no valid graph. `nodes` are those at fault."""

    def __init__(self, message: str, nodes: Sequence[str]) -> None:
        super().__init__(message)
        self.nodes = tuple(nodes)


def link(nodes: Sequence[Node], edges: Iterable[Edge]) -> tuple[dict[str, Node], tuple[str, ...]]:
    """A plan's `nodes` and `starts`. Every edge must name nodes that exist."""
    by_id = {node.id: node for node in nodes}
    incoming: dict[str, list[tuple[str, str]]] = {name: [] for name in by_id}
    outgoing: dict[str, dict[str, tuple[str, ...]]] = {name: {} for name in by_id}
    for source, port, target in edges:
        incoming[target].append((source, port))
        outgoing[source][port] = (*outgoing[source].get(port, ()), target)

    linked: dict[str, Node] = {}
    for name in _in_order(incoming):
        arrivals = [(linked[source], port) for source, port in incoming[name]]
        scopes = {(*n.loops, n.id) if n.is_loop and port == ITEM else n.loops for n, port in arrivals}
        if len(scopes) > 1:
            places = sorted(f"inside loop '{scope[-1]}'" if scope else "outside any loop" for scope in scopes)
            raise GraphError(
                f"node '{name}' is reached from {' and from '.join(places)}; "
                "a bundle cannot leave its loop, so go on from the loop's `done` port",
                [name],
            )
        loops = scopes.pop() if scopes else ()
        side_ports = {ERROR, ITEM} if by_id[name].is_loop else {ERROR}
        linked[name] = replace(
            by_id[name],
            edges=outgoing[name],
            loops=loops,
            on_route=bool(arrivals) and all(n.on_route or port == ERROR for n, port in arrivals),
            final=not loops and outgoing[name].keys() <= side_ports,
        )

    for node in reversed(list(linked.values())):
        targets = (linked[target] for port in node.edges.values() for target in port)
        linked[node.id] = replace(node, merges=tuple(sorted(_merges_through(targets, node.loops))))
    return linked, tuple(name for name in by_id if not incoming[name])


def _in_order(incoming: dict[str, list[tuple[str, str]]]) -> list[str]:
    sources = {name: [source for source, _ in arrivals] for name, arrivals in incoming.items()}
    try:
        return list(TopologicalSorter(sources).static_order())
    except CycleError as error:
        cycle = error.args[1]
        raise GraphError(f"the edges form a cycle: {' -> '.join(cycle)}", cycle) from None


def _merges_through(targets: Iterable[Node], loops: tuple[str, ...]) -> set[str]:
    in_bundle = [target for target in targets if target.loops == loops]
    further = {merge for target in in_bundle for merge in target.merges}
    return further | {target.id for target in in_bundle if target.is_merge}


def signals_of(nodes: Iterable[Node]) -> dict[str, tuple[str, ...]]:
    """A plan's `signals`."""
    waiting: dict[str, tuple[str, ...]] = {}
    for node in nodes:
        if node.signal:
            waiting[node.signal] = (*waiting.get(node.signal, ()), node.id)
    return waiting


def merges_after_success(plan: Plan, node: Node) -> set[str]:
    """The merges that a node can reach other than by its `error` port."""
    names = (target for port, targets in node.edges.items() if port != ERROR for target in targets)
    return _merges_through((plan.nodes[name] for name in names), node.loops)


def ports_of(plan: Plan, nodes: Iterable[str]) -> list[tuple[str, str]]:
    """Each of the nodes with each of its ports that is wired."""
    return [(node, port) for node in nodes for port in plan.nodes[node].edges]


def follows(plan: Plan, ports: Iterable[tuple[str, str]], never_by: str | None = None) -> set[str]:
    """The nodes that can run after something leaves by one of these ports."""
    seen: set[str] = set()
    pending = list(ports)
    while pending:
        node, port = pending.pop()
        if port != never_by:
            pending += ports_of(plan, set(plan.nodes[node].edges[port]) - seen)
            seen.update(plan.nodes[node].edges[port])
    return seen
