"""Which wait a signal is for, and whether it still counts.

A signal is addressed by a name and a bundle. It goes to the step that waits there, or is kept for the next
one that will. Each ending of a wait changes its address, so an order from before that is refused as stale.
A link is such an order, made in advance.
"""

from collections.abc import Sequence

from .. import events as e
from ..attempts import Emit
from ..clock import Instant
from ..commands import SendSignal
from ..errors import RefusedError
from ..graph import follows, ports_of
from ..plan import OUT, Node
from ..seen import require_unchanged
from ..spelling import did_you_mean, quoted
from ..values import Fields, literal
from .decider import Decider
from .state import Run, Step

Bundle = tuple[int, ...]


def addressee(run: Run, order: SendSignal, now: Instant) -> tuple[Bundle, Step | None, Sequence[Node]]:
    """The bundle, the step that waits there if one does, and the nodes that may take the signal."""
    name = order.signal
    nodes = [run.plan.nodes[node] for node in run.plan.signals.get(name, ())]
    if not nodes:
        known = ", ".join(map(quoted, run.plan.signals))
        hint = did_you_mean(name, run.plan.signals) or (known and f"its signals are {known}")
        message = f"no node of run {run.id} waits for a signal {quoted(name)}"
        raise RefusedError(f"{message}; {hint}" if hint else message, "not-found")
    waiting = [step for step in run.open.values() if step.awaits == "signal" and step.node.signal == name]
    waiting = [step for step in waiting if order.bundle in (None, step.frame.bundle)]
    if len(waiting) > 1:
        raise _ambiguous(name, waiting)
    bundle = waiting[0].frame.bundle if waiting else order.bundle or ()
    changed_seq = run.signals.changed_seq(name, bundle)
    if order.bundle is None:  # its sender may have meant the wait of any bundle
        changed_seq = max((seq for (each, _), seq in run.signals.changes.items() if each == name), default=0)
    require_unchanged(order, changed_seq, f"the wait for '{name}' has ended")
    if run.stop is not None or (run.finished and not run.records):
        raise _late(name, f"run {run.id} {f'has ended as {run.status}' if run.finished else 'is stopping'}")
    if waiting and (waiting[0].due_at or 0) <= now:
        raise _late(name, "its time is up")
    if waiting:
        return bundle, waiting[0], [waiting[0].node]
    return bundle, None, _yet_to_come(run, name, nodes, bundle)


def _yet_to_come(run: Run, name: str, nodes: Sequence[Node], bundle: Bundle) -> list[Node]:
    if not (fitting := [node for node in nodes if len(node.loops) == len(bundle)]):
        loops = " and ".join(map(quoted, nodes[0].loops))
        need = f"is awaited in each bundle of {loops}, so name the bundle" if loops else "is in no loop"
        raise RefusedError(f"the signal '{name}' {need}", "ambiguous")
    if (name, bundle) in run.signals.kept:
        raise _late(name, "it has been sent before, and is kept for its step")
    if not (coming := [node for node in fitting if _may_come(run, node, bundle)]):
        where = f" in bundle {list(bundle)}" if bundle else ""
        raise RefusedError(f"nothing waits for the signal '{name}'{where}, or will", "ended")
    return coming


def _late(name: str, why: str) -> RefusedError:
    return RefusedError(f"the signal '{name}' comes too late: {why}", "ended")


def _ambiguous(name: str, waiting: Sequence[Step]) -> RefusedError:
    some = ", ".join(map(str, waiting[:3])) + (", …" if len(waiting) > 3 else "")
    in_one_bundle = len({step.frame.bundle for step in waiting}) == 1
    mend = "give each node a name of its own" if in_one_bundle else "name the bundle"
    return RefusedError(f"{len(waiting):,} steps wait for the signal '{name}' ({some}); {mend}", "ambiguous")


def _may_come(run: Run, node: Node, bundle: Bundle) -> bool:
    frame = run.root
    for name, index in zip(node.loops, bundle, strict=True):
        if any(_leads_to(run, step, name) for step in frame.open.values()):
            return True
        loop = next((each for each in reversed(frame.loops) if each.step.node.id == name), None)
        if loop is None or index >= loop.cursor:
            return loop is not None and not loop.step.closed and (index < loop.total or bool(loop.page.memo))
        if index not in loop.frames:
            return False
        frame = loop.frames[index]
    return any(_leads_to(run, step, node.id) for step in frame.open.values())


def _leads_to(run: Run, step: Step, node: str) -> bool:
    # A directive at the end of an error route can still make the step that began it emit.
    sources = [step.node.id, *(origin.step.node.id for origin in step.origins() if origin.undirected)]
    return (step.node.id == node and step.loop is None) or node in follows(
        run.plan, ports_of(run.plan, sources)
    )


def _objection(node: Node, choice: str | None) -> str | None:
    if choice in node.choices or (choice is None and not node.choices):
        return None
    if not node.choices:
        return f"the signal '{node.signal}' takes no choice"
    given = "needs a choice" if choice is None else f"has no choice {quoted(choice)}"
    return f"the signal '{node.signal}' {given}; choose from {', '.join(node.choices)}"


def receive(decider: Decider, order: SendSignal) -> Step | None:
    """Record the signal, and give the step that waits for it."""
    bundle, step, nodes = addressee(decider.run, order, decider.moment.now)
    for node in nodes:
        if objection := _objection(node, order.choice):
            raise RefusedError(objection, "bad-choice")
    decider.record(
        e.SignalReceived(order.signal, bundle, order.data, order.choice, order.actor, order.reason)
    )
    return step


def answer_for(decider: Decider, step: Step) -> Emit | None:
    """What a waiting step emits, if its signal is there. A new revision may have taken its choice away."""
    signal = decider.run.signals.kept.get((step.node.signal or "", step.frame.bundle))
    if signal is None or _objection(step.node, signal.choice):
        return None
    output = Fields({"data": signal.data, "choice": literal(signal.choice), "actor": literal(signal.actor)})
    return Emit(decider.fitted(output), signal.choice or OUT)
