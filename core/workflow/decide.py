"""The door to a workflow's rules."""

from .. import commands as c
from .. import events as e
from ..decision import Decision, Moment, Notice, Recover, Wake
from . import deploying, firing, line, remembering, scheduler, topics
from .decider import Decider
from .state import Workflow

_EVENTS_PER_SUMMARY = 500
_MAX_SUMMARIZED_RUNS = 1000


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
        case c.Deploy():
            deploying.deploy(decider, request)
        case c.SetActive():
            deploying.set_active(decider, request)
        case c.CheckSecret():
            deploying.check_secret(request.secret, moment)
        case c.TakeRecords() | c.ReportTopic():
            topics.decide(decider, request)
        case Wake() | Recover():
            scheduler.tick(decider)
    due = workflow.seq - workflow.summarized_seq >= _EVENTS_PER_SUMMARY
    if decision.events and due and len(workflow.seats) <= _MAX_SUMMARIZED_RUNS:
        standing = workflow.active, workflow.consecutive_errors, workflow.last_succeeded_at
        cursors, seats = dict(workflow.cursors), tuple(workflow.seats)
        kept = dict(workflow.remembered), workflow.reading
        decider.record(e.WorkflowSummarized(*standing, cursors, seats, workflow.changed_seq, *kept))
