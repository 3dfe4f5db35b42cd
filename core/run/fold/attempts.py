"""Events of an attempt, and of the timer or child run that it waits for."""

from typing import get_args

from ... import events as e
from ...clock import after
from ...values import Value
from .. import tree
from ..state import Child, Run, Staged, Step
from ..step_state import Write
from ..tasks import plan_of, view_of
from .claims import note_effect
from .phases import settled
from .registry import step_event

_Unsuccessful = e.AttemptFailed | e.AttemptTimedOut | e.AttemptLost | e.AttemptCancelled
_UNANSWERED = ("connection", "timeout", "lost", "stopped")


@step_event(e.AttemptStarted)
def _attempt_started(run: Run, step: Step, body: e.AttemptStarted, event: e.Event) -> None:
    attempts = step.attempts
    attempts.count, attempts.overruled, attempts.writer = body.attempt, body.overruled, body.writer
    attempts.revision = plan_of(run, step).revision
    attempts.tries += 1
    attempts.began_at, attempts.config = event.at, body.config
    attempts.far_side, attempts.probe = body.far_side, body.probe
    attempts.deadline = after(event.at, body.timeout_seconds)
    step.effect.write = None if step.action.repeatable else _write_of(step)
    if body.idempotency_key not in (None, step.effect.key):
        step.effect.key, step.effect.key_revision = body.idempotency_key, run.plan.revision
    if body.label is not None:
        step.frame.label = body.label


def _write_of(step: Step) -> Write:
    """Also of a step with no `reconcile`, since a later revision may bring one."""
    effect, view = step.effect, view_of(step)
    if effect.write is not None and effect.write.view == view:
        return effect.write
    return Write(view, effect.unknown, effect.spent)


@step_event(e.AttemptSucceeded)
def _attempt_succeeded(run: Run, step: Step, body: e.AttemptSucceeded, event: e.Event) -> None:
    succeeded(run, step, body.port, body.output)


def succeeded(run: Run, step: Step, port: str | None, output: Value | None) -> None:
    step.error = step.effect.write = None
    if step.phase != "main":
        if run.claims.open:
            note_effect(run, step)
        settled(run, step)
        return
    if step.effect.unknown:
        run.effects.doubtful.pop(step.id, None)
    if run.effects.dropped_in_doubt:
        run.effects.dropped_in_doubt.discard(step.place)
    if not step.action.repeatable:
        tree.set_spent(run, step, True)
    step.effect.stands = True
    if run.claims.open:
        note_effect(run, step)
    if port is None or output is None:
        run.touched.append(step.frame)
    else:
        tree.emit(run, step, port, output)


@step_event(*get_args(_Unsuccessful))
def _attempt_failed(run: Run, step: Step, body: _Unsuccessful, event: e.Event) -> None:
    step.error = body.error
    step.attempts.losses += isinstance(body, e.AttemptLost)
    write = step.effect.write
    if body.error.effect == "unknown":
        step.effect.unknown = True
        if write is not None:
            at_work_until = step.attempts.deadline if body.error.kind in _UNANSWERED else 0
            write.in_doubt, write.landed_at = True, max(write.landed_at, event.at, at_work_until)
        if not step.action.repeatable:
            tree.set_spent(run, step, True)
        if run.claims.open:
            note_effect(run, step)
        if step.phase == "main" and step.node.undo and not step.node.staged:
            run.effects.doubtful[step.id] = e.Inconsistency(step.id, *step.place, "effect-unknown")
    elif write is not None and not write.in_doubt:
        step.effect.write = None


@step_event(e.RetryScheduled)
def _retry_scheduled(run: Run, step: Step, body: e.RetryScheduled, event: e.Event) -> None:
    step.attempts.excuse(body.excuse, event.at)


@step_event(e.WaitStarted)
def _wait_started(run: Run, step: Step, body: e.WaitStarted, event: e.Event) -> None:
    step.attempts.memo = body.memo
    step.attempts.begin_set()


@step_event(e.Responded)
def _responded(run: Run, step: Step, body: e.Responded, event: e.Event) -> None:
    run.responded = True


@step_event(e.StateStaged)
def _state_staged(run: Run, step: Step, body: e.StateStaged, event: e.Event) -> None:
    """Bundles end in any order, and the last in the list counts."""
    earlier = run.staged.get(step.node.id)
    if earlier is None or not earlier.stands or earlier.step.frame.bundle <= step.frame.bundle:
        if step.awaits:  # or it has succeeded before, and its item is being corrected
            run.staged.pop(step.node.id, None)
        run.staged[step.node.id] = Staged(step, step.ticket + bool(step.awaits), body.values)


@step_event(e.ChildRequested)
def _child_requested(run: Run, step: Step, body: e.ChildRequested, event: e.Event) -> None:
    forced = step.child is not None and step.child.forced
    step.child = Child(body.child, body.child_workflow, body.input, forced=forced)


@step_event(e.ChildOverdue)
def _child_overdue(run: Run, step: Step, body: e.ChildOverdue, event: e.Event) -> None:
    assert step.child is not None
    step.child.overdue = True


@step_event(e.ChildReturned)
def _child_returned(run: Run, step: Step, body: e.ChildReturned, event: e.Event) -> None:
    assert step.child is not None
    step.child.needs_force, step.child.forced = body.needs_force, False
    tree.set_spent(run, step, body.spent)
    step.effect.stands |= body.spent or body.acted
    if run.claims.open and step.effect.stands:
        note_effect(run, step)
