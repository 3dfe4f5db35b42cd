"""What operators ask of a run. All checks precede the first event, so a refusal changes nothing."""

from .. import events as e
from ..commands import CancelRun, ResumeRun, RunOrder, Seen
from ..errors import RefusedError
from ..ids import record_id
from ..seen import require_count, require_unchanged
from . import corrections, guards, ledger, records, relatives, reopening
from .decider import Decider
from .fallout import Fallout, failure_root, resume_roots, rolled_back, unsound
from .state import Run, Step


def cancel(decider: Decider, order: CancelRun) -> None:
    run = decider.run
    require_unchanged(order, run.pass_seq, f"run {run.id} has been resumed")
    if run.finished:
        if not (order.rollback and run.status == "cancelled" and ledger.to_roll_back(run, "run")):
            raise RefusedError(f"run {run.id} has already ended: it is {run.status}", "ended")
        reopening.begin_pass(decider, "records", order)
    elif run.in_phase:
        phase = "rollback" if run.phase == "undo" else "commit"
        raise RefusedError(f"run {run.id} is in its {phase} phase, which always finishes", "in-phase")
    decider.record(e.CancelRequested(order.rollback, False, order.actor, order.reason))


def require_at_rest(run: Run, order: RunOrder, verb: str) -> None:
    """That the run is as it was seen, and has ended."""
    retry = next(reversed(run.retries), None)
    require_unchanged(order, run.pass_seq, f"run {run.id} has been resumed")
    require_unchanged(order, run.retries[retry] if retry else 0, f"run {run.id} has been retried as {retry}")
    if not run.finished:
        raise RefusedError(
            f"run {run.id} is {run.status}; only a run that has ended can be {verb}", "running"
        )
    require_unchanged(order, run.seq, f"run {run.id} has changed")


def resume_run(decider: Decider, order: ResumeRun) -> None:
    run = decider.run
    require_at_rest(run, order, "resumed")
    require_count(order.seen_pass, run.passes, f"run {run.id} has been resumed")
    if any(step.phase == "undo" for step in run.settling.values()):
        step = next(iter(run.settling.values()))
        message = f"{step} failed; resume or discard incomplete execution {record_id(run.id, step.id)} first"
        raise RefusedError(message, "inconsistent")
    if run.status == "succeeded" and not run.records:
        raise RefusedError(f"run {run.id} has succeeded, so there is nothing to resume", "closed")
    if run.settling or (run.stop is None and order.from_node is None):
        parked = list((run.settling or run.records).values())
        if len(parked) > 1 and (corrections.changes_data(order) or order.output is not None):
            raise RefusedError(
                f"run {run.id} has {len(parked)} open records; name the one that the edit is for"
            )
        if order.from_node is not None:
            raise RefusedError(f"{parked[0]} failed, and must be resumed or discarded first", "inconsistent")
        records.resume(decider, order, [Seen(step.id) for step in parked])
    else:
        _resume_from_failure(decider, order)


def _resume_from_failure(decider: Decider, order: ResumeRun) -> None:
    corrections.check(order)
    run, plan = decider.run, corrections.plan_for(decider, order)
    roots, fallout = resume_roots(run, order.from_node)
    if order.from_node is not None and order.from_node not in run.reached:
        raise RefusedError(f"run {run.id} has not reached a node '{order.from_node}'", "no-such-step")
    named = [step for step in run.steps.values() if step.node.id == order.from_node]
    if named and all(map(rolled_back, named)):
        message = f"the work around {named[0]} was undone for a discarded record; retry the run instead"
        raise RefusedError(message, "no-such-step")
    if flaw := unsound(run, roots, fallout):
        raise RefusedError(flaw, "inconsistent")
    target = edit_target(run, order, roots, fallout)
    if not order.force:
        skipped, edited = (None, target) if order.output is None else (target, None)
        reason = guards.repeats(run, roots, fallout, decider.moment.overruled, skipped) or (
            edited and guards.repeat(edited, afresh=True)
        )
        for step in (*(run.steps[step] for step in roots), *fallout):
            if reason is None and step is not skipped:
                new_data = edited is not None and (step is edited or step.frame is edited.frame)
                reason = guards.key_change(run, step, plan, new_data, order.keys)
        if reason is None and decider.moment.relatives:
            again = (*(run.steps[step] for step in roots), *fallout.loops.values())
            ahead = relatives.work_ahead(run, plan, again, [skipped] if skipped else ())
            reason = relatives.repeat(plan, ahead, decider.moment.relatives, decider.moment.overruled)
        if reason:
            raise guards.force_needed(reason)
    reopening.begin_pass(decider, "run", order, plan, force=order.force, from_node=order.from_node)
    if target is not None and target.id in roots:
        corrections.reopen_as_ordered(decider, target, order, roots[target.id])
    elif target is not None:
        decider.record(e.EditDeferred(*target.where, order.input, order.output, order.actor, order.reason))
    reopening.attend_to_all(decider)


def edit_target(run: Run, order: ResumeRun, roots: dict[int, bool], fallout: Fallout) -> Step | None:
    """The step that an edit or a supplied output is for."""
    if not corrections.changes_data(order) and order.output is None:
        return None
    if order.from_node is not None:
        named = [
            s for s in run.steps.values() if s.node.id == order.from_node and s.phase == "main" and s.attempts
        ]
    elif run.stop is not None and run.stop.step is not None and run.stop.step.status == "failed":
        named = [failure_root(run.stop.step)]
    else:
        named = [step for step in run.open.values() if step.status == "cancelled"]
    if len(named) != 1:
        raise RefusedError(f"an edit is for one step, and this resume continues from {len(named)}")
    [step] = named
    if order.item is not None and step.frame.item is None:
        raise RefusedError(f"{step} is in no loop, so it has no item to replace")
    if step.id in roots:
        return step
    if order.input is None and order.output is None:
        # The bundle's earlier steps were undone. They run again, and with the new item.
        for other in roots:
            if run.steps[other].frame is step.frame:
                return run.steps[other]
    # A loop that starts afresh may bring other items, and the edit could then land on the wrong one.
    loops = (frame.loop.step for frame in step.frame.outwards() if frame.loop)
    same_bundle = not any(loop in fallout or roots.get(loop.id) for loop in loops)
    alone = sum(other.node.id == step.node.id for other in step.frame.steps.values()) == 1
    if order.item is None and same_bundle and alone:
        return step
    raise RefusedError(
        f"steps before {step} were undone and run again, which would replace this edit; "
        "correct the definition, or use --from to edit the first of them"
    )
