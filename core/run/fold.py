"""Applies an event to a run. Nothing here decides anything, and a released version of it never changes."""

import heapq
from collections import deque
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any, TypeVar

from .. import events as e
from ..plan import DONE, ERROR, ITEM, Plan
from ..values import Fields, batch, element
from . import ledger, tree
from .fallout import Fallout, resume_roots
from .state import Child, Deferred, Frame, Loop, Origin, Run, Step, Stop

_Body = TypeVar("_Body", bound=e.Body)
_RunApplier = Callable[[Run, _Body, e.Event], None]
_StepApplier = Callable[[Run, Step, _Body, e.Event], None]
_ON_RUN: dict[type[e.Body], _RunApplier[Any]] = {}
_ON_STEP: dict[type[e.Body], _StepApplier[Any]] = {}


def begin(event: e.Event, start: e.RunStarted, plan: Plan, keeps_bundles: bool = False) -> Run:
    status: e.RunStatus = "queued" if start.queued else "running"
    run = Run(event.stream, plan, start, event.at, start.last_succeeded_at, status, start.gate, keeps_bundles)
    run.seq = event.seq
    run.parent_attempt = start.parent.attempt if start.parent else 0
    for name in plan.starts:
        tree.arrive(run, run.root, plan.nodes[name], start.payload, None, None)
    run.touched.append(run.root)
    return run


def apply(run: Run, event: e.Event, plans: Mapping[str, Plan]) -> None:
    run.seq = event.seq
    run.touched.clear()
    body: Any = event.body
    on_step = _ON_STEP.get(type(body))
    if on_step is not None:
        on_step(run, run.steps[body.step], body, event)
        return
    if event.revision is not None and event.revision != run.plan.revision:
        _change_plan(run, plans[event.revision])
    _ON_RUN[type(body)](run, body, event)


def _run_event(*kinds: type[_Body]) -> Callable[[_RunApplier[_Body]], None]:
    return lambda applier: _ON_RUN.update(dict.fromkeys(kinds, applier))


def _step_event(*kinds: type[_Body]) -> Callable[[_StepApplier[_Body]], None]:
    return lambda applier: _ON_STEP.update(dict.fromkeys(kinds, applier))


def _change_plan(run: Run, plan: Plan) -> None:
    run.plan = plan
    for step in run.steps.values():
        if step.phase == "main":
            step.node = plan.nodes[step.node.id]


# The run as a whole


@_run_event(e.UndoneKeysInherited)
def _keys_inherited(run: Run, body: e.UndoneKeysInherited, event: e.Event) -> None:
    run.undone_keys.update(body.keys)


@_run_event(e.RunAdmitted)
def _admitted(run: Run, body: e.RunAdmitted, event: e.Event) -> None:
    run.status = "running"
    run.started_at, run.last_succeeded_at = body.started_at, body.last_succeeded_at
    run.touched += run.everything_open()


@_run_event(e.CancelRequested)
def _cancel_requested(run: Run, body: e.CancelRequested, event: e.Event) -> None:
    if run.stop is None or run.stop.status == "succeeded":
        run.stop = Stop("cancelled", "staged")
    run.stop.gentle &= body.gentle
    if body.rollback:
        run.stop.undo = "run"
    run.status = "running"
    run.touched += run.open.values()


@_run_event(e.RunFinished)
def _finished(run: Run, body: e.RunFinished, event: e.Event) -> None:
    run.status, run.error, run.outputs = body.status, body.error, body.outputs
    run.to_settle = None
    run.doomed.clear()


@_run_event(e.RunResumed)
def _resumed(run: Run, body: e.RunResumed, event: e.Event) -> None:
    run.passes = event.pass_
    run.forced = body.force
    run.parent_attempt = body.parent_attempt or run.parent_attempt
    if run.finished:
        run.status = "queued" if body.queued else "running"
        run.error = None
        if run.plan.sequential:
            run.gate = "workflow"
    if body.scope == "run":
        run.stop = None
        run.reopening, _ = resume_roots(run, body.from_node)
        for step in run.open.values():
            step.ticket += 1


# Rollback and commit phases


@_run_event(e.RollbackStarted)
def _rollback_started(run: Run, body: e.RollbackStarted, event: e.Event) -> None:
    run.phase, run.to_settle = "undo", deque()
    for entry in ledger.to_roll_back(run, body.scope):
        entry.for_good = body.scope == "discarded"
        if entry.node.undo:
            run.to_settle.append(entry)
        else:
            tree.release(run, entry)


@_run_event(e.CommitStarted)
def _commit_started(run: Run, body: e.CommitStarted, event: e.Event) -> None:
    if run.stop is not None:
        _drop_the_rest(run)
    run.phase, run.to_settle = "confirm", deque()
    for entry in ledger.to_commit(run):
        if entry.node.confirm:
            run.to_settle.append(entry)
        else:
            tree.release(run, entry)


def _drop_the_rest(run: Run) -> None:
    """After `commit`, only parked steps are left to do, and the merges that wait for them."""
    run.stop = None
    for step in list(run.open.values()):
        if step.status == "gathering" and any(step.node.id in s.node.merges for s in step.frame.recorded):
            continue
        tree.set_status(run, step, "ignored")
        if step.loop is not None:
            step.loop.total = step.loop.cursor
    run.touched += run.everything_open()


@_run_event(e.UndoRequested, e.ConfirmRequested)
def _settling_requested(run: Run, body: e.StepEvent, event: e.Event) -> None:
    assert run.to_settle
    entry = run.to_settle.popleft()
    entry.taken = True
    step = Step(body.step, entry.node, entry.step.frame, entry.output, entry.step, entry.step.origin)
    step.phase, step.entry = body.phase, entry
    tree.add_step(run, step)


def _next_in_line(run: Run) -> None:
    run.touched += islice((step for step in run.settling.values() if step.status == "ready"), 1)


def _settled(run: Run, step: Step, done: bool) -> None:
    """An undo or a confirm has been done, or given up."""
    entry = step.entry
    assert entry is not None
    tree.set_status(run, step, "succeeded" if done else "discarded")
    _next_in_line(run)
    if not step.recorded:
        del run.steps[step.id]
    target = entry.step
    if done and step.phase == "undo":
        # The undo's own key is used up as well, or the far side would drop the next undo as a repeat.
        keys: dict[e.Phase, str | None] = {"main": entry.key, "undo": step.key}
        run.undone_keys.update(e.UndoneKey(step.node.id, phase, key) for phase, key in keys.items() if key)
        if target.entry is entry or target.status == "dropped":
            tree.set_spent(run, target, False)
            target.unknown, target.key = False, None
        if target.entry is entry and not entry.for_good:
            target.undone = True
            tree.pin(run, target.frame, 1)
    tree.release(run, entry)


# Attempts


@_step_event(e.AttemptStarted)
def _attempt_started(run: Run, step: Step, body: e.AttemptStarted, event: e.Event) -> None:
    tree.set_status(run, step, "running")
    step.attempts = body.attempt
    step.tries += 1
    step.began_at, step.due_at, step.config = event.at, None, body.config
    if body.idempotency_key is not None and step.key is None:
        step.key, step.key_revision = body.idempotency_key, run.plan.revision
    if body.label is not None:
        step.frame.label = body.label


@_step_event(e.AttemptSucceeded)
def _attempt_succeeded(run: Run, step: Step, body: e.AttemptSucceeded, event: e.Event) -> None:
    step.error = None
    if step.phase != "main":
        _settled(run, step, done=True)
        return
    if step.unknown:
        run.doubtful.pop(step.id, None)
    if not step.node.action.repeatable:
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
    if body.error.effect == "unknown":
        step.unknown = True
        if not step.action.repeatable:
            tree.set_spent(run, step, True)
        if step.phase == "main" and step.node.undo and not step.node.staged:
            run.doubtful[step.id] = e.Inconsistency(
                step.id, step.node.id, step.frame.bundle, "effect-unknown"
            )


_ON_STEP.update(
    dict.fromkeys((e.AttemptFailed, e.AttemptTimedOut, e.AttemptLost, e.AttemptCancelled), _attempt_failed)
)


@_step_event(e.RetryScheduled)
def _retry_scheduled(run: Run, step: Step, body: e.RetryScheduled, event: e.Event) -> None:
    step.due_at = body.due_at
    tree.set_status(run, step, "waiting")


@_step_event(e.RetryDeclined)
def _retry_declined(run: Run, step: Step, body: e.RetryDeclined, event: e.Event) -> None:
    """It only explains the event that follows."""


@_step_event(e.WaitStarted)
def _wait_started(run: Run, step: Step, body: e.WaitStarted, event: e.Event) -> None:
    step.due_at, step.memo, step.tries = body.due_at, body.memo, 0
    tree.set_status(run, step, "sleeping" if body.memo is None else "waiting")


@_step_event(e.ChildRequested)
def _child_requested(run: Run, step: Step, body: e.ChildRequested, event: e.Event) -> None:
    forced = step.child is not None and step.child.forced
    step.child = Child(body.child, body.child_workflow, body.input, forced=forced)
    step.due_at = body.due_at
    tree.set_status(run, step, "calling")


@_step_event(e.ChildOverdue)
def _child_overdue(run: Run, step: Step, body: e.ChildOverdue, event: e.Event) -> None:
    assert step.child is not None
    step.child.overdue = True


@_step_event(e.ChildReturned)
def _child_returned(run: Run, step: Step, body: e.ChildReturned, event: e.Event) -> None:
    assert step.child is not None
    step.child.needs_force, step.child.forced = body.needs_force, False
    tree.set_spent(run, step, body.spent)


# Loops and merges


@_step_event(e.LoopStarted)
def _loop_started(run: Run, step: Step, body: e.LoopStarted, event: e.Event) -> None:
    if step.loop is None:
        step.loop = Loop(step, body)
        step.frame.loops += (step.loop,)
    loop = step.loop
    loop.page, loop.first, loop.total = body, loop.total, loop.total + body.bundles
    step.memo = body.memo
    tree.set_status(run, step, "looping")


@_step_event(e.BundleStarted)
def _bundle_started(run: Run, step: Step, body: e.BundleStarted, event: e.Event) -> None:
    loop = step.loop
    assert loop is not None
    loop.running += 1
    if body.index < loop.cursor:
        heapq.heappop(loop.queue)
        frame = loop.frames[body.index]
        frame.state = "running"
        run.touched += [*frame.open.values(), *(inner.step for inner in frame.loops)]
    else:
        loop.cursor += 1
        position, size = body.index - loop.first, loop.page.batch_size
        items = loop.page.items
        item = element(items, position) if size is None else batch(items, position * size, size)
        frame = loop.frames[body.index] = Frame((*step.frame.bundle, body.index), loop, item)
        for target in step.node.edges.get(ITEM, ()):
            tree.arrive(run, frame, run.plan.nodes[target], item, step, step.origin)
    run.touched.append(frame)


@_step_event(e.BundleFinished)
def _bundle_finished(run: Run, step: Step, body: e.BundleFinished, event: e.Event) -> None:
    loop = step.loop
    assert loop is not None
    frame = loop.frames[body.index]
    frame.state, frame.status = "ended", body.status
    loop.running -= 1
    loop.tally[body.status] += 1
    if body.previous is not None:
        loop.tally[body.previous] -= 1
        loop.results.pop(body.index, None)
    if loop.page.collect in frame.outputs and frame not in run.doomed:
        loop.results[body.index] = frame.outputs[loop.page.collect]
    tree.free_if_done(run, frame)
    run.touched += (step, step.frame)


@_step_event(e.PageRequested)
def _page_requested(run: Run, step: Step, body: e.PageRequested, event: e.Event) -> None:
    step.tries = 0
    tree.set_status(run, step, "ready")


@_step_event(e.LoopFinished)
def _loop_finished(run: Run, step: Step, body: e.LoopFinished, event: e.Event) -> None:
    tree.emit(run, step, "succeeded", DONE, body.output)


@_step_event(e.MergeReleased)
def _merge_released(run: Run, step: Step, body: e.MergeReleased, event: e.Event) -> None:
    step.input = Fields({source.node.id: value for source, value in (step.arrivals or {}).items()})
    tree.set_status(run, step, "ready")


# What becomes of a failed step


def _count(run: Run, step: Step, body: e.ErrorSettled) -> None:
    step.error = body.error
    step.handled += body.handled
    run.handled_errors += body.handled


@_step_event(e.StepFailed)
def _step_failed(run: Run, step: Step, body: e.StepFailed, event: e.Event) -> None:
    _count(run, step, body)
    tree.set_status(run, step, "failed")
    if run.stop is None or run.stop.status == "succeeded":
        run.stop = Stop("failed", "run", body.error, step)
        run.touched += run.open.values()


@_step_event(e.ErrorCommitted)
def _error_committed(run: Run, step: Step, body: e.ErrorCommitted, event: e.Event) -> None:
    _count(run, step, body)
    tree.set_status(run, step, "ignored")
    if run.stop is None:
        run.stop = Stop("succeeded", None)
        run.touched += run.open.values()


@_step_event(e.ErrorRouted)
def _error_routed(run: Run, step: Step, body: e.ErrorRouted, event: e.Event) -> None:
    _count(run, step, body)
    tree.set_status(run, step, "routed")
    step.route = Origin(step, body.error)
    tree.send(run, step, ERROR, body.error.as_value(), step.route)


@_step_event(e.ErrorIgnored)
def _error_ignored(run: Run, step: Step, body: e.ErrorIgnored, event: e.Event) -> None:
    _count(run, step, body)
    tree.set_status(run, step, "ignored")
    run.touched.append(step.frame)


@_step_event(e.OutputSubstituted)
def _output_substituted(run: Run, step: Step, body: e.OutputSubstituted, event: e.Event) -> None:
    _count(run, step, body)
    tree.emit(run, step, "substituted", body.port, body.output)


@_step_event(e.StepCancelled)
def _step_cancelled(run: Run, step: Step, body: e.StepCancelled, event: e.Event) -> None:
    step.due_at = None
    tree.set_status(run, step, "cancelled" if body.record is None else "parked")


@_step_event(e.StepParked)
def _step_parked(run: Run, step: Step, body: e.StepParked, event: e.Event) -> None:
    _count(run, step, body)
    tree.set_status(run, step, "parked")
    tree.set_recorded(run, step, True)
    step.due_at = body.next_attempt_at
    if step.due_at is not None:
        heapq.heappush(run.completions, (step.due_at, step.id))
    if step.phase == "main":
        run.touched.append(step.frame)
        return
    _next_in_line(run)
    if step.phase == "confirm":
        run.to_settle = None
    elif run.stop is None:
        run.stop = Stop("failed", None, body.error)
    else:
        run.stop.status, run.stop.error = "failed", run.stop.error or body.error


# Resuming


@_step_event(e.EditDeferred)
def _edit_deferred(run: Run, step: Step, body: e.EditDeferred, event: e.Event) -> None:
    frame = step.frame
    frame.deferred = {**(frame.deferred or {}), step.node.id: Deferred(body, step.unknown, step.spent)}
    if body.output is not None:
        run.doubtful.pop(step.id, None)


@_step_event(e.StepReopened)
def _step_reopened(run: Run, step: Step, body: e.StepReopened, event: e.Event) -> None:
    run.reopening.pop(step.id, None)
    run.handled_errors += body.handled
    if step.phase == "main":
        _forget(run, step, Fallout().add(step, body.restart))
        if not step.attempts and step.frame.deferred and step.node.id in step.frame.deferred:
            deferred = step.frame.deferred.pop(step.node.id)
            step.unknown = deferred.unknown
            tree.set_spent(run, step, deferred.spent)
    if body.item is not None:
        for other in (step, *step.frame.open.values()):
            if other.input == step.frame.item and other.status not in ("running", "sleeping", "calling"):
                other.input = body.item
        step.frame.item = body.item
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
    step.tries, step.due_at = 0, None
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
            merge.tries = 0
            tree.set_status(run, merge, "gathering")
        else:
            tree.drop(run, merge)
    for loop in fallout.loops.values():
        tree.forget_result(run, loop)
        run.reopening.pop(loop.id, None)
        tree.set_status(run, loop, "looping")
    tree.forget_result(run, root)


@_step_event(e.OutputSupplied)
def _output_supplied(run: Run, step: Step, body: e.OutputSupplied, event: e.Event) -> None:
    run.doubtful.pop(step.id, None)
    if step.phase == "main":
        tree.emit(run, step, "substituted", body.port, body.output)
    else:
        _settled(run, step, done=True)


@_step_event(e.IncompleteResolved)
def _resolved(run: Run, step: Step, body: e.IncompleteResolved, event: e.Event) -> None:
    tree.set_recorded(run, step, False)
    if step.phase != "main":
        del run.steps[step.id]


@_step_event(e.IncompleteDiscarded)
def _discarded(run: Run, step: Step, body: e.IncompleteDiscarded, event: e.Event) -> None:
    step.handled += body.handled
    run.handled_errors += body.handled
    tree.set_recorded(run, step, False)
    if step.phase != "main":
        _settled(run, step, done=False)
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
