"""An operator's resume of a whole run. All checks precede the first event."""

from ... import events as e
from ...commands import ResumeRun, Seen
from ...errors import RefusedError, Remedy
from ...ids import record_id
from ...seen import require_count
from ..decider import Decider
from ..orders import require_at_rest
from ..state import Run, Step
from ..step_state import CANCELLED, FAILED
from . import corrections, given_up, guards, items, records, reopening
from .scope import Scope, failure_root


def resume(decider: Decider, order: ResumeRun) -> None:
    run, settling = decider.run, decider.run.ledger.settling.values()
    require_at_rest(run, order, "resumed")
    require_count(order.seen_pass, run.passes, f"run {run.id} has been resumed")
    if any(step.phase == "undo" for step in settling):
        step = next(iter(settling))
        message = f"{step} failed; resume or discard incomplete execution {record_id(run.id, step.id)} first"
        raise RefusedError(message, "inconsistent")
    if run.status == "succeeded" and not run.records:
        raise RefusedError(f"run {run.id} has succeeded, so there is nothing to resume", "closed")
    if (parked := _records_meant(run, order)) is not None:
        records.resume(decider, order, [Seen(step.id) for step in parked])
    else:
        _resume_from_failure(decider, order)


def _records_meant(run: Run, order: ResumeRun) -> list[Step] | None:
    """The records that the order resumes, if they are all that holds the run up."""
    if not run.ledger.settling and (run.stop is not None or order.from_node is not None):
        return None
    parked = list((run.ledger.settling or run.records).values())
    if len(parked) > 1 and corrections.edits(order):
        raise RefusedError(f"run {run.id} has {len(parked)} open records; name the one that the edit is for")
    if order.from_node is not None:
        raise RefusedError(f"{parked[0]} failed, and must be resumed or discarded first", "inconsistent")
    return parked


def _resume_from_failure(decider: Decider, order: ResumeRun) -> None:
    corrections.check(order)
    run, plan = decider.run, corrections.plan_for(decider, order)
    scope = Scope.of_run(run, order.from_node)
    if order.from_node is not None:
        _require_node(run, order.from_node)
    if refusal := guards.unsound(run, scope):
        raise refusal
    target = edit_target(run, order)
    edited, skipped = (target, None) if order.output is None else (None, target)
    if not order.force:
        if edited:
            items.require_fit(run, order, plan, edited, {*scope.emitting_again(), *scope.taken_back()})
        if why := guards.reason_for_force(decider, scope, plan, order.keys, edited, skipped):
            raise guards.force_needed(why)
    reopening.begin_pass(decider, "run", order, plan, force=order.force, from_node=order.from_node)
    if target is not None and target in scope.roots:
        corrections.reopen_as_ordered(decider, target, order, scope.roots[target])
    elif target is not None:
        decider.record(e.EditDeferred(*target.where, order.input, order.output, order.actor, order.reason))
    reopening.attend_to_all(decider)


def _require_node(run: Run, node: str) -> None:
    if node not in run.reached:
        raise RefusedError(f"run {run.id} has not reached a node '{node}'", "no-such-step")
    named = [step for step in run.steps.values() if step.node.id == node]
    if named and all(map(given_up.is_beside_lost_work, named)):
        message = f"the work around {named[0]} was undone for a discarded record; retry the run instead"
        raise RefusedError(message, "no-such-step")


def edit_target(run: Run, order: ResumeRun) -> Step | None:
    """The step that the order's edit is for. If that is taken back, the edit waits for its successor."""
    if not corrections.edits(order):
        return None
    if (parked := _records_meant(run, order)) is not None:
        return next(iter(parked), None)
    step, scope = _step_meant(run, order.from_node), Scope.of_run(run, order.from_node)
    if order.item is not None and step.frame.item is None:
        raise RefusedError(f"{step} is in no loop, so it has no item to replace")
    if step in scope.roots:
        return step
    if order.input is None and order.output is None:
        # The bundle's earlier steps were undone. They run again, and with the new item.
        for root in scope.roots:
            if root.frame is step.frame:
                return root
    # A loop that starts afresh may bring other items, and the edit could then land on the wrong one.
    loops = (frame.loop.step for frame in step.frame.outwards() if frame.loop)
    same_bundle = not any(scope.takes_back(loop) or scope.roots.get(loop) for loop in loops)
    alone = sum(other.node.id == step.node.id for other in step.frame.steps.values()) == 1
    if order.item is None and same_bundle and alone:
        return step
    raise RefusedError(
        f"steps before {step} were undone and run again, which would replace this edit, "
        "but not a corrected definition",
        remedy=Remedy("from-earlier", "the first of them to edit that"),
    )


def _step_meant(run: Run, from_node: str | None) -> Step:
    if from_node is not None:
        begun = (step for step in run.steps.values() if step.phase == "main" and step.attempts.count)
        steps = [step for step in begun if step.node.id == from_node]
    elif run.stop is not None and run.stop.step is not None and run.stop.step.state is FAILED:
        steps = [failure_root(run.stop.step)]
    else:
        steps = [step for step in run.open.values() if step.state is CANCELLED]
    if not steps and run.error is not None and run.error.node is None:
        message = f"run {run.id} failed before any step, and its payload cannot be edited"
        raise RefusedError(
            f"{message}; correct the definition, or start a new run with the corrected payload"
        )
    if len(steps) != 1:
        raise RefusedError(f"an edit is for one step, and this resume continues from {len(steps)}")
    return steps[0]
