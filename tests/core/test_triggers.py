import random
from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.attempts import Emit
from mulligan.core.clock import SECOND, to_datetime, to_instant
from mulligan.core.ids import missed_stream
from mulligan.core.machine import fold
from mulligan.core.values import NULL, literal
from mulligan.nodes.interface import NodeError
from mulligan.runtime.failures import as_outcome
from mulligan.runtime.secrets.scrubber import Scrubber
from tests.support.story import START, Story, definition

INSTANT = {"a": {"nodeSlug": "set", "config": {"value": 1}}}
HOOK = [{"id": "hook", "type": "webhook", "secret": "HOOK"}]


def scheduled(nodes=None, settings=None, **trigger):
    timing = {} if "cron" in trigger else {"everySeconds": 60}
    triggers = [{"id": "tick", "type": "schedule", **timing, **trigger}]
    return definition(nodes or {"a": None}, triggers=triggers, settings=settings or {})


def minutes(instants):
    return [(instant - START) // (60 * SECOND) for instant in instants]


def started(story):
    return minutes(body.scheduled_at for body in story.bodies(e.RunStarted))


def missed(story):
    return [(*minutes([body.scheduled_at]), body.count, body.reason) for body in story.bodies(e.RunMissed)]


def finish(story, kind=None, status=None):
    [(run, step)] = story.executing
    error = kind and NodeError(kind, "BOOM", "it broke", status=status, effect="none", final=True)
    story.end(run, step, as_outcome(error, Scrubber()) if error else Emit(NULL))
    return story.states[run]


def fire(story, run, **fields):
    return story.order(c.Fire, run=run, **{"trigger": "hook", **fields})


def test_a_firing_that_would_overlap_is_missed_by_default():
    story = Story()
    story.deploy(scheduled())
    story.wait(150)
    finish(story)
    story.wait(30)
    assert (started(story), missed(story)) == ([1, 3], [(2, 1, "overlap")])


def test_queued_firings_run_one_after_another_in_order():
    story = Story()
    story.deploy(scheduled(overlap="queue"))
    story.wait(180)
    story.crash()
    story.wait(2)
    assert minutes(finish(story).start.scheduled_at for _ in range(3)) == [1, 2, 3]


def test_firings_may_overlap_if_allowed():
    story = Story()
    story.deploy(scheduled(overlap="allow"))
    story.wait(180)
    assert len(story.executing) == 3


@pytest.mark.parametrize(("catch_up", "runs"), [("none", []), ("latest", [3]), ("all", [1, 2, 3])])
def test_downtime_is_caught_up_as_asked_and_the_rest_is_missed(catch_up, runs):
    story = Story()
    story.deploy(scheduled(INSTANT, catchUp=catch_up))
    story.crash(down_seconds=200)
    assert started(story) == runs
    assert missed(story) == [(minute, 1, "downtime") for minute in (1, 2, 3) if minute not in runs]
    assert len(story.bodies(e.RunFinished)) == len(runs)


def test_a_firing_that_is_at_most_five_seconds_late_still_starts():
    story = Story()
    story.deploy(scheduled())
    story.crash(down_seconds=65)
    assert (started(story), missed(story)) == ([1], [])


def test_a_long_gap_is_one_range_whose_firings_start_one_by_one():
    story = Story()
    story.deploy(scheduled(INSTANT, cron="* * * * *"))
    story.crash(down_seconds=365 * 86_400 + 30)
    [gap] = story.bodies(e.RunMissed)
    assert gap.count == 525_600
    assert not story.order(c.StartMissed, missed=gap.missed, seen_count=525_600)
    assert story.order(c.StartMissed, missed=gap.missed, seen_count=525_600).code == "stale"
    assert not story.order(c.StartMissed, missed=gap.missed, seen_count=525_599)
    assert started(story) == [1, 2]
    assert not story.order(c.DiscardMissed, missed=gap.missed)
    assert story.order(c.StartMissed, missed=gap.missed, seen_count=0).code == "closed"


def test_a_process_that_is_not_serving_starts_no_firing_but_loses_none_to_a_redeploy():
    story = Story(serving=False)
    story.deploy(scheduled(catchUp="all"))
    story.wait(130)
    story.deploy(scheduled(cron="0 0 * * *"))
    assert (started(story), missed(story)) == ([], [(1, 1, "downtime"), (2, 1, "downtime")])


def test_setting_the_clock_back_repeats_no_firing():
    story = Story()
    story.deploy(scheduled(INSTANT))
    story.wait(120)
    story.crash(down_seconds=-100)
    story.deploy(scheduled(INSTANT, cron="* * * * *"))
    story.wait(170)
    assert (started(story), missed(story)) == ([1, 2, 3], [])


CLOCK_CHANGES = [
    ("Europe/Berlin", datetime(2027, 3, 28, tzinfo=UTC)),
    ("Europe/Berlin", datetime(2027, 10, 31, tzinfo=UTC)),
    ("America/New_York", datetime(2027, 3, 14, tzinfo=UTC)),
    ("America/New_York", datetime(2027, 11, 7, tzinfo=UTC)),
]


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
@pytest.mark.parametrize("cron", ["30 1 * * *", "30 2 * * *", "*/20 * * * *"])
def test_every_tick_is_started_or_missed_once_across_kills_redeploys_and_a_clock_change(zone, day, cron):
    chance = random.Random(f"{zone} {day} {cron}")
    first = to_instant(day) - 12 * 3600 * SECOND
    end = first + 72 * 3600 * SECOND
    story = Story(now=first)
    while story.now < end:
        story.deploy(
            scheduled({"a": {"nodeSlug": "set", "config": {"value": story.now}}}, cron=cron, timezone=zone)
        )
        story.wait(min(chance.uniform(0, 9000), (end - story.now) / SECOND))
        story.crash(down_seconds=min(chance.uniform(0, 5000), (end - story.now) / SECOND))
    ticks = sorted(body.scheduled_at for body in story.bodies(e.RunStarted | e.RunMissed))
    if cron.startswith("*"):
        assert ticks == list(range(first + 1200 * SECOND, end + 1, 1200 * SECOND))
    else:
        days = Counter(to_datetime(tick).astimezone(ZoneInfo(zone)).date() for tick in ticks)
        assert list(days.values()) == [1, 1, 1]


def test_three_errors_in_a_row_deactivate_and_later_firings_are_kept_with_their_payload():
    story = Story()
    story.deploy(definition({"a": None}, triggers=HOOK))
    endings = [
        ("auth",),
        (),
        ("auth",),
        ("data",),
        ("server", 503),
        ("connection",),
        ("config",),
        ("server", 500),
    ]
    for number, ending in enumerate(endings):
        assert not story.bodies(e.WorkflowDeactivated)
        fire(story, f"run-{number}")
        finish(story, *ending)
    assert story.bodies(e.WorkflowDeactivated)[0].last_run == "run-7"
    fire(story, "late", payload=literal("order"))
    fire(story, "late", payload=literal("repeat"))
    [kept] = story.bodies(e.RunMissed)
    assert (kept.reason, "late" in story.states) == ("inactive", False)
    story.order(c.StartMissed, missed=kept.missed, seen_count=1)
    assert story.states["late"].start.payload == literal("order")
    assert story.states[missed_stream(kept.missed)].remaining == 0


@pytest.mark.parametrize(("kind", "errors"), [("connection", 0), ("auth", 1)])
def test_a_stop_on_an_error_route_counts_as_its_cause(kind, errors):
    story = Story()
    nodes = {"a": {"onError": "route"}, "stop": {"nodeSlug": "stop-and-error", "config": {"message": "no"}}}
    story.deploy(definition(nodes, "a.error > stop", triggers=HOOK))
    fire(story, "run")
    assert finish(story, kind).status == "failed"
    assert story.states["workflow:flow"].consecutive_errors == errors


def test_a_sequential_workflow_holds_later_runs_while_a_record_is_open():
    story = Story()
    story.deploy(definition({"a": {"onError": "break"}}, triggers=HOOK, settings={"sequential": True}))
    for run in ("first", "second", "third"):
        fire(story, run)
    assert finish(story, "data").id == "first"
    story.crash()
    assert not story.executing
    story.order(c.CancelRun, run="second")
    story.wait(10)
    story.order(c.ResumeRun, run="first", seen_pass=1)
    assert finish(story).id == "first"
    story.order(c.ResumeRun, run="second", seen_pass=1)
    assert story.states["second"].status == "queued"
    third = finish(story)
    assert (third.id, third.last_succeeded_at, third.started_at) == ("third", START, START + 10 * SECOND)
    assert finish(story).id == "second"


def test_a_run_with_a_handled_error_does_not_move_last_succeeded_at():
    story = Story()
    story.deploy(definition({"a": {"onError": "ignore"}}, triggers=HOOK))
    seen = []
    for number, kind in enumerate([None, "data", None]):
        fire(story, f"run-{number}")
        seen.append(finish(story, kind).last_succeeded_at)
        story.wait(10)
    assert seen == [None, START, START]


def test_a_workflow_can_be_recovered_from_its_last_summary():
    story = Story()
    story.deploy(scheduled(INSTANT))
    story.wait(200 * 60)
    events = story.histories["workflow:flow"]
    [summary] = [event for event in events if isinstance(event.body, e.WorkflowSummarized)]
    state = None
    for event in events[summary.seq - 1 :]:
        state = fold(state, event, story.plans)
    assert state == story.states["workflow:flow"]
