"""A workflow's own stream: what is deployed, how far its schedules have got, and its line of runs."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from .. import events as e
from ..clock import Instant
from ..plan import Plan
from .schedule import Schedule, schedules_of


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
    admitted: dict[str, e.Seat] = field(default_factory=dict)  # at work, or holding the line with records
    waiting: OrderedDict[str, e.Seat] = field(default_factory=OrderedDict)

    @property
    def owing(self) -> bool:
        return bool(schedules_of(self.plan))

    def line(self) -> Iterator[e.Seat]:
        return chain(self.admitted.values(), self.waiting.values())

    def line_up(self, turn: e.Seat) -> None:
        if turn.state == "waiting":
            self.waiting[turn.run] = turn
        else:
            self.waiting.pop(turn.run, None)
            self.admitted[turn.run] = turn


def ticks_alike(schedule: Schedule, plan: Plan | None) -> bool:
    """Whether the plan has the same trigger, firing at the same times."""
    times = schedule.id, schedule.cron, schedule.every_seconds, schedule.timezone
    return any((s.id, s.cron, s.every_seconds, s.timezone) == times for s in schedules_of(plan))


def apply(workflow: Workflow, event: e.Event, plans: Mapping[str, Plan]) -> None:
    workflow.seq = event.seq
    if isinstance(event.body, e.WorkflowDeployed | e.WorkflowActivated | e.WorkflowDeactivated):
        workflow.changed_seq = event.seq
    match body := event.body:
        case e.RunCounted():
            workflow.consecutive_errors = body.consecutive_errors
            workflow.last_succeeded_at = body.last_succeeded_at
            workflow.waiting.pop(body.counted_run, None)
            turn = workflow.admitted.pop(body.counted_run, None)
            if turn is not None and body.holds:
                workflow.line_up(replace(turn, state="holding"))
        case e.ScheduleAdvanced():
            workflow.cursors[body.trigger] = body.through
        case e.SeatTaken():
            workflow.line_up(body.seat)
        case e.WorkflowDeployed():
            plan = plans[event.revision or ""]
            for schedule in schedules_of(plan):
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
            for turn in body.seats:
                workflow.line_up(turn)
