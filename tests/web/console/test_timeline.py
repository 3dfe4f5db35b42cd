from mulligan.core.clock import SECOND, rfc3339
from mulligan.operations.runs.steps import CHANGES_OF_A_STEP
from mulligan.projections.step_mapping import STATE_AFTER
from mulligan.web.console.timeline import Timeline


def change(seq, seconds, kind, particulars=()):
    found = {"seq": seq, "type": kind, "at": rfc3339(seconds * SECOND), "attempt": 1, "excuse": None}
    return found | {"state": STATE_AFTER[kind]} | dict(particulars)


def timeline_of(*events, through=None):
    changes = [change(seq, *event) for seq, event in enumerate(events, 1)]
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


def test_a_hold_lasts_through_an_excused_probe_and_ends_with_one_that_is_answered():
    excused = (3, "AttemptFailed"), (3, "RetryScheduled", {"state": "held", "excuse": "outage"})
    answered = (7, "AttemptStarted"), (9, "StepReleased"), (9, "AttemptSucceeded")
    [lane] = timeline_of((0, "StepHeld"), (2, "AttemptStarted"), *excused, *answered).lanes
    assert [bar.title for bar in lane.bars] == [
        "Held: 2 s",
        "Attempt 1 failed, a probe, not counted: 1 s",
        "Held: 4 s",
        "Attempt 1 succeeded, a probe: 2 s",
    ]


def test_an_attempt_after_the_release_is_no_probe():
    [lane] = timeline_of((0, "StepHeld"), (4, "StepReleased"), (4, "AttemptStarted")).lanes
    assert [bar.title for bar in lane.bars] == ["Held: 4 s", "Attempt 1 running: 6 s"]


def test_each_question_is_drawn_with_its_answer():
    failed = (0, "QuestionAsked"), (1, "QuestionFailed"), (1, "QuestionScheduled")
    no = (3, "QuestionAsked"), (4, "QuestionAnswered", {"state": "failed"})
    [lane] = timeline_of(*failed, *no, (5, "QuestionAsked"), (6, "QuestionAnswered")).lanes
    assert [bar.kind for bar in lane.bars] == ["unanswered", "wait", "not-found", "found"]


def test_attempts_that_took_no_time_are_drawn_on_both_sides_of_a_resume():
    now = 1_800_000_000
    parked = (now, "AttemptStarted"), (now, "AttemptFailed"), (now, "StepParked")
    timeline = timeline_of(*parked, (now + 5, "AttemptStarted"), (now + 5, "AttemptSucceeded"))
    assert [bar.left for bar in timeline.bars] == [0, 99]
