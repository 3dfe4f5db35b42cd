"""Events of an attempt, and of the timer or child run that it waits for."""

from ... import events as e
from .. import tree
from ..state import Child, Run, Step
from ..tasks import plan_of
from .phases import settled
from .registry import ON_STEP, step_event


@step_event(e.AttemptStarted)
def _attempt_started(run: Run, step: Step, body: e.AttemptStarted, event: e.Event) -> None:
    tree.set_status(run, step, "running")
    step.attempts, step.overruled, step.writer = body.attempt, body.overruled, body.writer
    step.revision = plan_of(run, step).revision
    step.tries += 1
    step.began_at, step.due_at, step.config = event.at, None, body.config
    if body.idempotency_key not in (None, step.key):
        step.key, step.key_revision = body.idempotency_key, run.plan.revision
    if body.label is not None:
        step.frame.label = body.label


@step_event(e.AttemptSucceeded)
def _attempt_succeeded(run: Run, step: Step, body: e.AttemptSucceeded, event: e.Event) -> None:
    step.error = None
    if step.phase != "main":
        settled(run, step, done=True)
        return
    if step.unknown:
        run.doubtful.pop(step.id, None)
    if run.dropped_in_doubt:
        run.dropped_in_doubt.discard((step.node.id, step.frame.bundle))
    if not step.action.repeatable:
        tree.set_spent(run, step, True)
    if body.port is None or body.output is None:
        tree.set_status(run, step, "succeeded")
        run.touched.append(step.frame)
    else:
        tree.emit(run, step, "succeeded", body.port, body.output)


def _attempt_failed(
    run: Run,
    step: Step,
    body: e.AttemptFailed | e.AttemptTimedOut | e.AttemptLost | e.AttemptCancelled,
    event: e.Event,
) -> None:
    tree.set_status(run, step, "failing")
    step.error = body.error
    step.losses += isinstance(body, e.AttemptLost)
    if body.error.effect == "unknown":
        step.unknown = True
        if not step.action.repeatable:
            tree.set_spent(run, step, True)
        if step.phase == "main" and step.node.undo and not step.node.staged:
            run.doubtful[step.id] = e.Inconsistency(
                step.id, step.node.id, step.frame.bundle, "effect-unknown"
            )


ON_STEP.update(
    dict.fromkeys((e.AttemptFailed, e.AttemptTimedOut, e.AttemptLost, e.AttemptCancelled), _attempt_failed)
)


@step_event(e.RetryScheduled)
def _retry_scheduled(run: Run, step: Step, body: e.RetryScheduled, event: e.Event) -> None:
    step.due_at = body.due_at
    tree.set_status(run, step, "waiting")


@step_event(e.RetryDeclined)
def _retry_declined(run: Run, step: Step, body: e.RetryDeclined, event: e.Event) -> None:
    """It only explains the event that follows."""


@step_event(e.WaitStarted)
def _wait_started(run: Run, step: Step, body: e.WaitStarted, event: e.Event) -> None:
    step.due_at, step.memo = body.due_at, body.memo
    step.tries = step.losses = 0
    tree.set_status(run, step, "sleeping" if body.memo is None else "waiting")


@step_event(e.ChildRequested)
def _child_requested(run: Run, step: Step, body: e.ChildRequested, event: e.Event) -> None:
    forced = step.child is not None and step.child.forced
    step.child = Child(body.child, body.child_workflow, body.input, forced=forced)
    step.due_at = body.due_at
    tree.set_status(run, step, "calling")


@step_event(e.ChildOverdue)
def _child_overdue(run: Run, step: Step, body: e.ChildOverdue, event: e.Event) -> None:
    assert step.child is not None
    step.child.overdue = True


@step_event(e.ChildReturned)
def _child_returned(run: Run, step: Step, body: e.ChildReturned, event: e.Event) -> None:
    assert step.child is not None
    step.child.needs_force, step.child.forced = body.needs_force, False
    tree.set_spent(run, step, body.spent)
