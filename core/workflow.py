"""A workflow's own stream: what is deployed, how far its schedules have got, and which runs hold a seat."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from . import events as e
from .clock import Instant
from .plan import Plan, Schedule


@dataclass(slots=True)
class Workflow:
    name: str
    seq: int = 0
    summarized_seq: int = 0
    changed_seq: int = 0  # when it was last deployed, activated or deactivated
    plan: Plan | None = None
    active: bool = False
    consecutive_errors: int = 0
    last_succeeded_at: Instant | None = None
    # A removed trigger keeps its cursor, so no firing comes twice if it returns and the clock is set back.
    cursors: dict[str, Instant] = field(default_factory=dict)
    seated: dict[str, e.Seat] = field(default_factory=dict)
    waiting: OrderedDict[str, e.Seat] = field(default_factory=OrderedDict)

    @property
    def owing(self) -> bool:
        return self.plan is not None and bool(self.plan.schedules)

    def seat(self, seat: e.Seat) -> None:
        if seat.state == "waiting":
            self.waiting[seat.run] = seat
        else:
            self.waiting.pop(seat.run, None)
            self.seated[seat.run] = seat


def ticks_alike(schedule: Schedule, plan: Plan | None) -> bool:
    """Whether the plan has the same trigger, firing at the same times."""
    times = schedule.id, schedule.cron, schedule.every_seconds, schedule.timezone
    return plan is not None and any(
        (s.id, s.cron, s.every_seconds, s.timezone) == times for s in plan.schedules
    )


def apply(workflow: Workflow, event: e.Event, plans: Mapping[str, Plan]) -> None:
    workflow.seq = event.seq
    if isinstance(event.body, e.WorkflowDeployed | e.WorkflowActivated | e.WorkflowDeactivated):
        workflow.changed_seq = event.seq
    match body := event.body:
        case e.RunCounted():
            workflow.consecutive_errors = body.consecutive_errors
            workflow.last_succeeded_at = body.last_succeeded_at
            workflow.waiting.pop(body.counted_run, None)
            seat = workflow.seated.pop(body.counted_run, None)
            if seat is not None and body.holds:
                workflow.seat(replace(seat, state="holding"))
        case e.ScheduleAdvanced():
            workflow.cursors[body.trigger] = body.through
        case e.SeatTaken():
            workflow.seat(body.seat)
        case e.WorkflowDeployed():
            plan = plans[event.revision or ""]
            for schedule in plan.schedules:
                if not ticks_alike(schedule, workflow.plan):
                    workflow.cursors[schedule.id] = max(workflow.cursors.get(schedule.id, 0), event.at)
            workflow.plan, workflow.active = plan, body.active
        case e.WorkflowActivated():
            workflow.active, workflow.consecutive_errors = True, 0
        case e.WorkflowDeactivated():
            workflow.active = False
        case e.WorkflowSummarized():
            workflow.summarized_seq = event.seq
            workflow.changed_seq = max(workflow.changed_seq, body.changed_seq)
            workflow.plan = plans[event.revision] if event.revision else None
            workflow.active, workflow.consecutive_errors = body.active, body.consecutive_errors
            workflow.last_succeeded_at, workflow.cursors = body.last_succeeded_at, dict(body.cursors)
            for seat in body.seats:
                workflow.seat(seat)
