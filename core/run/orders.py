"""What operators ask of a run. All checks precede the first event, so a refusal changes nothing."""

from collections.abc import Callable, Sequence

from .. import events as e
from ..commands import MAX_RECORDS, CancelRun, DiscardRecords, Resume, ResumeRecords, ResumeRun, Seen
from ..errors import RefusedError
from ..ids import record_id
from ..plan import Plan
from ..values import weight
from . import ending, guards, ledger, reopening, steps
from .decider import Decider
from .fallout import Fallout, failure_root, outdated_loop, resume_roots, rolled_back
from .state import Run, Step

_MAX_EDIT_BYTES = 8 * 1024 * 1024


def _needs_force(reason: str) -> RefusedError:
    return RefusedError(f"{reason}; use --force to run it again all the same", "needs-force")


def cancel(decider: Decider, order: CancelRun) -> None:
    run = decider.run
    if run.finished:
        if not (order.rollback and run.status == "cancelled" and ledger.to_roll_back(run, "run")):
            raise RefusedError(f"run {run.id} has already ended: it is {run.status}", "ended")
        reopening.begin_pass(decider, "records", order)
    elif run.in_phase:
        phase = "rollback" if run.phase == "undo" else "commit"
        raise RefusedError(f"run {run.id} is in its {phase} phase, which always finishes", "in-phase")
    decider.record(e.CancelRequested(order.rollback, False, order.actor, order.reason))


def _plan_for(decider: Decider, order: Resume) -> Plan:
    run = decider.run
    if order.output is not None and (order.input is not None or order.item is not None):
        raise RefusedError("a supplied output skips the step, so it cannot go with an edited input or item")
    if order.revision is None or order.revision == run.plan.revision:
        return run.plan
    plan = decider.moment.plans[order.revision]
    if not run.finished:
        raise RefusedError(
            f"run {run.id} is {run.status}, and cannot change its revision until it ends", "running"
        )
    if reason := guards.misfit(run, plan):
        raise RefusedError(f"revision {plan.revision[:12]} does not fit run {run.id}: {reason}", "misfit")
    return plan


def _edited(order: Resume) -> bool:
    return order.input is not None or order.item is not None


def _reopen_as_ordered(decider: Decider, step: Step, order: Resume, restart: bool = False) -> None:
    reopening.reopen(decider, step, restart=restart, new_input=order.input, new_item=order.item)
    if order.output is not None:
        decider.record(
            e.OutputSupplied(*step.where, step.node.main_port, order.output, order.actor, order.reason)
        )
        if step.recorded:
            steps.resolve(decider, step)


# The whole run


def resume_run(decider: Decider, order: ResumeRun) -> None:
    run = decider.run
    if not run.finished:
        raise RefusedError(
            f"run {run.id} is {run.status}; only a run that has ended can be resumed", "running"
        )
    if run.passes != order.seen_pass:
        raise RefusedError(f"run {run.id} has been resumed in the meantime", "stale")
    if any(step.phase == "undo" for step in run.settling.values()):
        step = next(iter(run.settling.values()))
        message = f"{step} failed; resume or discard incomplete execution {record_id(run.id, step.id)} first"
        raise RefusedError(message, "inconsistent")
    if run.status == "succeeded" and not run.records:
        raise RefusedError(f"run {run.id} has succeeded, so there is nothing to resume", "closed")
    if run.settling or (run.stop is None and order.from_node is None):
        parked = list((run.settling or run.records).values())
        if len(parked) > 1 and (_edited(order) or order.output is not None):
            raise RefusedError(
                f"run {run.id} has {len(parked)} open records; name the one that the edit is for"
            )
        if order.from_node is not None:
            raise RefusedError(f"{parked[0]} failed, and must be resumed or discarded first", "inconsistent")
        _resume_records(decider, order, [Seen(step.id, step.attempts) for step in parked])
    else:
        _resume_from_failure(decider, order)


def _resume_from_failure(decider: Decider, order: ResumeRun) -> None:
    run, plan = decider.run, _plan_for(decider, order)
    roots, fallout = resume_roots(run, order.from_node)
    if order.from_node is not None and order.from_node not in run.reached:
        raise RefusedError(f"run {run.id} has not reached a node '{order.from_node}'", "no-such-step")
    named = [step for step in run.steps.values() if step.node.id == order.from_node]
    if named and all(map(rolled_back, named)):
        message = f"the work around {named[0]} was undone for a discarded record; retry the run instead"
        raise RefusedError(message, "no-such-step")
    if loop := outdated_loop(run, roots, fallout):
        message = f"the results of {loop} hold undone work of a discarded bundle; use --from {loop.node.id}"
        raise RefusedError(message, "inconsistent")
    target = edit_target(run, order, roots, fallout)
    if not order.force:
        skipped, edited = (None, target) if order.output is None else (target, None)
        reason = guards.repeats(run, roots, fallout, skipped) or (
            edited and guards.repeat(edited, afresh=True)
        )
        for step in (*(run.steps[step] for step in roots), *fallout):
            if reason is None and step is not skipped:
                new_data = edited is not None and (step is edited or step.frame is edited.frame)
                reason = guards.key_change(run, step, plan, new_data, order.keys)
        if reason:
            raise _needs_force(reason)
    reopening.begin_pass(decider, "run", order, plan, force=order.force, from_node=order.from_node)
    if target is not None and target.id in roots:
        _reopen_as_ordered(decider, target, order, roots[target.id])
    elif target is not None:
        decider.record(e.EditDeferred(*target.where, order.input, order.output, order.actor, order.reason))
    reopening.attend_to_all(decider)


def edit_target(run: Run, order: ResumeRun, roots: dict[int, bool], fallout: Fallout) -> Step | None:
    """The step that an edit or a supplied output is for."""
    if not _edited(order) and order.output is None:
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


# Incomplete executions


def _select(decider: Decider, seen: Sequence[Seen], check: Callable[[Step], None]) -> list[Step]:
    """The parked steps that pass the check, in bundle order. The others are noted as skipped."""
    run, chosen = decider.run, {}
    refusals: list[RefusedError] = []
    for record in seen:
        name, step = record_id(run.id, record.step), run.records.get(record.step)
        try:
            if step is None:
                raise RefusedError(f"incomplete execution {name} is closed", "closed")
            if step.status not in ("parked", "failed"):
                raise RefusedError(f"incomplete execution {name} is running", "running")
            if step.attempts != record.attempts:
                raise RefusedError(f"incomplete execution {name} has been resumed in the meantime", "stale")
            check(step)
            chosen[step.id] = step
        except RefusedError as refusal:
            refusals.append(refusal)
            decider.decision.skipped[name] = str(refusal)
    if not chosen:
        raise refusals[0] if refusals else RefusedError("no incomplete execution was named")
    return sorted(chosen.values(), key=lambda step: (step.frame.bundle, step.id))


def _refuse_while_ending(run: Run, count: int) -> None:
    if count > MAX_RECORDS:
        raise RefusedError(
            f"one request takes at most {MAX_RECORDS:,} records; use `incomplete --all`", "limit"
        )
    if not run.finished and (run.stop is not None or run.in_phase or run.reopening):
        raise RefusedError(f"run {run.id} is about to end or begin a pass; try again when it has", "running")


def resume_records(decider: Decider, order: ResumeRecords) -> None:
    _resume_records(decider, order, order.records)


def _resume_records(decider: Decider, order: Resume, seen: Sequence[Seen]) -> None:
    run = decider.run
    _refuse_while_ending(run, len(seen))
    plan = _plan_for(decider, order)
    if (
        sum(weight(edit) for edit in (order.input, order.item, order.output) if edit) * len(seen)
        > _MAX_EDIT_BYTES
    ):
        raise RefusedError(
            "the edit comes to over 8 MB for all these records; resume fewer at a time", "limit"
        )

    def check(step: Step) -> None:
        if step.phase == "main" and (run.stop is not None or run.settling):
            raise RefusedError(f"run {run.id} is {run.status}; its records wait until it is resumed", "waits")
        if order.item is not None and (step.frame.item is None or step.phase != "main"):
            raise RefusedError(f"{step} has no item to replace")
        if order.force or order.output is not None:
            return
        edited = _edited(order)
        if reason := guards.repeat(step, afresh=edited) or guards.key_change(
            run, step, plan, edited, order.keys
        ):
            raise _needs_force(reason)

    chosen = _select(decider, seen, check)
    reopening.begin_pass(decider, "records", order, plan, force=order.force)
    for step in chosen:
        _reopen_as_ordered(decider, step, order)


def discard_records(decider: Decider, order: DiscardRecords) -> None:
    run = decider.run
    _refuse_while_ending(run, len(order.records))
    if order.choice == "rollback" and not run.finished:
        raise RefusedError(
            f"run {run.id} is {run.status}; a bundle can be rolled back once it ends", "running"
        )
    stopped = run.stop is not None

    def check(step: Step) -> None:
        if order.choice is None and step.phase == "main" and not stopped and ledger.holds_work(run, step):
            message = (
                f"steps that led to {step} are yet to be confirmed or undone; choose --commit or --rollback"
            )
            raise RefusedError(message, "needs-choice")

    chosen = _select(decider, order.records, check)
    # A stopped run stays as it is, unless it can now cease to be inconsistent.
    if run.finished and (
        not stopped or any(step.phase != "main" for step in chosen) or order.choice == "rollback"
    ):
        reopening.begin_pass(decider, "records", order)
    for step in chosen:
        record, handled = record_id(run.id, step.id), 1 - step.handled
        decider.record(
            e.IncompleteDiscarded(*step.where, record, order.choice, handled, order.actor, order.reason)
        )
    if run.finished and not run.records:
        ending.report(decider, "neutral")
