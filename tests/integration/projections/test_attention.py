"""The summaries of what needs a person."""

from mulligan.core import events as e
from mulligan.projections.incomplete import IncompleteFilter
from tests.integration.projections.bench import BAD_ROW, DOWN, START, StepEvents, finished, started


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


async def test_a_failed_run_is_answered_by_its_retry(bench):
    bench.add("first", started(), finished("failed", error=DOWN))
    bench.add("second", started(retry_of="first"), finished("failed", error=DOWN))
    bench.add("third", started(), finished("failed", error=DOWN))
    await bench.project()

    assert await bench.read.attention.unanswered_failures(START, 5) == (["third", "second"], 2)
    assert await bench.read.attention.unanswered_failures(START, 1) == (["third"], 2)


async def test_a_workflow_that_keeps_failing_does_not_hide_an_older_failure_of_another(bench):
    bench.add("nightly", started(), finished("failed", error=DOWN), workflow="billing")
    for run in ("first", "second", "third"):
        bench.add(run, started(), finished("failed", error=DOWN))
    await bench.project()

    assert await bench.read.attention.unanswered_failures(START, 2) == (["third", "nightly"], 4)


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
    assert [(each.records, each.needing_force, each.message) for each in causes] == [
        (2, 0, BAD_ROW.message),
        (1, 1, DOWN.message),
    ]
    assert await bench.read.incomplete.groups(IncompleteFilter(until=before_the_rest)) == causes[1:]
