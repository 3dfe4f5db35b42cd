"""The door to a workflow's rules."""

from .. import commands as c
from .. import events as e
from ..decision import Decision, Moment, Notice, Recover, Wake
from . import deploying, firing, line, remembering, scheduler, topics
from .decider import Decider
from .state import Workflow

_EVENTS_PER_SUMMARY = 500
_SEATS_PER_STRETCH = 250
"""For so many runs in line, a summary is as many events later again, so that it costs no more than they."""
_SEAT_BYTES = 200
_MAX_LINE_BYTES = 8 * 1024 * 1024


def decide_workflow(
    workflow: Workflow, request: c.Command | Notice, moment: Moment, decision: Decision
) -> None:
    decider = Decider(workflow, moment, decision)
    match request:
        case c.Fire():
            firing.answer(decider, request)
        case c.ReportRun():
            deploying.count_run(decider, request)
        case c.Enlist():
            line.enlist(decider, request)
        case c.StandAside():
            line.stand_aside(decider, request)
        case c.SetState():
            remembering.set_by_hand(decider, request)
        case c.EraseState():
            remembering.erase(decider, request)
        case c.Deploy():
            deploying.deploy(decider, request)
        case c.Undeploy():
            deploying.undeploy(decider, request)
        case c.SetActive():
            deploying.set_active(decider, request)
        case c.CheckSecret():
            deploying.check_secret(request.secret, moment)
        case c.TakeRecords() | c.ReportTopic():
            topics.decide(decider, request)
        case Wake() | Recover():
            scheduler.tick(decider)
    if decision.events and _is_summary_due(workflow, len(decision.events)):
        standing = workflow.active, workflow.consecutive_errors, workflow.last_succeeded_at
        cursors, seats = dict(workflow.cursors), tuple(workflow.seats)
        kept = dict(workflow.remembered), workflow.reading, workflow.undeployed
        deployment = workflow.deployed_seq, workflow.text_digest
        decider.record(
            e.WorkflowSummarized(*standing, cursors, seats, workflow.changed_seq, *kept, *deployment)
        )


def _is_summary_due(workflow: Workflow, new_events: int) -> bool:
    """A line that is too long for one event is looked at again after the next stretch."""
    stretch = _EVENTS_PER_SUMMARY * (1 + len(workflow.seats) // _SEATS_PER_STRETCH)
    since = workflow.seq - workflow.summarized_seq
    if since < stretch or since % stretch >= new_events:
        return False
    return sum(_SEAT_BYTES + 4 * len(seat.order_key or "") for seat in workflow.seats) <= _MAX_LINE_BYTES
