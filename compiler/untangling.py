"""Links nodes by as many of their edges as make a valid graph."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from ..core.graph import Edge, link
from ..core.plan import ITEM, Node


class Untangled(NamedTuple):
    """`nodes` are in the order of the `forward` edges. Their own `edges` lack those that leave a loop."""

    nodes: dict[str, Node]
    forward: list[Edge]
    back: list[Edge]


def untangle(nodes: Sequence[Node], edges: Iterable[Edge]) -> Untangled:
    """Of a cycle, the edge that is written last goes back. A node in two scopes is in the outer one."""
    forward, back = _without_cycles([node.id for node in nodes], edges)
    incoming: dict[str, list[Edge]] = {node.id: [] for node in nodes}
    for edge in forward:
        incoming[edge[2]].append(edge)
    sources = {name: [edge[0] for edge in arrivals] for name, arrivals in incoming.items()}
    loops = {node.id for node in nodes if node.is_loop}
    scopes: dict[str, tuple[str, ...]] = {}
    kept: set[Edge] = set()
    for name in TopologicalSorter(sources).static_order():
        by_scope = defaultdict(list)
        for edge in incoming[name]:
            source, port, _ = edge
            enters = (source,) if source in loops and port == ITEM else ()
            by_scope[scopes[source] + enters].append(edge)
        scopes[name] = min(by_scope, key=len, default=())
        kept.update(by_scope[scopes[name]])
    linked, _ = link(nodes, filter(kept.__contains__, forward))
    return Untangled({name: linked[name] for name in scopes}, forward, back)


def _without_cycles(names: Sequence[str], edges: Iterable[Edge]) -> tuple[list[Edge], list[Edge]]:
    bits = {name: 1 << position for position, name in enumerate(names)}
    reaches = dict(bits)
    forward, back = [], []
    for edge in edges:
        source, _, target = edge
        if reaches[target] & bits[source]:
            back.append(edge)
            continue
        forward.append(edge)
        if not reaches[source] & bits[target]:
            bit, further = bits[source], reaches[target]
            reaches = {name: mask | further if mask & bit else mask for name, mask in reaches.items()}
    return forward, back
