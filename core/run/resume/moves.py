"""Applies the events of a resume, a correction or a discard. As part of the fold, it decides nothing."""

import heapq

from ... import events as e
from ...values import Value
from .. import tree
from ..fold import claims, signals
from ..fold.phases import settled
from ..fold.registry import run_event, step_event
from ..state import Deferred, Frame, GivenUp, Run, Step
from ..step_state import DISCARDED, DROPPED, IGNORED, READY, WAITING, Ready
from .scope import Scope

# Reopening a step


@run_event(e.RunResumed)
def _resumed(run: Run, body: e.RunResumed, event: e.Event) -> None:
    run.passes, run.pass_seq = event.pass_, event.seq
    run.forced = body.force
    run.parent_attempt = body.parent_attempt or run.parent_attempt
    if run.finished:
        run.status = "queued" if body.queued else "running"
        run.error = None
        run.above = run.start.parent.above if run.start.parent and body.parent_attempt else ()
        run.queued_seq = event.seq if body.queued else run.queued_seq
        run.has_place = run.plan.concurrency is None
        if run.plan.sequential:
            run.gate = "workflow"
        elif run.plan.order_by is not None and run.gate == "workflow":
            run.gate = "open"
    if body.scope == "run":
        run.stop = None
        roots = Scope.of_run(run, body.from_node).roots
        claims.note_resume(run, roots)
        run.reopening = {step.id: afresh for step, afresh in roots.items()}
        for step in run.open.values():
            step.ticket += 1


@step_event(e.StepReopened)
def _step_reopened(run: Run, step: Step, body: e.StepReopened, event: e.Event) -> None:
    run.handled_errors += body.handled
    if step.phase == "main":
        _take_back(run, step, Scope.of_step(step, body.restart))
        if body.restart and run.plan.signals:
            signals.lapse_after(run, step)
        if not step.attempts.count and step.frame.deferred and step.node.id in step.frame.deferred:
            deferred = step.frame.deferred.pop(step.node.id)
            step.effect.unknown = deferred.unknown
            tree.set_spent(run, step, deferred.spent)
    elif (current := run.ledger.settling_now) is not None and current.state is not READY:
        del run.ledger.settling[step.id]  # it goes behind the one that has begun
    if body.item is not None:
        _before_correction(run, step.frame)
        _replace_item(step, body.item, event.seq)
    if body.input is not None:
        step.input = body.input
    if body.restart and step.loop is not None:
        _detach_loop(run, step)
        step.loop = None
    if step.loop is None:
        step.attempts.memo = None
    if body.restart or body.input is not None or body.item is not None:
        _leave_child(run, step)
    elif step.child is not None:
        step.child.forced = run.forced and not body.automatic
    if not body.keeps_key:
        step.effect.key = None
    step.attempts.completions += body.automatic
    step.attempts.begin_set()
    step.question = None
    tree.move(run, step, READY)


def _take_up(run: Run, frame: Frame) -> None:
    """Something in the frame can move again, so it and those around it queue for a turn in their loops."""
    for enclosing in frame.outwards():
        if enclosing.loop is None or enclosing.state != "ended":
            run.touched.append(enclosing)
            return
        enclosing.state = "queued"
        heapq.heappush(enclosing.loop.queue, enclosing.bundle[-1])
        run.touched.append(enclosing.loop.step)


# Taking back what it caused


def _take_back(run: Run, root: Step, scope: Scope) -> None:
    # Frames are queued or detached first, so that letting go of an undone step frees none of them.
    _take_up(run, root.frame)
    for step in scope.dropped.values():
        if step.frame.state == "ended":
            step.frame.state = "queued"
    for step in scope.dropped.values():
        _drop(run, step)
    redone = {*scope.emitting_again(), *scope.taken_back()}
    for merge in scope.merges.values():
        if merge.state is DROPPED:
            continue
        merge.arrivals = {s: value for s, value in (merge.arrivals or {}).items() if s not in redone}
        if merge.arrivals:
            _forget_result(run, merge)
            merge.attempts.begin_set()
            tree.move(run, merge, WAITING)
        else:
            _drop(run, merge)
    for loop in scope.loops.values():
        _forget_result(run, loop)
        tree.move(run, loop, WAITING)
    _forget_result(run, root)


def _drop(run: Run, step: Step) -> None:
    """Forget a step, but not that its effect is in doubt."""
    frame = step.frame
    if step.effect.unknown:
        run.effects.dropped_in_doubt.add(step.place)
    tree.move(run, step, DROPPED)
    del run.steps[step.id], frame.steps[step.id]
    _forget_result(run, step)
    if step.node.is_merge:
        frame.merges = tuple(merge for merge in frame.merges if merge is not step)
    if step.loop is not None:
        _detach_loop(run, step)
    _leave_child(run, step)


def _leave_child(run: Run, step: Step) -> None:
    run.effects.left_children |= step.child is not None
    step.child = None


def _detach_loop(run: Run, step: Step) -> None:
    run.effects.left_children = True  # those of its freed bundles
    step.frame.loops = tuple(loop for loop in step.frame.loops if loop is not step.loop)


def _forget_result(run: Run, step: Step) -> None:
    """The step's last result no longer stands. Work of its that can still be undone stays in the ledger."""
    run.reopening.pop(step.id, None)
    step.children = []
    if (entry := step.entry) is not None and entry in run.ledger.entries and not entry.taken_by:
        if entry.node.undo:
            run.ledger.superseded.setdefault(step.place, []).append(entry)
        else:
            tree.release(run, entry)
    step.entry = step.route = step.claim = None
    step.handled = 0
    if step.effect.undone:
        step.effect.undone = False
        tree.pin(run, step.frame, -1)
    if step.output is not None:
        step.output = None
        name, frame = step.node.id, step.frame
        frame.outputs.pop(name, None)
        for twin in frame.steps.values():
            if twin.node.id == name and twin.output is not None:
                frame.outputs[name] = twin.output


# Corrections


def _before_correction(run: Run, frame: Frame) -> None:
    """A step that an engine has got ready with the old data is got ready anew."""
    for step in [step for each in frame.inwards() for step in each.open.values()]:
        if type(step.state) is Ready:
            tree.move(run, step, step.state)


def _replace_item(step: Step, item: Value, seq: int) -> None:
    frame = step.frame
    for other in (step, *frame.open.values()):
        if other.input == frame.item and not other.awaits:
            other.input = item
    frame.item = item
    for record in filter(None, (other.record for other in frame.recorded)):
        record.changed_seq = seq


@step_event(e.EditDeferred)
def _edit_deferred(run: Run, step: Step, body: e.EditDeferred, event: e.Event) -> None:
    deferred = Deferred(body, step.effect.unknown, step.effect.spent)
    step.frame.deferred = {**(step.frame.deferred or {}), step.node.id: deferred}
    if body.output is not None:
        run.effects.doubtful.pop(step.id, None)


@step_event(e.OutputSupplied)
def _output_supplied(run: Run, step: Step, body: e.OutputSupplied, event: e.Event) -> None:
    step.effect.write = None
    run.effects.doubtful.pop(step.id, None)
    if step.phase == "main":
        step.effect.stands = True  # the operator may have done by hand what the step could not
        if run.claims.open:
            claims.note_effect(run, step)
        tree.emit(run, step, body.port, body.output)
    else:
        settled(run, step)


@step_event(e.OutputRecomputed)
def _output_recomputed(run: Run, step: Step, body: e.OutputRecomputed, event: e.Event) -> None:
    _before_correction(run, step.frame)
    if step.frame.outputs.get(step.node.id) is step.output:
        step.frame.outputs[step.node.id] = body.output
    step.input, step.output = body.input, body.output
    for follower in step.children:
        if follower.awaits:
            continue
        if follower.arrivals is None:
            follower.input = body.output
        elif step in follower.arrivals:
            follower.arrivals[step] = body.output
            follower.input = tree.gathered(follower)


# Closing a record


@step_event(e.IncompleteResolved)
def _resolved(run: Run, step: Step, body: e.IncompleteResolved, event: e.Event) -> None:
    tree.set_record(run, step, None)
    if step.phase != "main":
        del run.steps[step.id]
    else:
        _stand_by(step)


def _stand_by(step: Step) -> None:
    """What led to it is to be confirmed, whatever was chosen for the records that closed before it."""
    for frame in step.frame.outwards():
        if frame.given_up:
            frame.given_up.with_rollback = False


@step_event(e.IncompleteDiscarded)
def _discarded(run: Run, step: Step, body: e.IncompleteDiscarded, event: e.Event) -> None:
    step.handled += body.handled
    run.handled_errors += body.handled
    tree.set_record(run, step, None)
    if body.choice == "superseded":
        return  # the resume that takes its step back follows
    tree.move(run, step, DISCARDED)
    if step.phase != "main":
        settled(run, step)
        return
    frame = step.frame
    _take_up(run, frame)
    run.effects.doubtful.pop(step.id, None)
    if run.claims.open:
        claims.note_discard(run, step)
    given_up = frame.given_up = frame.given_up or GivenUp()
    given_up.merges.update(step.node.merges)
    for merge in frame.merges:
        if merge.state is WAITING and merge.node.id in given_up.merges:
            tree.move(run, merge, IGNORED)
    if body.choice == "rollback":
        run.ledger.rolling_back.add(frame)
        given_up.with_rollback = body.lasting
    elif body.choice == "commit":
        _stand_by(step)
