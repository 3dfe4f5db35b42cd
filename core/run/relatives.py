"""A run and its relatives have each once-only effect at most once between them.

Relatives do the same work: a run and all its retries, and the children that they call from one place. No run
takes up work that could repeat what a relative has done, or that one which is still going could do as well.
That is checked whenever a run that has come to rest is set going, so two never head for the same effect.
"""

from collections.abc import Collection, Iterable, Mapping

from ..decision import Overruled
from ..events import UndoneKey, UndoneKeysInherited
from ..graph import follows
from ..plan import ITEM, Node, Plan
from .decider import Decider
from .fallout import resume_roots
from .guards import spent_nodes
from .state import Run, Step

Relatives = Mapping[str, Run | None]
"""By id. None stands for a run that is about to start, or is in the hands of another process."""

_KEYS_PER_EVENT = 1000


def _confirms_once(node: Node) -> bool:
    return node.confirm is not None and not node.confirm.repeatable


def _may_spend(node: Node) -> bool:
    runs_once = not node.action.repeatable or node.action.slug == "run-workflow" or _confirms_once(node)
    return runs_once and not node.on_route


def _overruled_nodes(plan: Plan, overruled: Overruled) -> set[str]:
    places = overruled.get(plan.revision, ())
    return {name for name, phase in places if phase != "undo" and not plan.nodes[name].on_route}


def _spent_unmarked(run: Run, overruled: Overruled) -> list[str]:
    """The nodes that ran as safe to repeat, which left no trace of what they have done."""
    nodes = _overruled_nodes(run.plan, overruled) & run.reached
    return sorted(nodes and nodes - {step.node.id for step in run.steps.values() if step.overruled})


def repeat(plan: Plan, ahead: Collection[str], relatives: Relatives, overruled: Overruled) -> str | None:
    """The once-only work of a relative that running the nodes `ahead` could repeat, as a sentence."""
    once = _overruled_nodes(plan, overruled) | {name for name, node in plan.nodes.items() if _may_spend(node)}
    at_risk = next((name for name in plan.nodes if name in ahead and name in once), None)
    for name, other in relatives.items():
        for node in (*spent_nodes(other), *_spent_unmarked(other, overruled)) if other else ():
            # A node that is gone may be here under another id.
            if node in ahead or (at_risk and node not in plan.nodes):
                return f"step '{node}' runs once, and has run, or may have, in run {name}"
    for name, other in relatives.items():
        if at_risk and (other is None or other.owing):
            return f"step '{at_risk}' runs once, and may yet run in run {name}, which is not over"
    return None


def work_ahead(run: Run, plan: Plan, reopened: Iterable[Step], skipped: Collection[Step] = ()) -> set[str]:
    """The nodes that may run once the run goes on with those steps, of which some may be `skipped`."""
    scheduled = (step for step in run.records.values() if step.due_at is not None)
    ahead = {entry.step.node.id for entry in run.ledger if _confirms_once(entry.node)}
    starts: set[tuple[str, str]] = set()
    reopened = set(reopened)
    for step in (*reopened, *scheduled, *run.open.values()):
        loop, name = step.loop, step.node.id
        if step not in skipped:
            ahead.add(name)
        spent_its_items = loop and not (loop.busy or loop.page.memo) and step not in reopened
        if step.phase == "main":
            starts |= {(name, port) for port in plan.nodes[name].edges if port != ITEM or not spent_its_items}
    return ahead | follows(plan, starts)


def repeat_on_resume(decider: Decider) -> str | None:
    """The same for a plain resume of a run that has stopped."""
    run, relatives = decider.run, decider.moment.relatives
    if not relatives:
        return None
    roots, _ = resume_roots(run, None)
    ahead = work_ahead(run, run.plan, (run.steps[step] for step in roots))
    return repeat(run.plan, ahead, relatives, decider.moment.overruled)


def repeat_by_new_child(twins: Relatives, overruled: Overruled) -> str | None:
    """The retry of a parent is not told of a child that a person takes up at the same moment."""
    for name, twin in twins.items():
        if twin is None:
            return f"run {name}, which does the same work, is being resumed"
        taken_up = twin.passes > 1 or twin.start.retry_of
        if taken_up and (reason := repeat(twin.plan, twin.plan.nodes, {name: twin}, overruled)):
            return reason
    return None


def undone_keys(relatives: Relatives) -> set[UndoneKey]:
    return {key for other in relatives.values() if other for key in other.undone_keys}


def nodes_in_doubt(relatives: Relatives) -> tuple[str, ...]:
    """Those with an attempt that may have had an effect which nobody saw."""
    nodes: set[str] = set()
    for other in filter(None, relatives.values()):
        nodes.update(step.node.id for step in other.steps.values() if step.unknown and step.phase == "main")
        nodes.update(node for node, _ in other.dropped_in_doubt)
    return tuple(sorted(nodes))


def in_order(keys: Iterable[UndoneKey]) -> tuple[UndoneKey, ...]:
    return tuple(sorted(keys, key=lambda each: (each.node, each.phase, each.key)))


def inherit(decider: Decider, keys: Iterable[UndoneKey]) -> None:
    """The far side would take new work under one of these keys for the work that was undone."""
    new = in_order(set(keys) - decider.run.undone_keys)
    for first in range(0, len(new), _KEYS_PER_EVENT):
        decider.record(UndoneKeysInherited(new[first : first + _KEYS_PER_EVENT]))
