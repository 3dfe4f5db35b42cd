"""The rules of a workflow: every firing is started or missed, once, and runs take turns where they must."""

from dataclasses import dataclass, replace

from . import commands as c
from . import events as e
from .clock import SECOND, Instant
from .decision import Decision, Moment, Recover, Send, Signal, Tell, Timer, Wake
from .errors import RefusedError
from .failure import Failure
from .ids import firing_id, missed_id, workflow_stream
from .plan import Plan, Schedule
from .provenance import provenance_of
from .schedule import count_firings, last_firings, next_firing
from .seen import require_unchanged
from .workflow import Workflow, apply, ticks_alike

GRACE_SECONDS = 5
"""A firing that was due while no engine ran still starts if it is no later than this."""
STALL_SECONDS = 60
"""An engine that comes to a firing this late, as after its machine slept, counts as having been down."""
MAX_SINGLE_MISSED = 100
MAX_CATCH_UP = 1000
MAX_CALL_DEPTH = 32

_EVENTS_PER_SUMMARY = 500
_MAX_SUMMARIZED_SEATS = 1000


@dataclass(slots=True)
class _Decider:
    workflow: Workflow
    moment: Moment
    decision: Decision

    def record(self, body: e.Body, plan: Plan | None = None) -> None:
        workflow = self.workflow
        plan = plan or workflow.plan
        stream, revision = workflow_stream(workflow.name), plan.revision if plan else None
        event = e.Event(stream, workflow.seq + 1, self.moment.now, workflow.name, revision, 0, body)
        apply(workflow, event, self.moment.plans)
        self.decision.events.append(event)

    def tell(self, command: c.Command) -> None:
        self.decision.effects.append(Tell(command))

    @property
    def plan(self) -> Plan:
        if self.workflow.plan is None:
            raise RefusedError(f"no workflow '{self.workflow.name}' is deployed", "not-found")
        return self.workflow.plan


def decide_workflow(
    workflow: Workflow, request: c.Command | Signal, moment: Moment, decision: Decision
) -> None:
    decider = _Decider(workflow, moment, decision)
    match request:
        case c.Fire():
            _fire(decider, request)
        case c.ReportRun():
            _count(decider, request)
        case c.Enlist():
            _enlist(decider, request)
        case c.Deploy():
            _deploy(decider, request)
        case c.SetActive():
            _set_active(decider, request)
        case c.CheckSecret():
            _check_secret(request.secret, moment)
        case Wake() | Recover():
            _tick(decider)
    seats = len(workflow.seated) + len(workflow.waiting)
    due = workflow.seq - workflow.summarized_seq >= _EVENTS_PER_SUMMARY
    if decision.events and due and seats <= _MAX_SUMMARIZED_SEATS:
        standing = workflow.active, workflow.consecutive_errors, workflow.last_succeeded_at
        line = (*workflow.seated.values(), *workflow.waiting.values())
        decider.record(e.WorkflowSummarized(*standing, dict(workflow.cursors), line, workflow.changed_seq))


def _require_as_seen(workflow: Workflow, order: c.Order) -> None:
    news = f"workflow '{workflow.name}' has been deployed, activated or deactivated"
    require_unchanged(order, workflow.changed_seq, news)


def _deploy(decider: _Decider, order: c.Deploy) -> None:
    workflow, plan = decider.workflow, decider.moment.plans[order.revision]
    if plan.workflow != workflow.name:
        raise RefusedError(
            f"revision {plan.revision} is of workflow '{plan.workflow}', not '{workflow.name}'"
        )
    if workflow.plan is not None and workflow.plan.revision == plan.revision:
        return
    _require_as_seen(workflow, order)
    _tick(decider)
    for schedule in workflow.plan.schedules if workflow.plan else ():
        if not ticks_alike(schedule, plan):
            # With no engine serving, what was due under the old times is missed now or never.
            _backlog(decider, replace(schedule, catch_up="none"), decider.moment.now)
    decider.record(
        e.WorkflowDeployed(workflow.plan is None or workflow.active, order.actor, order.reason), plan
    )
    _tick(decider)


def _set_active(decider: _Decider, order: c.SetActive) -> None:
    workflow, plan = decider.workflow, decider.plan
    if workflow.active == order.active:
        return
    _require_as_seen(workflow, order)
    _tick(decider)
    if order.active:
        for schedule in plan.schedules:
            _backlog(decider, schedule, decider.moment.now)
        decider.record(e.WorkflowActivated(order.actor, order.reason))
    else:
        decider.record(e.WorkflowDeactivated(None, order.actor or "operator", order.reason))


def _check_secret(secret: str, moment: Moment) -> None:
    if moment.webhook_secrets is None:
        raise RefusedError(f"this engine takes no webhooks, so it cannot say if {secret} is set", "not-known")
    if secret not in moment.webhook_secrets:
        raise RefusedError(f"the secret {secret} is not set where webhooks are taken", "missing-secret")


# Firings


def _fire(decider: _Decider, fire: c.Fire) -> None:
    if fire.parent is not None and (refusal := _reason_not_to_call(decider.workflow, fire.parent)):
        answer = c.ChildEnded.declining(fire.parent, Failure("config", *refusal, "none"))
        decider.decision.effects.append(Send(answer))
        return
    plan = decider.plan
    _require_as_seen(decider.workflow, fire)
    if fire.trigger is not None and not fire.late and not decider.workflow.active:
        at = fire.scheduled_at or decider.moment.now
        _miss(decider, fire, (at, at, 1), "inactive")
        return
    exclusive = any(s.id == fire.trigger and s.overlap != "allow" for s in plan.schedules)
    _start(decider, fire, "trigger" if exclusive else "open")


def _reason_not_to_call(workflow: Workflow, parent: e.Parent) -> tuple[str, str] | None:
    if workflow.plan is None:
        return "NOT_DEPLOYED", f"no workflow '{workflow.name}' is deployed"
    if workflow.plan.sequential and workflow.name in parent.ancestors:
        return "SEQUENTIAL_ANCESTOR", f"'{workflow.name}' is sequential, and would wait for its own run"
    if len(parent.ancestors) >= MAX_CALL_DEPTH:
        return "CALL_DEPTH", f"child runs nest at most {MAX_CALL_DEPTH} deep"
    return None


def _start(decider: _Decider, fire: c.Fire, gate: e.Gate) -> None:
    start = c.StartRun(
        id=fire.id,
        workflow=fire.workflow,
        run=fire.run,
        revision=decider.plan.revision,
        payload=fire.payload,
        vars=fire.vars,
        scheduled_at=fire.scheduled_at,
        retry_of=fire.retry_of,
        undone_keys=fire.undone_keys,
        nodes_in_doubt=fire.nodes_in_doubt,
        deployed=True,
        trigger=fire.trigger,
        gate=gate,
        last_succeeded_at=decider.workflow.last_succeeded_at,
        parent=fire.parent,
        alerting=fire.alerting,
        provenance=fire.provenance,
        cancelled=fire.cancelled,
        actor=fire.actor,
        reason=fire.reason,
    )
    decider.tell(start)


def _miss(
    decider: _Decider, fire: c.Fire, span: tuple[Instant, Instant, int], reason: e.MissedReason
) -> None:
    run, trigger = fire.run, fire.trigger
    assert trigger is not None
    provenance = provenance_of(fire.provenance, decider.plan, trigger)
    missed = e.RunMissed(
        missed_id(run), run, trigger, *span, reason, fire.payload, fire.alerting, provenance, masks_noted=True
    )
    decider.tell(
        c.RecordMissed(workflow=decider.workflow.name, revision=decider.plan.revision, missed=missed)
    )


# Schedules


def _tick(decider: _Decider) -> None:
    workflow, now, since = decider.workflow, decider.moment.now, decider.moment.serving_since
    if workflow.plan is None or since is None:
        return
    down_through = max(min(now - GRACE_SECONDS * SECOND - 1, since), now - STALL_SECONDS * SECOND)
    upcoming = []
    for schedule in workflow.plan.schedules:
        started = _backlog(decider, schedule, down_through)
        while (due := next_firing(schedule, workflow.cursors[schedule.id])) is not None and due <= now:
            if not workflow.active:
                _miss_firings(decider, schedule, (due, due, 1), "inactive")
            elif schedule.overlap == "skip" and (started or _is_running(workflow, schedule)):
                _miss_firings(decider, schedule, (due, due, 1), "overlap")
            else:
                started = True
                _start_firing(decider, schedule, due, "watched" if schedule.overlap == "skip" else "trigger")
            decider.record(e.ScheduleAdvanced(schedule.id, due))
        if due is not None:
            upcoming.append(due)
    if upcoming:
        decider.decision.effects.append(Timer(min(upcoming), Wake()))


def _is_running(workflow: Workflow, schedule: Schedule) -> bool:
    seats = (seat for line in (workflow.seated, workflow.waiting) for seat in line.values())
    return any(seat.trigger == schedule.id and seat.state != "holding" for seat in seats)


def _backlog(decider: _Decider, schedule: Schedule, through: Instant) -> bool:
    """Deal with the firings that no engine was there for, and say whether any was caught up."""
    workflow = decider.workflow
    cursor = workflow.cursors[schedule.id]
    first = next_firing(schedule, cursor)
    if first is None or first > through:
        return False
    wanted = {"none": 0, "latest": 1, "all": MAX_CATCH_UP}[schedule.catch_up] if workflow.active else 0
    count = count_firings(schedule, cursor, through)
    latest = last_firings(schedule, cursor, through, wanted + MAX_SINGLE_MISSED)
    split = max(0, len(latest) - wanted)
    missed, caught_up = latest[:split], latest[split:]
    reason: e.MissedReason = "downtime" if workflow.active else "inactive"
    if count > len(latest):
        _miss_firings(decider, schedule, (first, missed[-1], count - len(caught_up)), reason)
    else:
        for at in missed:
            _miss_firings(decider, schedule, (at, at, 1), reason)
    for at in caught_up:
        _start_firing(decider, schedule, at, "trigger")
    decider.record(e.ScheduleAdvanced(schedule.id, latest[-1]))
    return bool(caught_up)


def _start_firing(decider: _Decider, schedule: Schedule, at: Instant, gate: e.Gate) -> None:
    _start(decider, _firing(decider, schedule, at), "open" if schedule.overlap == "allow" else gate)


def _miss_firings(
    decider: _Decider, schedule: Schedule, span: tuple[Instant, Instant, int], reason: e.MissedReason
) -> None:
    _miss(decider, _firing(decider, schedule, span[0]), span, reason)


def _firing(decider: _Decider, schedule: Schedule, at: Instant) -> c.Fire:
    name = decider.workflow.name
    run = firing_id(name, schedule.id, at)
    return c.Fire(id=run, workflow=name, run=run, trigger=schedule.id, scheduled_at=at)


# Seats, and the count of errors


def _enlist(decider: _Decider, request: c.Enlist) -> None:
    workflow = decider.workflow
    if request.run in workflow.waiting:
        return
    seat = e.Seat(request.run, request.trigger, request.gate, "waiting")
    if request.gate == "watched" or request.run in workflow.seated or not _blocked(workflow, seat):
        _admit(decider, seat)
    else:
        decider.record(e.SeatTaken(seat))


def _blocked(workflow: Workflow, seat: e.Seat) -> bool:
    """Whether any run that is ahead of this one keeps it waiting."""
    for line in (workflow.seated, workflow.waiting):
        for other in line.values():
            if other.run == seat.run:
                break
            if seat.gate == "workflow" or (other.trigger == seat.trigger and other.state != "holding"):
                return True
    return False


def _admit(decider: _Decider, seat: e.Seat) -> None:
    workflow = decider.workflow
    decider.record(e.SeatTaken(replace(seat, state="admitted")))
    if seat.gate != "watched":
        decider.tell(
            c.Admit(workflow=workflow.name, run=seat.run, last_succeeded_at=workflow.last_succeeded_at)
        )


def _count(decider: _Decider, report: c.ReportRun) -> None:
    workflow = decider.workflow
    errors = {"success": 0, "error": workflow.consecutive_errors + 1}.get(
        report.verdict, workflow.consecutive_errors
    )
    last = workflow.last_succeeded_at
    if report.clean_start is not None:
        last = max(last or 0, report.clean_start)
    has_seat = report.run in workflow.seated or report.run in workflow.waiting
    if has_seat or (errors, last) != (workflow.consecutive_errors, workflow.last_succeeded_at):
        decider.record(e.RunCounted(report.run, report.holds, errors, last))
    limit = workflow.plan.max_consecutive_errors if workflow.plan else 0
    if report.verdict == "error" and workflow.active and 0 < limit <= errors:
        decider.record(
            e.WorkflowDeactivated(report.run, None, f"{errors} triggered runs in a row have failed")
        )
    if has_seat:
        _admit_next(decider)


def _admit_next(decider: _Decider) -> None:
    workflow = decider.workflow
    firsts: dict[str | None, e.Seat] = {}
    for seat in workflow.waiting.values():
        firsts.setdefault(seat.trigger, seat)
        if seat.gate == "workflow":
            break
    for seat in firsts.values():
        if not _blocked(workflow, seat):
            _admit(decider, seat)
