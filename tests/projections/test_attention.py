"""The summaries of what needs a person."""

import json
from dataclasses import replace

from mulligan.core import events as e
from mulligan.projections.incomplete import IncompleteFilter
from mulligan.projections.runs import RunFilter
from tests.support.bench import BAD_ROW, DOWN, START, StepEvents, finished, resumed, started


async def test_each_run_is_counted_once_in_its_interval(bench):
    bench.add("clean", started(), finished())
    bench.add("handled", started(), finished(handled_errors=2))
    bench.add("failed", started(), finished("failed", error=DOWN, handled_errors=1))
    bench.add("other", started(), workflow="billing")
    await bench.project()

    volume = await bench.read.attention.volume(START, 4)
    assert {interval: +counts for interval, counts in volume.items()} == {
        0: {"succeeded": 1, "handled": 1},
        1: {"failed": 1, "running": 1},
    }
    assert +(await bench.read.attention.volume(START, 60, "billing"))[0] == {"running": 1}


FAILED = RunFilter(statuses=("failed",), not_retried=True, ended_since=START)


def refusal(words):
    return replace(BAD_ROW, node="push", details=json.dumps({"body": {"error": words}}))


async def groups(bench, only=FAILED):
    return [(each["newest"], each["runs"]) for each in await bench.read.attention.run_groups(only)]


async def test_a_failed_run_is_answered_by_its_retry(bench):
    bench.add("first", started(), finished("failed", error=DOWN))
    bench.add("second", started(retry_of="first"), finished("failed", error=DOWN))
    bench.add("third", started(), finished("failed", error=DOWN))
    await bench.project()

    assert await groups(bench) == [("third", 2)]


async def test_a_workflow_with_many_causes_does_not_hide_an_older_failure_of_another(bench):
    bench.add("nightly", started(), finished("failed", error=DOWN), workflow="billing")
    for run, error in (("first", DOWN), ("second", DOWN), ("third", BAD_ROW)):
        bench.add(run, started(), finished("failed", error=error))
    await bench.project()

    assert await groups(bench) == [("second", 2), ("nightly", 1), ("third", 1)]


async def test_every_failed_run_is_counted_in_the_group_that_its_cause_selects(bench):
    doubt = (e.Inconsistency(1, "push", (), "undo-failed"),)
    for number in range(330):
        error = refusal(f"unknown supplier {number}" if number % 3 else "no price")
        bench.add(
            f"r{number}", started(), finished("failed", error=error, inconsistent=doubt * (number == 1))
        )
    await bench.project()

    found = await bench.read.attention.run_groups(FAILED)
    assert [(each["answer"], each["runs"], each["inconsistent"], each["newest"]) for each in found] == [
        ("unknown supplier #", 220, 1, "r329"),
        ("no price", 110, 0, "r327"),
    ]
    listed = await bench.read.runs.page(replace(FAILED, cause=found[1]["cause"]), limit=1000)
    assert {run.id for run in listed["items"]} == {f"r{number}" for number in range(0, 330, 3)}


async def test_a_run_that_began_long_ago_counts_by_when_it_failed(bench):
    bench.add("slow", started())
    bench.add("old", started(), finished("failed", error=DOWN))
    lately = replace(FAILED, ended_since=bench.now + 1)
    bench.add("slow", finished("failed", error=DOWN))
    await bench.project()

    assert await groups(bench, lately) == [("slow", 1)]


async def test_a_handled_error_explains_a_run_and_a_failure_that_was_put_right_does_not(bench):
    stop, ignored = StepEvents(1, "stop"), StepEvents(2)
    bench.add("run", started(), stop.begin(), stop.fail(), e.StepFailed(*stop.where, DOWN, 0))
    bench.add("run", finished("failed", error=DOWN))
    handled = ignored.begin(), e.ErrorIgnored(*ignored.where, BAD_ROW, 1), finished(handled_errors=1)
    bench.add("run", resumed(), *handled, pass_=2)
    await bench.project()

    assert await bench.read.attention.troubles(["run"]) == {"run": BAD_ROW}
    [group] = await bench.read.attention.run_groups(RunFilter(handled_errors=True))
    assert (group["node"], group["message"], group["runs"]) == ("push", BAD_ROW.message, 1)


async def test_a_run_with_an_open_record_is_explained_by_that_before_a_handled_error(bench):
    ignored, parked = StepEvents(1), StepEvents(2)
    for run in ("handled", "parked"):
        bench.add(run, started(), ignored.begin(), ignored.fail(), e.ErrorIgnored(*ignored.where, DOWN, 1))
    bench.add("parked", *parked.parked("parked"))
    bench.add("clean", started(), finished())
    await bench.project()

    assert await bench.read.attention.troubles(["handled", "parked", "clean"]) == {
        "handled": DOWN,
        "parked": BAD_ROW,
    }


async def test_causes_can_leave_out_later_records(bench):
    bench.add("run", started(), *StepEvents(1).parked("run", error=DOWN, needs_force=True))
    before_the_rest = bench.now + 1
    bench.add("run", *StepEvents(2).parked("run"), *StepEvents(3).parked("run"))
    await bench.project()

    causes = await bench.read.incomplete.groups()
    assert [(each["count"], each["needingForce"], each["message"]) for each in causes] == [
        (2, 0, BAD_ROW.message),
        (1, 1, DOWN.message),
    ]
    assert await bench.read.incomplete.groups(IncompleteFilter(until=before_the_rest)) == causes[1:]
