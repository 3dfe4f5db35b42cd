from mulligan.core.clock import SECOND, rfc3339
from mulligan.operations.runs.steps import CHANGES_OF_A_STEP
from mulligan.projections.step_mapping import STATE_AFTER
from mulligan.web.console.timeline import Timeline


def timeline_of(*events, through=None):
    changes = [
        {
            "seq": seq,
            "type": kind,
            "at": rfc3339(seconds * SECOND),
            "attempt": 1,
            "state": STATE_AFTER[kind],
            "excuse": None,
        }
        for seq, (seconds, kind) in enumerate(events, 1)
    ]
    return Timeline([{"state": "succeeded", "finishedAt": None, "changes": changes}], 10 * SECOND, through)


def test_attempts_timeouts_and_backoffs_are_drawn_to_one_scale():
    events = (0, "AttemptStarted"), (2, "AttemptTimedOut"), (2, "RetryScheduled"), (5, "AttemptStarted")
    [lane] = timeline_of(*events).lanes
    bars = [(bar.kind, round(bar.left), round(bar.width)) for bar in lane.bars]
    assert bars == [("timed-out", 0, 20), ("backoff", 20, 30), ("running", 50, 50)]
    assert timeline_of(*events, through=3).lanes[0].state == "retrying"


def test_one_line_stands_for_the_attempts_that_were_not_fetched():
    polls = [(0, "AttemptStarted"), (0, "AttemptSucceeded"), (0, "WaitStarted")] * CHANGES_OF_A_STEP
    last = timeline_of(*polls[:CHANGES_OF_A_STEP]).lanes[0].bars[-1]
    assert last.title == "Further attempts: 10 s"


def test_the_night_before_a_resume_does_not_squeeze_the_attempts():
    parked = (0, "AttemptStarted"), (1, "AttemptFailed"), (1, "StepParked")
    timeline = timeline_of(*parked, (28_801, "AttemptStarted"), (28_802, "AttemptSucceeded"))
    assert [bar.width > 45 for bar in timeline.lanes[0].bars] == [True, True]
    assert [words for _, _, words in timeline.folds] == ["8 h"]
