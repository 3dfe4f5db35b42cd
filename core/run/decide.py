"""Hands each command or signal for a run to the rule that deals with it."""

from .. import commands as c
from .. import events as e
from ..attempts import Emit
from ..decision import (
    WHOLE_STREAM,
    Decision,
    EndAttempt,
    Moment,
    Recover,
    Send,
    Signal,
    StartAttempt,
    Substitute,
    Tell,
    Wake,
)
from ..errors import RefusedError
from ..failure import Failure
from ..ids import derived_id
from ..provenance import provenance_of
from . import ending, failures, fold, guards, orders, progress, records, relatives, reopening, retries, steps
from .decider import Decider
from .fallout import resume_roots, unsound
from .state import Run
from .tasks import may_start


def decide_run(
    run: Run | None, request: c.Command | Signal, moment: Moment, decision: Decision
) -> Run | None:
    if run is None:
        return _begin(request, moment, decision)
    decider = Decider(run, moment, decision)
    scheduled = len(run.completions)
    if isinstance(request, (StartAttempt, EndAttempt)):
        _hear_of_attempt(decider, request)
    elif isinstance(request, c.Command):
        _obey(decider, request)
    else:
        _hear(decider, request)
    progress.advance(decider)
    if run.completions and not run.finished and (len(run.completions) != scheduled or _is_order(request)):
        _plan_completion(decider)
    return run


def _is_order(request: c.Command | Signal) -> bool:
    return isinstance(request, (c.Command, Recover))


def _plan_completion(decider: Decider) -> None:
    run = decider.run
    if run.stop is None and not run.reopening and (completion := run.next_completion()):
        decider.wake_run(completion[0])


def _begin(request: c.Command | Signal, moment: Moment, decision: Decision) -> Run | None:
    if isinstance(request, c.CallChild):
        if reason := relatives.repeat_by_new_child(moment.relatives, moment.overruled):
            error = Failure("stopped", "DONE_ELSEWHERE", f"no child run was started, as {reason}", "none")
            decision.effects.append(Send(c.ChildEnded.declining(request.parent, error)))
        else:
            decision.effects.append(Tell(_first_call(request)))
    elif isinstance(request, c.StartRun):
        return _start(request, moment, decision)
    elif isinstance(request, c.RunOrder):
        raise RefusedError(f"there is no run {request.run}", "not-found")
    return None


def _start(order: c.StartRun, moment: Moment, decision: Decision) -> Run:
    plan = moment.plans[order.revision]
    if plan.workflow != order.workflow:
        raise RefusedError(
            f"revision {order.revision} is of workflow '{plan.workflow}', not '{order.workflow}'"
        )
    gate: e.Gate = "workflow" if plan.sequential else order.gate
    start = e.RunStarted(
        order.payload,
        order.vars,
        order.deployed,
        order.trigger,
        order.scheduled_at,
        order.last_succeeded_at,
        gate,
        gate in ("trigger", "workflow"),
        order.retry_of,
        order.parent,
        order.alerting,
        order.actor,
        order.reason,
        provenance=provenance_of(order.provenance, plan, order.trigger, order.vars),
        nodes_in_doubt=order.nodes_in_doubt,
        masks_noted=True,
    )
    event = e.Event(order.run, 1, moment.now, plan.workflow, plan.revision, 1, start)
    decision.events.append(event)
    decider = Decider(fold.begin(event, start, plan), moment, decision)
    decider.agenda.extend(decider.run.touched)
    if order.undone_keys:
        relatives.inherit(decider, order.undone_keys)
    if order.cancelled:
        decider.record(e.CancelRequested(False, False, reopening.ENGINE, "its parent has stopped"))
    else:
        reopening.enlist(decider)
    progress.advance(decider)
    return decider.run


def _obey(decider: Decider, command: c.Command) -> None:
    run = decider.run
    if command.workflow != run.workflow:
        raise RefusedError(f"run {run.id} is of workflow '{run.workflow}', not '{command.workflow}'")
    match command:
        case c.Admit() if run.status == "queued":
            seated = decider.moment.seated
            if seated is not None and run.id not in seated:
                return  # a late letter, about the turn of an earlier pass
            if run.passes > 1:
                decider.record(e.RunAdmitted(run.started_at, run.last_succeeded_at))
            else:
                decider.record(e.RunAdmitted(decider.moment.now, command.last_succeeded_at))
        case c.ChildEnded():
            steps.child_ended(decider, command)
        case c.CallChild():
            _called(decider, command)
        case c.CancelRun():
            orders.cancel(decider, command)
        case c.ResumeRun():
            orders.resume_run(decider, command)
        case c.ResumeRecords():
            records.resume(decider, command, command.records)
        case c.DiscardRecords():
            records.discard(decider, command)
        case c.RetryRun():
            retries.retry(decider, command)


def _hear_of_attempt(decider: Decider, signal: StartAttempt | EndAttempt) -> None:
    step = decider.run.steps.get(signal.step)
    if step is None or step.ticket != signal.ticket:
        return
    if isinstance(signal, EndAttempt):
        steps.end_attempt(decider, step, signal.outcome)
    elif may_start(decider.run, step):
        steps.start_attempt(decider, step, signal)


def _hear(decider: Decider, signal: Recover | Wake | Substitute) -> None:
    run = decider.run
    if isinstance(signal, Recover):
        running = [step for step in run.open.values() if step.status == "running"]
        for lost in (step for step in running if step.id not in signal.alive):
            steps.lose_attempt(decider, lost)
        if run.status == "queued":
            reopening.enlist(decider)
        reopening.withhold_completions(decider)
        reopening.attend_to_all(decider)
        reopening.complete_due(decider)
        return
    if signal.step == WHOLE_STREAM:
        if run.stop is not None:
            reopening.attend_to_all(decider)
        elif not run.reopening:
            reopening.complete_due(decider)
        return
    step = run.steps.get(signal.step)
    if step is None:
        return
    if isinstance(signal, Wake):
        if step.status == "sleeping" and step.ticket == signal.ticket:
            steps.end_attempt(decider, step, Emit(decider.fitted(step.input), step.node.main_port))
        elif step.ticket == signal.ticket or step.loop is not None:
            decider.agenda.append(step)
    elif step.ticket == signal.ticket:
        failures.substitute(decider, step, signal.outcome)


# A run as a child


def _first_call(call: c.CallChild) -> c.Fire:
    return c.Fire(
        id=derived_id("call", call.run, call.parent.attempt),
        workflow=call.workflow,
        run=call.run,
        payload=call.payload,
        parent=call.parent,
        alerting=call.alerting,
        provenance=call.provenance,
        cancelled=call.cancel,
    )


def _called(decider: Decider, call: c.CallChild) -> None:
    run, parent, attempt = decider.run, decider.run.start.parent, call.parent.attempt
    if parent is None or (parent.run, parent.step) != (call.parent.run, call.parent.step):
        return
    if attempt < run.parent_attempt:
        return  # a late letter: the parent has gone on to a further attempt
    if attempt > run.parent_attempt:
        if run.finished and not call.cancel and _may_continue(decider, call.force):
            plan, why = reopening.automatic_plan(decider), f"attempt {attempt} of its parent's step"
            reopening.begin_pass(decider, "run", why, plan, force=call.force, parent_attempt=attempt)
            reopening.attend_to_all(decider)
            return
        decider.record(e.ParentCalled(attempt))
    stop = run.stop
    news = stop is None or (stop.gentle and not call.gentle) or stop.status == "succeeded"
    if run.finished:
        ending.answer_parent(decider, attempt)
    elif call.cancel and news and not run.in_phase:
        decider.record(
            e.CancelRequested(call.rollback, call.gentle, reopening.ENGINE, "its parent has stopped")
        )


def _may_continue(decider: Decider, force: bool) -> bool:
    run = decider.run
    if run.stop is None or run.settling:
        return False
    roots, fallout = resume_roots(run, None)
    if unsound(run, roots, fallout):
        return False
    return force or not (
        guards.repeats(run, roots, fallout, decider.moment.overruled) or relatives.repeat_on_resume(decider)
    )
