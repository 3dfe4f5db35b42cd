"""Invariant 11: a crash or a failed commit costs no more than it must."""

from collections import Counter
from itertools import pairwise

from mulligan.consumers.engine import gate
from mulligan.core import events as e
from mulligan.core.limits import MAX_LOST_ATTEMPTS
from tests.simulation.checks.attempts import _by_attempt, _runs_once


def _losses(simulation):
    """Each as its attempt, its start and its ending. An error in deciding loses attempts in its own way."""
    starts = _by_attempt(simulation.replay, e.AttemptStarted)
    if not simulation.world.faults["deciding raises"]:
        for attempt, ending in _by_attempt(simulation.replay, e.AttemptLost).items():
            yield attempt, starts[attempt], ending


def _writer(simulation, entry):
    return simulation.broker.topics[entry.partition].writers[entry.offset]


def few_attempts_are_lost_unsent(simulation):
    visited = {(visit.run, visit.step, visit.attempt) for visit in simulation.far_side.ledger}
    unsent = Counter(
        _writer(simulation, start).lease
        for attempt, start, _ in _losses(simulation)
        if attempt not in visited and _runs_once(simulation.replay, start)
    )
    for lease, count in unsent.items():
        if count > gate.PLACES:
            yield f"lease {lease.epoch} of partition {lease.partition} lost {count} once-only attempts unsent"


def an_engine_loses_nothing_that_it_outlives(simulation):
    for (run, step, number), start, ending in _losses(simulation):
        if _writer(simulation, start).lease.tenure == _writer(simulation, ending).tenure:
            yield f"attempt {number} of step {step} of run {run} was lost by the engine that had made it"


def a_lost_attempt_uses_none_up(simulation):
    for run in simulation.replay.runs:
        for lost, then in pairwise(simulation.replay.streams[run]):
            declined = isinstance(lost.body, e.AttemptLost) and isinstance(then.body, e.RetryDeclined)
            if declined and then.body.why == "exhausted" and lost.body.attempt < MAX_LOST_ATTEMPTS:
                yield f"event {then.event.seq} of run {run} gives up on a step for a lost attempt"
