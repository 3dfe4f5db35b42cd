"""Invariants 23 to 30, whose judges the core's random walks share. Here the far side says what had effect."""

from mulligan.core import events as e
from tests.core.judges import Log


def judged_by(judge):
    def check(simulation):
        replay = simulation.replay
        effects = {(each.run, each.step, each.attempt) for each in simulation.far_side.ledger if each.receipt}
        # A write that the far side has denied is for invariant 21 to judge.
        denials = (each for each in replay.of(e.QuestionAnswered) if not each.body.found)
        effects -= {(each.event.stream, each.body.step, each.body.attempt) for each in denials}
        return judge(Log([entry.event for entry in replay.entries], replay.plans, effects))

    return check
