"""Runs that share keys, state and a line meet random outcomes, crashes, operators and late messages."""

from collections import Counter

from tests.core.crowd import Crowd
from tests.support.properties import examples

REACHED = [
    *("on yes", "on timeout", "on new", "on seen", "held refused", "kept granted", "released refused"),
    *("StateWritten", "dropped", "RunKeyed", "RunRested", "RunRequeued", "RunRetried", "StepReopened"),
    *("UndoRequested", "MergeReleased", "ErrorRouted", "IncompleteDiscarded", "OutputSupplied"),
]


def test_the_invariants_hold_for_random_crowds_that_reach_every_rule():
    reached = Counter()
    for seed in range(examples(80)):
        crowd = Crowd(seed)
        assert next(crowd.faults(), None) is None, f"with the seed {seed}"
        reached.update(crowd.happenings())
    assert [name for name in REACHED if reached[name] < 5] == []
