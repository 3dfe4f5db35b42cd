"""What operators ask of incomplete executions. All checks precede the first event."""

from collections.abc import Callable, Sequence

from .. import events as e
from ..commands import MAX_RECORDS, DiscardRecords, Resume, RunOrder, Seen
from ..errors import RefusedError
from ..ids import record_id
from ..seen import require_count, require_unchanged
from ..values import weight
from . import corrections, ending, guards, ledger, relatives, reopening
from .decider import Decider
from .state import Loop, Run, Step

_MAX_EDIT_BYTES = 8 * 1024 * 1024


def _select(
    decider: Decider, order: RunOrder, seen: Sequence[Seen], check: Callable[[Step], None]
) -> list[Step]:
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
            news = f"incomplete execution {name} has been resumed or corrected"
            require_unchanged(order, step.changed_seq, news)
            require_count(record.attempts, step.attempts, news)
            check(step)
            chosen[step.id] = step
        except RefusedError as refusal:
            refusals.append(refusal)
            decider.decision.skipped[name] = str(refusal)
    if not chosen:
        raise refusals[0] if refusals else RefusedError("no incomplete execution was named")
    return sorted(chosen.values(), key=lambda step: (step.frame.bundle, step.id))


def _require_room(run: Run, count: int) -> None:
    if count > MAX_RECORDS:
        raise RefusedError(
            f"one request takes at most {MAX_RECORDS:,} records; use `incomplete --all`", "limit"
        )
    if run.reopening and not run.finished:
        raise RefusedError(f"run {run.id} is beginning a pass; try again when it has", "running")


def _require_not_doomed(run: Run, step: Step) -> None:
    if ledger.is_doomed(run, step):
        message = f"the work around {step} is being rolled back; try again when run {run.id} has ended"
        raise RefusedError(message, "running")


def resume(decider: Decider, order: Resume, seen: Sequence[Seen]) -> None:
    run = decider.run
    _require_room(run, len(seen))
    plan = corrections.plan_for(decider, order)
    each_bytes = sum(weight(edit) for edit in (order.input, order.item, order.output) if edit)
    if each_bytes * len(seen) + sum(map(weight, order.recomputed.values())) > _MAX_EDIT_BYTES:
        raise RefusedError(
            "the edit comes to over 8 MB for all these records; resume fewer at a time", "limit"
        )

    others, objections = decider.moment.relatives, dict[str, str | None]()

    def elsewhere(step: Step) -> str | None:
        if others and step.node.id not in objections:
            ahead = relatives.work_ahead(run, plan, [step], [step] if order.output else ())
            objections[step.node.id] = relatives.repeat(plan, ahead, others, decider.moment.overruled)
        return objections.get(step.node.id)

    stopped = run.stop is not None or any(step.status == "parked" for step in run.settling.values())

    def check(step: Step) -> None:
        corrections.check(order)
        if step.phase == "main" and stopped:
            state = run.status if run.finished else "stopping"
            raise RefusedError(f"run {run.id} is {state}; its records wait until it is resumed", "waits")
        _require_not_doomed(run, step)
        if undone := ledger.undone_before(step):
            raise RefusedError(
                f"{undone}, which led to {step}, has been undone; discard this too", "inconsistent"
            )
        if order.item is not None and (step.frame.item is None or step.phase != "main"):
            raise RefusedError(f"{step} has no item to replace")
        if order.force:
            return
        edited, reason = corrections.changes_data(order), None
        if order.output is None:
            reason = guards.repeat(step, afresh=edited) or guards.key_change(
                run, step, plan, edited, order.keys
            )
        if reason := reason or (elsewhere(step) if step.phase != "undo" else None):
            raise guards.force_needed(reason)

    chosen = _select(decider, order, seen, check)
    reopening.begin_pass(decider, "records", order, plan, force=order.force)
    for step in chosen:
        corrections.reopen_as_ordered(decider, step, order)


def _require_no_use(run: Run, step: Step, awaited: set[Loop]) -> None:
    """That no step is at work in the bundle, and none that is open has been given its result."""
    if not run.finished and not step.frame.idle:
        raise RefusedError(f"the bundle of {step} is at work; it can be rolled back once it rests", "running")
    for frame in step.frame.outwards():
        if frame.loop in awaited and frame.bundle[-1] in frame.loop.results:
            message = f"{step} is in a bundle whose result an open step has been given; close that one first"
            raise RefusedError(message, "inconsistent")


def discard(decider: Decider, order: DiscardRecords) -> None:
    run = decider.run
    _require_room(run, len(order.records))
    undoes = order.choice == "rollback"
    if undoes and not run.has_ended_before:
        raise RefusedError(
            f"run {run.id} is {run.status}; a bundle can be rolled back once it ends", "running"
        )
    stopped = run.stop is not None and run.stop.status != "succeeded"
    awaited = ledger.awaited_loops(run) if undoes and not stopped else set()

    def check(step: Step) -> None:
        if undoes and step.phase == "main":
            _require_no_use(run, step, awaited)
        if order.choice == "commit":
            _require_not_doomed(run, step)
        if order.choice is None and step.phase == "main" and not stopped and ledger.holds_work(run, step):
            message = (
                f"steps that led to {step} are yet to be confirmed or undone; choose --commit or --rollback"
            )
            raise RefusedError(message, "needs-choice")

    chosen = _select(decider, order, order.records, check)
    # What waited for the records goes on now, and a relative may have done that.
    others, repeated = decider.moment.relatives, None
    if others and run.finished and not stopped:
        ahead = relatives.work_ahead(run, run.plan, ())
        repeated = relatives.repeat(run.plan, ahead, others, decider.moment.overruled)
        if not repeated and (calls := ahead.intersection(order.spent_calls)):
            repeated = f"the child run of a relative's step '{min(calls)}' has done work that runs once"
    # A stopped run stays as it is, unless it can now cease to be inconsistent.
    if run.finished and (not stopped or any(step.phase != "main" for step in chosen) or undoes):
        reopening.begin_pass(decider, "records", order)
    for step in chosen:
        record, handled = record_id(run.id, step.id), 1 - step.handled
        decider.record(
            e.IncompleteDiscarded(
                *step.where, record, order.choice, handled, order.actor, order.reason, undoes
            )
        )
    if repeated:
        decider.record(e.CancelRequested(False, True, reopening.ENGINE, repeated))
    if run.finished and not run.records:
        ending.report(decider, "neutral")
