"""How a pass ends: a rollback or a commit phase, one step at a time, and then its status."""

from dataclasses import replace
from typing import Literal

from .. import events as e
from ..commands import ChildEnded, ReportRun
from ..decision import Send, Tell
from ..failure import Failure
from ..values import Fields
from . import guards, ledger, relatives
from .decider import Decider
from .fallout import resume_roots
from .state import Run

MAX_INCONSISTENCIES = 100

_OUTAGES = ("connection", "timeout", "rate-limit", "lost")


def conclude(decider: Decider) -> bool:
    """Take the next step toward the end of the pass, if the run has come that far."""
    run = decider.run
    if run.stop is None and not run.to_settle and not run.root.idle:
        return False
    if run.settling_now is not None:
        return False
    if run.to_settle:
        target = run.to_settle[0].step
        request = e.UndoRequested if run.phase == "undo" else e.ConfirmRequested
        decider.record(request(run.last_step + 1, target.node.id, target.frame.bundle, run.phase, target.id))
    elif not _begin_phase(decider):
        _finish(decider)
    return True


def _begin_phase(decider: Decider) -> bool:
    run, stop = decider.run, decider.run.stop
    for scope in ("discarded", stop and stop.undo) if run.ledger else ():
        if scope and (entries := ledger.to_roll_back(run, scope)):
            undos = sum(entry.node.undo is not None for entry in entries)
            decider.record(e.RollbackStarted(scope, undos, by_bundle=True))
            return True
    if stop.status == "succeeded" if stop else (not run.settling and ledger.to_commit(run)):
        decider.record(e.CommitStarted(_confirms(run)))
        return True
    return False


def _confirms(run: Run) -> int:
    return sum(entry.node.confirm is not None for entry in ledger.to_commit(run))


def _finish(decider: Decider) -> None:
    run = decider.run
    status, error = _verdict(run)
    inconsistent = _inconsistencies(run)
    if error is not None and inconsistent:
        named = [{"node": i.node, "bundle": i.bundle, "why": i.why} for i in inconsistent]
        error = error.with_details({"inconsistent": named})
    final = {name: output for name, output in run.root.outputs.items() if run.plan.nodes[name].final}
    outputs = decider.fitted(Fields(final))
    counts = run.handled_errors, len(run.records)
    causes = run.start.alerting, run.provenance
    decider.record(e.RunFinished(status, error, outputs, *counts, inconsistent, *causes))
    report(decider, _standing(run))
    if run.start.parent is not None:
        answer_parent(decider, run.parent_attempt)
    if run.owing and (completion := run.next_completion()):
        decider.wake_run(completion[0])


def _verdict(run: Run) -> tuple[e.RunStatus, Failure | None]:
    if run.stop is not None:
        return run.stop.status, run.stop.error
    for step in run.settling.values():
        return "failed", step.error
    unresolved = any(step.due_at is None for step in run.records.values())
    return "warning" if unresolved else "succeeded", None


def _inconsistencies(run: Run) -> tuple[e.Inconsistency, ...]:
    named = [
        e.Inconsistency(
            s.id, s.node.id, s.frame.bundle, "undo-failed" if s.phase == "undo" else "confirm-failed"
        )
        for s in run.settling.values()
    ]
    if run.stop is not None and run.stop.undo == "run":
        named += run.doubtful.values()
    return tuple(named[:MAX_INCONSISTENCIES])


def _standing(run: Run) -> Literal["success", "error", "neutral"]:
    """What the pass does to the count of errors in a row. Outages and bad data are not the workflow's."""
    if not run.start.deployed or run.provenance == "other-vars":
        return "neutral"
    if run.status == "succeeded":
        return "success"
    if run.error is None or run.status != "failed" or run.start.trigger is None or run.passes > 1:
        return "neutral"
    error = run.error.first_cause if run.error.kind == "stopped" else run.error
    excused = error.kind in (*_OUTAGES, "data") or error.status in (502, 503, 504)
    return "neutral" if excused else "error"


def report(decider: Decider, verdict: Literal["success", "error", "neutral"]) -> None:
    run = decider.run
    if run.start.deployed or run.gate != "open":
        clean = verdict == "success" and not run.handled_errors and not run.records
        holds = run.gate == "workflow" and bool(run.records)
        clean_start = run.started_at if clean else None
        if run.provenance == "unproven":
            verdict = "neutral"  # its work is real, but no stranger moves the count, up or down
        message = ReportRun(
            workflow=run.workflow, run=run.id, verdict=verdict, holds=holds, clean_start=clean_start
        )
        decider.decision.effects.append(Tell(message))


def answer_parent(decider: Decider, attempt: int) -> None:
    run, parent = decider.run, decider.run.start.parent
    assert parent is not None
    stopped, error = run.status in ("failed", "cancelled"), run.error
    repeated = stopped and relatives.repeat_on_resume(decider)
    if repeated and error:
        error = replace(error, message=f"{error.message}; the child run does not go on, as {repeated}")
    answer = ChildEnded(
        workflow=parent.workflow,
        run=parent.run,
        step=parent.step,
        attempt=attempt,
        status=run.status,
        outputs=run.outputs,
        error=error,
        spent=bool(repeated or guards.spent_nodes(run)) or (not stopped and guards.may_yet_spend(run)),
        needs_force=stopped
        and bool(
            repeated
            or run.settling
            or guards.repeats(run, *resume_roots(run, None), decider.moment.overruled)
        ),
    )
    decider.decision.effects.append(Send(answer))
