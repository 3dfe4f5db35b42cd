import pytest

from mulligan.core import events as e
from mulligan.core.failure import Failure
from mulligan.projections.statistics import DAY
from tests.support.bench import DOWN, START, StepEvents, finished, started

SLOW = Failure("timeout", "TIMEOUT", "no answer", "unknown")


@pytest.fixture
async def story(bench):
    push, poll = StepEvents(1, bundle=(2, 0)), StepEvents(2, "poll")
    bench.add("a", started(), push.begin(), push.fail(seconds=1), push.retry(1, 2.0), push.begin(2))
    bench.add("a", e.AttemptTimedOut(*push.where, 2, 60.0, SLOW), push.retry(2, 4.5), push.begin(3))
    bench.add("a", push.succeed(3, seconds=2), poll.succeed(1), poll.succeed(2), finished(handled_errors=1))
    bench.now += DAY
    bench.add("b", started(), push.begin(), push.fail(seconds=3), finished("failed", error=DOWN))
    bench.add("c", started())
    await bench.project()
    return bench


async def test_a_retry_helped_only_if_the_next_attempt_succeeded(story):
    poll, push = await story.read.statistics.nodes()
    assert [*poll.values()] == ["orders", "poll", 2, 2, 0, 0, 0, 0, 0.0, 0, 0, 0.0, 0.5, 0.5]
    assert [*push.values()] == ["orders", "push", 4, 1, 2, 1, 0, 0, 0.75, 2, 1, 6.5, 2.0, 60.0]
    assert push["failureRate"] == 0.75


async def test_runs_are_summed_by_workflow(story):
    [orders] = await story.read.statistics.workflows()
    assert [*orders.values()] == ["orders", 3, 1, 0, 1, 0, 1, 0.5, 3.0, 11.0]
    assert orders["failureRate"] == 0.5


async def test_figures_keep_to_the_period_and_the_workflow(story):
    statistics, second_day = story.read.statistics, START + DAY
    assert [each["attempts"] for each in await statistics.nodes(since=second_day)] == [1]
    assert [each["retries"] for each in await statistics.nodes("orders", until=second_day)] == [0, 2]
    assert [each["runs"] for each in await statistics.workflows("orders", second_day, second_day + DAY)] == [
        2
    ]
    assert await statistics.nodes("stock") == await statistics.causes("stock") == []
    causes = [(each["code"], each["attempts"], each["runs"]) for each in await statistics.causes()]
    assert causes == [("HTTP_503", 2, 2), ("TIMEOUT", 1, 1)]
    counts = [
        (each["outcome"], each["attempts"]) for each in await statistics.attempt_counts("orders", second_day)
    ]
    assert counts == [("failed", 1)]
    assert sum(each["attempts"] for each in await statistics.attempt_counts()) == 6


async def test_the_views_give_runs_and_attempts_as_plain_columns(story):
    runs = await story.sql("SELECT run, duration_seconds, error_code, started_at FROM run_facts ORDER BY run")
    assert [row[:3] for row in runs] == [("a", 11.0, None), ("b", 3.0, "HTTP_503"), ("c", None, None)]
    assert str(runs[0][3]).replace("T", " ").startswith("2026-01-01 00:00:01")
    attempts = (
        "SELECT attempt, bundle, outcome, error_kind FROM attempt_facts WHERE run = 'a' AND node = 'push'"
    )
    assert sorted(await story.sql(attempts)) == [
        (1, "2.0", "failed", "server"),
        (2, "2.0", "timed-out", "timeout"),
        (3, "2.0", "succeeded", None),
    ]
