"""A workflow's own stream: what is deployed, how far its schedules have got, its line and its state."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .. import events as e
from ..clock import Instant
from ..data_keys import DataKey
from ..errors import RefusedError
from ..plan import Plan
from . import bookmarks
from .schedule import Schedule, schedules_of
from .seats import Seats
from .texts import text_digest

_CHANGES = e.WorkflowDeployed, e.WorkflowUndeployed, e.WorkflowActivated, e.WorkflowDeactivated


@dataclass(slots=True)
class Workflow:
    name: str
    seq: int = 0
    summarized_seq: int = 0
    changed_seq: int = 0  # when it was last deployed, undeployed, activated or deactivated
    deployed_seq: int = 0  # when it was last deployed or undeployed
    plan: Plan | None = None  # the last one deployed, which open work still takes once it is undeployed
    text_digest: str | None = None  # of the text that it was deployed with, unless that is the revision's
    undeployed: bool = False
    active: bool = False
    consecutive_errors: int = 0
    last_succeeded_at: Instant | None = None
    reading: e.Reading = field(default_factory=e.Reading)
    # A removed trigger keeps its cursor, so no firing comes twice if it returns and the clock is set back.
    cursors: dict[str, Instant] = field(default_factory=dict)
    seats: Seats = field(default_factory=Seats)
    remembered: dict[str, e.StateEntry] = field(default_factory=dict)
    data_key: DataKey | None = None  # of what it remembers

    @property
    def deployed(self) -> Plan | None:
        """The plan that has the triggers, and takes new work."""
        return None if self.undeployed else self.plan

    @property
    def owing(self) -> bool:
        return bool(schedules_of(self.deployed) or self.reading.since)


def require_deployed(workflow: Workflow) -> Plan:
    if workflow.deployed is None:
        raise RefusedError(why_not_deployed(workflow), "not-found")
    return workflow.deployed


def why_not_deployed(workflow: Workflow) -> str:
    name = workflow.name
    return (
        f"workflow '{name}' has been undeployed"
        if workflow.undeployed
        else f"no workflow '{name}' is deployed"
    )


def ticks_alike(schedule: Schedule, plan: Plan | None) -> bool:
    """Whether the plan has the same trigger, firing at the same times."""
    times = schedule.id, schedule.cron, schedule.every_seconds, schedule.timezone
    return any((s.id, s.cron, s.every_seconds, s.timezone) == times for s in schedules_of(plan))


def apply(workflow: Workflow, event: e.Event, plans: Mapping[str, Plan]) -> None:
    workflow.seq = event.seq
    if isinstance(event.body, _CHANGES):
        workflow.changed_seq = event.seq
    match body := event.body:
        case e.RunCounted():
            workflow.consecutive_errors = body.consecutive_errors
            workflow.last_succeeded_at = body.last_succeeded_at
            if body.holds and (seat := workflow.seats.begun.get(body.counted_run)):
                workflow.seats.hold(replace(seat, state="holding"))
            else:
                workflow.seats.remove(body.counted_run)
        case e.StateWritten():
            for name, value in {**body.values, **dict.fromkeys(body.unset)}.items():
                workflow.remembered[name] = e.StateEntry(value, body.as_of, event.seq)
            _note_key(workflow, event)
        case e.StateErased():
            workflow.data_key = None
        case e.TopicRead() | e.TopicTroubled():
            workflow.reading = bookmarks.applied(workflow.reading, body, event.at)
        case e.LogSetBack():
            workflow.reading = replace(workflow.reading, set_back_at=event.at)
        case e.ScheduleAdvanced():
            workflow.cursors[body.trigger] = body.through
        case e.SeatTaken():
            workflow.seats.put(body.seat)
        case e.WorkflowDeployed():
            plan = plans[event.revision or ""]
            for schedule in schedules_of(plan):
                if not ticks_alike(schedule, workflow.deployed):
                    workflow.cursors[schedule.id] = max(workflow.cursors.get(schedule.id, 0), event.at)
            workflow.reading = bookmarks.redeployed(workflow.reading, workflow.deployed, plan, event.at)
            workflow.plan, workflow.active, workflow.undeployed = plan, body.active, False
            workflow.deployed_seq = event.seq
            workflow.text_digest = body.source and text_digest(body.source)
        case e.WorkflowUndeployed():
            workflow.undeployed, workflow.active, workflow.consecutive_errors = True, False, 0
            workflow.reading, workflow.deployed_seq = bookmarks.undeployed(workflow.reading), event.seq
        case e.WorkflowActivated():
            workflow.active, workflow.consecutive_errors = True, 0
        case e.WorkflowDeactivated():
            workflow.active = False
        case e.WorkflowSummarized():
            workflow.summarized_seq, workflow.reading = event.seq, body.reading
            workflow.changed_seq = max(workflow.changed_seq, body.changed_seq)
            workflow.deployed_seq = max(workflow.deployed_seq, body.deployed_seq)
            workflow.text_digest = body.text_digest
            workflow.plan = plans[event.revision] if event.revision else None
            workflow.active, workflow.consecutive_errors = body.active, body.consecutive_errors
            workflow.last_succeeded_at, workflow.cursors = body.last_succeeded_at, dict(body.cursors)
            workflow.remembered, workflow.undeployed = dict(body.state), body.undeployed
            for seat in body.seats:
                workflow.seats.put(seat)
            _note_key(workflow, event)


def _note_key(workflow: Workflow, event: e.Event) -> None:
    """State whose key is gone is unset, so that no run is given a stand-in."""
    workflow.data_key = event.data_key
    if event.blank:
        workflow.remembered = {name: replace(each, value=None) for name, each in workflow.remembered.items()}
