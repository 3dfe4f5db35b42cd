"""Invariant 10: what must come true, some time after the faults have stopped."""

from mulligan.core import events as e
from mulligan.core.clock import SECOND
from mulligan.core.workflow.state import Workflow
from tests.simulation.checks.commands import answers, garbage_is_rejected
from tests.simulation.checks.turns import period_of

_ON_TIME = 3 * SECOND


def commands_are_answered(simulation):
    if simulation.operators.unanswered:
        yield "commands cannot be sent"
    yield from garbage_is_rejected(simulation)
    for order in simulation.operators.acknowledged:
        if not answers(simulation.replay, order):
            yield f"{type(order).__name__} {order.id} has no answer"


def schedules_are_on_time(simulation):
    now = simulation.cluster.hosts[0].clock()
    for state in simulation.replay.states.values():
        period = isinstance(state, Workflow) and state.plan and period_of(state.plan)
        if period and (state.cursors["timer"] // period + 1) * period < now - _ON_TIME:
            yield f"the schedule of {state.name} has stalled"


def projections_have_caught_up(simulation):
    checkpoints = dict(
        simulation.database.rows("SELECT log_partition, next_offset FROM partition_checkpoints")
    )
    for partition, topic in enumerate(simulation.broker.topics):
        if checkpoints.get(partition, 0) != topic.end:
            yield f"partition {partition} is projected up to {checkpoints.get(partition)} of {topic.end}"


def runs_have_ended_or_wait_for_a_person(simulation):
    """All timers are short, so a run may only wait behind an ordered run that has an open record.

    Whether that one has its key is for invariant 30 to judge.
    """
    replay = simulation.replay
    held = {
        run.workflow
        for run in replay.runs.values()
        if (run.gate == "workflow" or _has_had_a_key(replay, run)) and run.records and run.finished
    }
    moving = {run.id: run for run in replay.runs.values() if not run.finished or _is_scheduled(replay, run)}
    waiting = set()
    while excused := [run for run in moving.values() if _waits(run, held, waiting)]:
        for run in excused:
            del moving[run.id]
            waiting.add(run.id)
            if run.gate != "open" or _has_had_a_key(replay, run):
                held.add(run.workflow)
    for run in moving.values():
        steps = [f"{step} is {step.state}" for step in run.open.values()]
        yield f"run {run.id} of {run.workflow} is still {run.status}: {steps}"


def _has_had_a_key(replay, run):
    return any(replay.plans[entry.event.revision].is_ordered for entry in replay.streams[run.id])


def _is_scheduled(replay, run):
    parked = {entry.body.step: entry.body for entry in replay.of(e.StepParked, run.id)} if run.records else {}
    due = (step.due_at and parked[step.id].next_attempt_at for step in run.records.values())
    return run.status in ("succeeded", "warning") and any(due)


def _waits(run, held, waiting):
    if run.status == "queued":
        return run.workflow in held
    busy = [step for step in run.open.values() if step.awaits or step.held or step.due_at is not None]
    return bool(busy) and all(step.awaits == "child" and step.child.run in waiting for step in busy)
