"""The line of runs that must not overlap. Each waits its turn, in the order in which they came."""

from dataclasses import replace

from .. import commands as c
from .. import events as e
from .decider import Decider
from .state import Workflow


def enlist(decider: Decider, request: c.Enlist) -> None:
    workflow = decider.workflow
    if request.run in workflow.waiting:
        return
    turn = e.Seat(request.run, request.trigger, request.gate, "waiting")
    if request.gate == "watched" or request.run in workflow.admitted or not _blocked(workflow, turn):
        _admit(decider, turn)
    else:
        decider.record(e.SeatTaken(turn))


def _blocked(workflow: Workflow, turn: e.Seat) -> bool:
    """Whether any run that is ahead of this one keeps it waiting."""
    for part in (workflow.admitted, workflow.waiting):
        for other in part.values():
            if other.run == turn.run:
                break
            if turn.gate == "workflow" or (other.trigger == turn.trigger and other.state != "holding"):
                return True
    return False


def _admit(decider: Decider, turn: e.Seat) -> None:
    workflow = decider.workflow
    decider.record(e.SeatTaken(replace(turn, state="admitted")))
    if turn.gate != "watched":
        admit = c.Admit(workflow=workflow.name, run=turn.run, last_succeeded_at=workflow.last_succeeded_at)
        decider.tell(admit)


def admit_next(decider: Decider) -> None:
    workflow = decider.workflow
    firsts: dict[str | None, e.Seat] = {}
    for turn in workflow.waiting.values():
        firsts.setdefault(turn.trigger, turn)
        if turn.gate == "workflow":
            break
    for turn in firsts.values():
        if not _blocked(workflow, turn):
            _admit(decider, turn)
