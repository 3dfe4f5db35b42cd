"""Refuses a graph that is sure to outgrow the limits of a run, whatever its conditions come to.

A step leaves by one port, so only the edges of one port multiply. What depends on data is bounded as it runs.
"""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from ..core.limits import MAX_STEPS_PER_BUNDLE
from ..core.plan import DONE, ERROR, ITEM, Node, Plan
from ..expressions.errors import ExpressionError
from ..expressions.template import compile_string
from .actions import Draft
from .problems import Report

_Loops = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Work:
    """What follows from an arrival: steps by their loops, and the merges where they stop."""

    steps: Counter[_Loops] = field(default_factory=Counter)
    merges: frozenset[str] = frozenset()


def _together(parts: Iterable[_Work]) -> _Work:
    steps: Counter[_Loops] = Counter()
    merges: set[str] = set()
    for part in parts:
        steps.update(part.steps)
        merges |= part.merges
    return _Work(steps, frozenset(merges))


def check_growth(plan: Plan, drafts: Mapping[str, Draft], report: Report) -> None:
    _check_steps(plan, drafts, report)
    if call := _sure_call_of_itself(plan, drafts):
        place = (*drafts[call].own.place, "config", "name")
        message = f"node '{call}' calls this workflow itself"
        if plan.is_ordered:  # nothing grows: the first call fails
            report.warning(place, f"{message}, which a sequential workflow cannot, so the step will fail")
        else:
            hint = "put a check before it that says when to stop"
            report.error(place, f"{message}, and every run gets there, so the calls never end", hint)


def _ways(draft: Draft, node: Node) -> list[tuple[str, ...]]:
    """For each port that a step may succeed on, the nodes that run next."""
    ports = (DONE,) if node.is_loop else draft.ports or ()
    return [node.edges.get(port, ()) for port in ports] or [()]


def _check_steps(plan: Plan, drafts: Mapping[str, Draft], report: Report) -> None:
    """The least of each node's ports is sure to happen, and the most may."""
    ways = {name: _ways(drafts[name], node) for name, node in plan.nodes.items()}
    for between_ports, note, verb in (
        (operator.and_, report.error, "multiply to at least"),
        (operator.or_, report.warning, "can multiply, if their conditions allow, to"),
    ):
        count, first = _most_steps(plan, ways, between_ports)
        if count > MAX_STEPS_PER_BUNDLE:
            amount = f"{count:,}" if count < 10**15 else f"10^{len(str(count)) - 1}"
            note(
                drafts[first].own.place,
                f"from node '{first}' on, the branches {verb} {amount} steps, "
                f"past the limit of {MAX_STEPS_PER_BUNDLE:,}: a node runs once for each arrival",
                f"join the branches with a merge{_where_to_merge(first, plan.nodes)}",
            )
            return


def _most_steps(
    plan: Plan, ways: Mapping[str, list[tuple[str, ...]]], between_ports: Callable[[Any, Any], Any]
) -> tuple[int, str]:
    """The most steps that follow in one bundle from the start or from any node, and where they begin."""
    nodes, starts = plan.nodes, plan.starts
    work: dict[str, _Work] = {}

    def arriving(targets: Iterable[str]) -> _Work:
        return _together(_Work(merges=frozenset({to})) if nodes[to].is_merge else work[to] for to in targets)

    for name, node in reversed(list(nodes.items())):
        options = list(map(arriving, ways[name]))
        following = _Work(
            reduce(between_ports, (each.steps for each in options)),
            reduce(between_ports, (each.merges for each in options)),
        )
        inside = _merged(arriving(node.edges.get(ITEM, ()) if node.is_loop else ()), work)
        work[name] = _together([_Work(Counter([node.loops])), following, inside])
    counts = [(max(work[name].steps.values()), name) for name in nodes]
    counts.append((max(_merged(arriving(starts), work).steps.values(), default=0), starts[0]))
    return max(counts, key=lambda each: each[0])


def _merged(before: _Work, work: Mapping[str, _Work]) -> _Work:
    """With the work after its merges, each of which runs once however many branches reach it."""
    merges, pending = set(before.merges), list(before.merges)
    while pending:
        further = work[pending.pop()].merges - merges
        merges |= further
        pending += further
    return _Work(_together([before, *(work[merge] for merge in merges)]).steps)


def _where_to_merge(first: str, nodes: Mapping[str, Node]) -> str:
    arrivals = Counter([first])
    for name, node in nodes.items():
        if arrivals[name] > 1 and not node.is_merge:
            return f", beginning before '{name}'"
        if arrivals[name]:
            arrivals.update({to for port, targets in node.edges.items() if port != ERROR for to in targets})
    return ""


def _sure_call_of_itself(plan: Plan, drafts: Mapping[str, Draft]) -> str | None:
    leads_to: dict[str, str] = {}  # for a node that is sure to lead to a call of this workflow, one such call

    def call_after(targets: Iterable[str]) -> str | None:
        return next((leads_to[to] for to in targets if to in leads_to), None)

    for name, node in reversed(list(plan.nodes.items())):
        ways = _ways(drafts[name], node)
        if ERROR in node.edges or node.on_error.directive in ("route", "ignore", "commit"):
            ways.append(node.edges.get(ERROR, ()))  # a failure that is provided for may be how it ends
        calls = [name] if _calls(drafts[name], plan.workflow) else list(map(call_after, ways))
        if all(calls) and calls[0]:
            leads_to[name] = calls[0]
    return call_after(plan.starts)


def _calls(draft: Draft, workflow: str) -> bool:
    name = draft.own.config.get("name")
    if not draft.node.is_call or not isinstance(name, str):
        return False
    try:
        return name == workflow or compile_string(name).reference == ("run", "workflow")
    except ExpressionError:  # reported with the other expressions
        return False
