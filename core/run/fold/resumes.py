"""Events that reopen a step or close its record."""

from ... import events as e
from .. import tree
from ..fallout import Fallout
from ..state import IN_FLIGHT, Deferred, Run, Step
from .phases import settled
from .registry import step_event


@step_event(e.EditDeferred)
def _edit_deferred(run: Run, step: Step, body: e.EditDeferred, event: e.Event) -> None:
    frame = step.frame
    frame.deferred = {**(frame.deferred or {}), step.node.id: Deferred(body, step.unknown, step.spent)}
    if body.output is not None:
        run.doubtful.pop(step.id, None)


@step_event(e.StepReopened)
def _step_reopened(run: Run, step: Step, body: e.StepReopened, event: e.Event) -> None:
    run.reopening.pop(step.id, None)
    run.handled_errors += body.handled
    if step.phase == "main":
        _forget(run, step, Fallout().add(step, body.restart))
        if not step.attempts and step.frame.deferred and step.node.id in step.frame.deferred:
            deferred = step.frame.deferred.pop(step.node.id)
            step.unknown = deferred.unknown
            tree.set_spent(run, step, deferred.spent)
    elif (current := run.settling_now) is not None and current.status != "ready":
        del run.settling[step.id]  # it goes behind the one that has begun
    if body.item is not None:
        for other in (step, *step.frame.open.values()):
            if other.input == step.frame.item and other.status not in ("running", "sleeping", "calling"):
                other.input = body.item
        step.frame.item = body.item
        for other in step.frame.recorded:
            other.changed_seq = event.seq
    if body.input is not None:
        step.input = body.input
    if body.restart and step.loop is not None:
        step.frame.loops = tuple(loop for loop in step.frame.loops if loop is not step.loop)
        step.loop = None
    if step.loop is None:
        step.memo = None
    if body.restart or body.input is not None or body.item is not None:
        step.child = None
    elif step.child is not None:
        step.child.forced = run.forced and not body.automatic
    if not body.keeps_key:
        step.key = None
    step.completions += body.automatic
    step.tries, step.losses, step.due_at = 0, 0, None
    tree.set_status(run, step, "ready")


def _forget(run: Run, root: Step, fallout: Fallout) -> None:
    # Frames are queued or detached first, so that letting go of an undone step frees none of them.
    tree.take_up(run, root.frame)
    for step in fallout.dropped.values():
        if step.frame.state == "ended":
            step.frame.state = "queued"
    for step in fallout.dropped.values():
        tree.drop(run, step)
    redone = {root, *fallout.loops.values(), *fallout}
    for merge in fallout.merges.values():
        if merge.status == "dropped":
            continue
        merge.arrivals = {s: value for s, value in (merge.arrivals or {}).items() if s not in redone}
        if merge.arrivals:
            tree.forget_result(run, merge)
            run.reopening.pop(merge.id, None)
            merge.tries = merge.losses = 0
            tree.set_status(run, merge, "gathering")
        else:
            tree.drop(run, merge)
    for loop in fallout.loops.values():
        tree.forget_result(run, loop)
        run.reopening.pop(loop.id, None)
        tree.set_status(run, loop, "looping")
    tree.forget_result(run, root)


@step_event(e.OutputSupplied)
def _output_supplied(run: Run, step: Step, body: e.OutputSupplied, event: e.Event) -> None:
    run.doubtful.pop(step.id, None)
    if step.phase == "main":
        tree.emit(run, step, "substituted", body.port, body.output)
    else:
        settled(run, step, done=True)


@step_event(e.OutputRecomputed)
def _output_recomputed(run: Run, step: Step, body: e.OutputRecomputed, event: e.Event) -> None:
    if step.frame.outputs.get(step.node.id) is step.output:
        step.frame.outputs[step.node.id] = body.output
    step.input, step.output = body.input, body.output
    for follower in step.children:
        if follower.status in IN_FLIGHT:
            continue
        if follower.arrivals is None:
            follower.input = body.output
        elif step in follower.arrivals:
            follower.arrivals[step] = body.output
            follower.input = tree.gathered(follower)


@step_event(e.IncompleteResolved)
def _resolved(run: Run, step: Step, body: e.IncompleteResolved, event: e.Event) -> None:
    tree.set_recorded(run, step, False)
    if step.phase != "main":
        del run.steps[step.id]
    else:
        _stand_by(step)


def _stand_by(step: Step) -> None:
    """What led to it is to be confirmed, whatever was chosen for the records that closed before it."""
    for frame in step.frame.outwards():
        frame.forsaken = False


@step_event(e.IncompleteDiscarded)
def _discarded(run: Run, step: Step, body: e.IncompleteDiscarded, event: e.Event) -> None:
    step.handled += body.handled
    run.handled_errors += body.handled
    tree.set_recorded(run, step, False)
    if step.phase != "main":
        settled(run, step, done=False)
        return
    frame = step.frame
    if body.choice == "superseded":
        return
    tree.set_status(run, step, "discarded")
    tree.take_up(run, frame)
    run.doubtful.pop(step.id, None)
    frame.discarded = True
    frame.given_up |= frozenset(step.node.merges)
    for merge in frame.merges:
        if merge.status == "gathering" and merge.node.id in frame.given_up:
            tree.set_status(run, merge, "ignored")
    if body.choice == "rollback":
        run.doomed.add(frame)
        frame.forsaken = body.lasting
    elif body.choice == "commit":
        _stand_by(step)
