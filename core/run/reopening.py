"""Every resume comes down to this: a new pass, in which some steps are reopened."""

from typing import Literal

from .. import events as e
from ..commands import Enlist, Order
from ..decision import Tell
from ..ids import record_id
from ..plan import Plan
from ..values import Value
from . import guards, ledger, relatives
from .decider import Decider
from .fallout import Fallout
from .state import Step

ENGINE = "engine"


def begin_pass(
    decider: Decider,
    scope: Literal["run", "records"],
    order: Order | str,
    plan: Plan | None = None,
    *,
    force: bool = False,
    from_node: str | None = None,
    parent_attempt: int | None = None,
) -> None:
    """`order` is an operator's, or the engine's own reason."""
    run, was_finished = decider.run, decider.run.finished
    gated = (plan or run.plan).sequential or run.gate in ("trigger", "workflow")
    queued = gated if was_finished else run.status == "queued"
    actor, reason = (ENGINE, order) if isinstance(order, str) else (order.actor, order.reason)
    resumed = e.RunResumed(scope, run.plan.revision, from_node, force, queued, parent_attempt, actor, reason)
    decider.record(resumed, plan)
    relatives.inherit(decider, relatives.undone_keys(decider.moment.relatives))
    if was_finished:
        enlist(decider)


def enlist(decider: Decider) -> None:
    run = decider.run
    if run.gate != "open":
        request = Enlist(workflow=run.workflow, run=run.id, trigger=run.start.trigger, gate=run.gate)
        decider.decision.effects.append(Tell(request))


def reopen(
    decider: Decider,
    step: Step,
    *,
    restart: bool = False,
    automatic: bool = False,
    new_input: Value | None = None,
    new_item: Value | None = None,
) -> None:
    run, handled = decider.run, step.handled
    if restart and step.loop is not None:
        handled += step.loop.freed_handled
    fallout = Fallout().add(step, restart) if step.phase == "main" else Fallout()
    for follower in fallout:
        handled += follower.handled + (follower.loop.freed_handled if follower.loop else 0)
        if follower.recorded:
            why = f"{step}, which led to it, runs again"
            record = record_id(run.id, follower.id)
            decider.record(e.IncompleteDiscarded(*follower.where, record, "superseded", 0, ENGINE, why))
    edited = new_input is not None or new_item is not None
    keeps_key = guards.keeps_key(step, run.plan, edited) or (automatic and step.unknown)
    own_record = record_id(run.id, step.id) if step.recorded else None
    edits = new_input, new_item
    decider.record(e.StepReopened(*step.where, restart, automatic, *edits, keeps_key, own_record, -handled))


def apply_deferred(decider: Decider, step: Step) -> bool:
    """Give a new step the edit that has been waiting for it, if there is one."""
    deferred = (step.frame.deferred or {}).get(step.node.id)
    if deferred is None or step.phase != "main" or step.attempts:
        return False
    edit = deferred.edit
    reopen(decider, step, new_input=edit.input)
    if edit.output is not None:
        decider.record(
            e.OutputSupplied(*step.where, step.node.main_port, edit.output, edit.actor, edit.reason)
        )
    return True


def reopen_some(decider: Decider) -> bool:
    """Reopen the steps that a resume of the whole run named. Nothing starts until all are."""
    run = decider.run
    for step_id in list(run.reopening):
        if decider.exhausted:
            decider.wake_run(decider.moment.now)
            return False
        if step_id in run.reopening:
            reopen(decider, run.steps[step_id], restart=run.reopening[step_id])
    attend_to_all(decider)
    return True


def attend_to_all(decider: Decider) -> None:
    decider.agenda.clear()
    decider.agenda.extend(decider.run.everything_open())


def automatic_plan(decider: Decider) -> Plan:
    """The revision on which the engine resumes a run: the deployed one, if that is sure to be safe."""
    run, deployed = decider.run, decider.moment.deployed
    if deployed is None or not run.start.deployed or deployed.revision == run.plan.revision:
        return run.plan
    return run.plan if guards.misfit(run, deployed) or guards.keys_at_stake(run) else deployed


def withhold_completions(decider: Decider) -> None:
    """A history of format version 1 does not name its retries, so its records may be scheduled beside one."""
    run, others = decider.run, decider.moment.relatives
    retries = {name for name, other in others.items() if other and other.start.retry_of == run.id}
    if run.stop is not None or retries <= run.retries.keys() or not run.next_completion():
        return
    if reason := relatives.repeat(
        run.plan, relatives.work_ahead(run, run.plan, ()), others, decider.moment.overruled
    ):
        begin_pass(decider, "records", f"no automatic completion, as {reason}")
        for step in [step for step in run.records.values() if step.status == "parked" and step.due_at]:
            decider.record(e.StepCancelled(*step.where, record_id(run.id, step.id)))


def complete_due(decider: Decider) -> None:
    """Resume the scheduled records whose time has come."""
    run, now = decider.run, decider.moment.now
    if run.stop is not None or run.settling or run.to_settle or run.status == "queued":
        return
    while (completion := run.next_completion()) is not None:
        due_at, step = completion
        if due_at > now or decider.exhausted:
            decider.wake_run(max(due_at, now))
            return
        if ledger.is_doomed(run, step):
            return  # the end of the pass plans it again
        if run.finished:
            begin_pass(decider, "records", "automatic completion", automatic_plan(decider))
        if ledger.undone_before(step):
            decider.record(e.StepCancelled(*step.where, record_id(run.id, step.id)))
        else:
            reopen(decider, step, automatic=True)
