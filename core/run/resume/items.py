"""What a corrected item does to the finished steps of its bundle.

One that has no side effect is done over. Any other stays as it is, so whatever read the old item through it
would still get the old data, and that takes force. The core can evaluate no step, so the order brings the
facts: `recomputed`, `restaged`, `outdated` and `reads`.
"""

from collections.abc import Container, Iterable, Mapping

from ... import events as e
from ...commands import Resume
from ...graph import follows, ports_of
from ...plan import Plan
from ..decider import Decider
from ..state import Frame, Run, Step
from ..step_state import DROPPED, SUCCEEDED
from .guards import force_needed

INPUT, ALL_NODES, LINK, ASKING_CHILD = "input", "nodes", "link", "asking-child"
"""In `reads`, beside `nodes.ID`."""


def finished_steps(plan: Plan, frame: Frame) -> list[Step]:
    """Each after those that led to it. By their ids a merge comes after its first arrival alone."""
    places = {name: place for place, name in enumerate(plan.nodes)}
    finished = (step for step in frame.steps.values() if step.output is not None)
    return sorted(finished, key=lambda step: (places[step.node.id], step.id))


def can_be_done_over(step: Step) -> bool:
    """Unless its node has a side effect."""
    return step.state is SUCCEEDED and step.loop is None and step.child is None


def require_fit(run: Run, order: Resume, plan: Plan, step: Step, again: Container[Step] = ()) -> None:
    """That the old item reaches nothing that is yet to run. Steps that run `again` keep none of it."""
    if order.item is None:
        return
    if question := _question(run, order, step, again):
        obstacle: str | None = f"{question}, and any answer to it was for the old item"
    else:
        obstacle = _obstacle(order, plan, step, again)
    if obstacle:
        message = f"the new item cannot take the place of the old one for {step}: {obstacle}"
        raise force_needed(message, "go on with the outputs that the bundle has")


def _question(run: Run, order: Resume, step: Step, again: Container[Step]) -> str | None:
    """How somebody has been asked about the step's bundle, or has answered unasked."""
    nodes, bundle, loops = run.plan.nodes, step.frame.bundle, step.node.loops
    for other in step.frame.steps.values():
        has_begun = other.output is not None or other.awaits or other.loop or other.effect.may_stand
        if not has_begun or other.state is DROPPED or other in again:
            continue
        body = [each for each in nodes.values() if other.node.id in each.loops] if other.node.is_loop else []
        for node in (other.node, *body):
            if node.signal is not None:
                return f"the wait of '{node.id}' has begun"
            if LINK in order.reads.get(node.id, ()):
                return f"'{node.id}' has made a link to a wait"
            # The step itself calls a new child, which asks anew.
            if ASKING_CHILD in order.reads.get(node.id, ()) and other is not step:
                return f"'{node.id}' has called a workflow that waits for a signal"
    for name, address in run.signals.kept:
        waits = (nodes[each] for each in run.plan.signals.get(name, ()))
        if address[: len(bundle)] == bundle and any(each.loops[: len(loops)] == loops for each in waits):
            return f"a signal is kept for the wait for '{name}'"
    return None


def _obstacle(order: Resume, plan: Plan, step: Step, again: Container[Step]) -> str | None:
    culprits: dict[Step, Step] = {}  # each step whose output has old data, with the first that kept it
    for done in finished_steps(plan, step.frame):
        if done in again:
            continue
        if objection := order.outdated.get(str(done.id)):
            return objection
        culprit = _culprit(culprits, done, order.reads.get(done.node.id, ()))
        if culprit or str(done.id) in order.outdated:
            culprits[done] = culprit or done
    ahead = follows(plan, ports_of(plan, [step.node.id]))
    by_name = {name for node in (step.node.id, *ahead) for name in order.reads.get(node, ())} - {INPUT}
    if culprit := _culprit(culprits, step, by_name):
        use = "its output is yet to be read"
    elif order.input is None and (culprit := _culprit(culprits, step, order.reads.get(step.node.id, ()))):
        use = "the input comes from it, so correct that too"
    else:
        return None
    return f"'{culprit.node.id}' was done with the old item and cannot be done over, and {use}"


def _culprit(culprits: Mapping[Step, Step], reader: Step, reads: Iterable[str]) -> Step | None:
    names, sources = set(reads), reader.arrivals or [reader.cause]
    for step, culprit in culprits.items():
        if names & {ALL_NODES, f"{ALL_NODES}.{step.node.id}"} or (INPUT in names and step in sources):
            return culprit
    return None


def recompute(decider: Decider, frame: Frame, order: Resume) -> list[Step]:
    """Give the finished steps of the bundle the outputs that they have with the new item."""
    assert order.item is not None
    done = []
    for step in finished_steps(decider.run.plan, frame):
        if (values := order.restaged.get(str(step.id))) is not None and can_be_done_over(step):
            decider.record(e.StateStaged(*step.where, values))
        output = order.recomputed.get(str(step.id))
        if output is not None and can_be_done_over(step) and output != step.output:
            own_input = order.item if step.takes_item else decider.fitted(step.input)
            at_rest = (each for each in step.children if not each.awaits)
            feeds = tuple(each.id for each in at_rest if each.record and each.arrivals is None)
            decider.record(e.OutputRecomputed(*step.where, own_input, output, feeds))
            done.append(step)
    return done
