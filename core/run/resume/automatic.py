"""The resumes that nobody orders: a record's automatic completion, and a child's for its parent's retry."""

from ... import events as e
from ...commands import CallChild
from ...ids import record_id
from ...plan import Plan
from .. import relatives
from ..decider import Decider
from . import given_up, guards
from .reopening import attend_to_all, begin_pass, reopen
from .scope import Scope


def _plan(decider: Decider) -> Plan:
    """The revision on which the engine resumes a run: the deployed one, if that is sure to be safe."""
    run, deployed = decider.run, decider.moment.deployed
    if deployed is None or not run.start.deployed or deployed.revision == run.plan.revision:
        return run.plan
    return run.plan if guards.misfit(run, deployed) or guards.keys_at_stake(run) else deployed


def withhold_completions(decider: Decider) -> None:
    """A history of format version 1 does not name its retries, so its records may be scheduled beside one."""
    run, others = decider.run, decider.moment.relatives.runs
    retries = {name for name, other in others.items() if other and other.start.retry_of == run.id}
    if run.stop is not None or retries <= run.retries.keys() or not run.next_completion():
        return
    if reason := relatives.repeat_from(decider, run.plan):
        begin_pass(decider, "records", f"no automatic completion, as {reason}")
        for step in [step for step in run.records.values() if step.parked and step.due_at]:
            decider.record(e.StepCancelled(*step.where, record_id(run.id, step.id)))


def complete_due(decider: Decider) -> None:
    """Resume the scheduled records whose time has come."""
    run, now = decider.run, decider.moment.now
    if run.stop is not None or run.ledger.settling or run.ledger.to_settle or run.status == "queued":
        return
    while (completion := run.next_completion()) is not None:
        due_at, step = completion
        if due_at > now or decider.exhausted:
            decider.wake_run(max(due_at, now))
            return
        if given_up.is_rolling_back(run, step):
            return  # the end of the pass plans it again
        if run.finished:
            begin_pass(decider, "records", "automatic completion", _plan(decider))
        if given_up.undone_before(step):
            decider.record(e.StepCancelled(*step.where, record_id(run.id, step.id)))
        else:
            reopen(decider, step, automatic=True)


def resume_for_parent(decider: Decider, call: CallChild) -> bool:
    """A further attempt of the parent's step resumes a child that has stopped, if an operator could."""
    run, attempt = decider.run, call.parent.attempt
    if run.stop is None or run.ledger.settling:
        return False
    scope, plan = Scope.of_run(run), _plan(decider)
    needs_force = not call.force and guards.reason_for_force(decider, scope, plan, {})
    if needs_force or guards.unsound(run, scope):
        return False
    why = f"attempt {attempt} of its parent's step"
    begin_pass(decider, "run", why, plan, force=call.force, parent_attempt=attempt)
    attend_to_all(decider)
    return True
