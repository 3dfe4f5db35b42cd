"""Incomplete executions, missed runs and workflows."""

from dataclasses import replace

from mulligan.core import events as e
from mulligan.core.clock import SECOND, rfc3339
from mulligan.core.ids import missed_stream, record_id, workflow_stream
from mulligan.core.values import Inline
from mulligan.projections.incomplete import Closure, IncompleteFilter, RecordCount
from mulligan.projections.missed import Decision, MissedFilter
from tests.support.bench import BAD_ROW, DOWN, START, StepEvents, finished, missed, resumed, started


async def test_a_record_is_one_row_through_every_resume(bench):
    step, record = StepEvents(1, bundle=(4,)), record_id("r", 1)
    bench.add("r", started(), step.begin(), step.fail())
    for body, status, still_open in [
        (step.park("r", next_at=START), "scheduled", 1),
        (e.StepCancelled(*step.where, record), "unresolved", 1),
        (step.reopen(record), "running", 1),
        (step.begin(2), "running", 1),
        (e.StepFailed(*step.where, DOWN, 0), "unresolved", 1),
        (step.park("r", DOWN), "unresolved", 1),
        (e.IncompleteResolved(*step.where, record), "resolved", 0),
        (e.StepFailed(*step.where, DOWN, 0), "resolved", 0),
        (step.park("r"), "unresolved", 1),
        (e.IncompleteDiscarded(*step.where, record, None, 1, "ops", None), "discarded", 0),
    ]:
        bench.add("r", body)
        await bench.project()
        shown, run = await bench.read.incomplete.get(record), await bench.read.runs.get("r")
        assert (shown.status, run.incomplete) == (status, still_open), body
        assert shown.next_attempt_at == (START if status == "scheduled" else None)
    assert (shown.attempts, shown.bundle, shown.error, shown.item) == (2, (4,), BAD_ROW, Inline('"item"'))
    assert (shown.created_at, shown.closed_at, run.handled_errors) == (START + 4 * SECOND, bench.now, 1)
    assert await bench.read.incomplete.resolve(record[:6]) == record
    assert await bench.read.incomplete.statuses([record, "x"]) == {record: "discarded"}


async def test_a_record_has_no_next_attempt_while_its_run_is_stopped(bench):
    bench.add("r", started(), *StepEvents(1).parked("r", next_at=START))
    for body, next_at in [(finished("failed", error=DOWN), None), (resumed(), START)]:
        bench.add("r", body)
        await bench.project()
        assert (await bench.read.incomplete.get(record_id("r", 1))).next_attempt_at == next_at


async def test_a_record_that_its_timer_resolved_is_not_credited_to_an_operator(bench):
    step, record = StepEvents(1), record_id("r", 1)
    bench.add("r", started(), *step.parked("r", next_at=START))
    by_timer = replace(step.reopen(record), automatic=True)
    bench.add("r", resumed(), by_timer, e.IncompleteResolved(*step.where, record), pass_=2)
    await bench.project()
    shown = await bench.read.incomplete.get(record)
    assert shown.closure == Closure(actor="engine", reason="automatic completion", choice=None)
    assert await bench.read.incomplete.resumptions(shown) == []


async def test_a_superseded_record_names_who_resumed_the_step_before_it_and_the_new_item(bench):
    before, step, record = StepEvents(1, "pay", (0,)), StepEvents(2, bundle=(0,)), record_id("r", 2)
    bench.add("r", started(), before.begin(), before.succeed(), *step.parked("r"))
    closing = e.IncompleteDiscarded(*step.where, record, "superseded", 0, "engine", "pay runs again")
    again = replace(before.reopen(restart=True), input=Inline("1"), item=Inline("2"))
    bench.add("r", resumed(), closing, again, pass_=2)
    await bench.project()
    shown = await bench.read.incomplete.get(record)
    assert shown.closure == Closure(actor="ops", reason="pay runs again", choice="superseded")
    assert [each.edit for each in await bench.read.incomplete.resumptions(shown)] == [{"item": Inline("2")}]
    assert (await bench.read.steps.get("r", 2)).status == "superseded"


async def test_a_failed_step_with_no_record_makes_none(bench):
    bench.add("r", started(), e.StepFailed(*StepEvents(1).where, DOWN, 0))
    await bench.project()
    assert await bench.sql("SELECT * FROM incomplete") == []


async def test_records_page_in_bundle_order_from_the_oldest_run(bench):
    bench.add("z", started())
    bench.add("a", started(), *StepEvents(1).parked("a"))
    for step, bundle in enumerate([(10,), (2, 1), (9,), (2, 0), (2,)]):
        bench.add("z", *StepEvents(step, bundle=bundle).parked("z"))
    await bench.project()
    for newest_first, bundles in [
        (False, [(2,), (2, 0), (2, 1), (9,), (10,), ()]),
        (True, [(2,), (2, 0), (9,), (2, 1), (10,), ()]),
    ]:
        first = await bench.read.incomplete.page(newest_first=newest_first, limit=2)
        rest = await bench.read.incomplete.page(newest_first=newest_first, cursor=first["cursor"])
        assert [record.bundle for record in first["items"] + rest["items"]] == bundles


async def test_records_are_filtered_and_grouped_by_cause(bench):
    bench.add("a", started(), *StepEvents(1).parked("a", labels=("Feed", "sku-1")))
    bench.add("a", *StepEvents(2).parked("a", labels=("Feed", "sku-10"), needs_force=True))
    bench.add("a", *StepEvents(3).parked("a"), e.IncompleteResolved(*StepEvents(3).where, record_id("a", 3)))
    later = bench.now
    bench.add("b", started(), *StepEvents(4, "mail").parked("b", error=DOWN), workflow="stock")
    await bench.project()
    for conditions, steps in [
        ({}, [1, 2, 4]),
        ({"statuses": ()}, [1, 2, 3, 4]),
        ({"statuses": ("resolved",)}, [3]),
        ({"workflow": "stock"}, [4]),
        ({"run": "a"}, [1, 2]),
        ({"node": "mail"}, [4]),
        ({"kind": "data"}, [1, 2]),
        ({"code": "HTTP_503"}, [4]),
        ({"effect": "unknown"}, [4]),
        ({"since": later}, [4]),
        ({"label": "sku-1"}, [1]),
        ({"label": "Feed"}, [1, 2]),
        ({"search": "SKU-1"}, [1, 2]),
    ]:
        page = await bench.read.incomplete.page(IncompleteFilter(**conditions))
        assert [record.step for record in page["items"]] == steps, conditions
    groups = await bench.read.incomplete.groups()
    assert [
        (each["code"], each["message"], each["count"], each["runs"], each["needingForce"]) for each in groups
    ] == [
        ("HTTP_422", BAD_ROW.message, 2, 1, 1),
        ("HTTP_503", DOWN.message, 1, 1, 0),
    ]
    counts = [RecordCount("orders", "unresolved", 2), RecordCount("stock", "unresolved", 1)]
    assert await bench.read.incomplete.counts() == counts


async def test_a_range_of_missed_runs_shrinks_as_its_firings_are_started(bench):
    async def after(body):
        bench.add(missed_stream("m"), body)
        await bench.project()
        [shown] = (await bench.read.missed.page(MissedFilter(ids=("m",), statuses=())))["items"]
        return shown.status, shown.count, shown.scheduled_at, shown.run

    assert await after(missed("m", count=2)) == ("missed", 2, START, None)
    second = START + SECOND
    assert await after(e.MissedRunStarted("m", "r1", 1, second, None, None)) == ("missed", 1, second, "r1")
    assert await after(e.MissedRunStarted("m", "r2", 0, None, None, None)) == ("started", 1, second, "r2")


async def test_a_missed_run_shows_who_decided_on_it_and_how_many_firings_were_started(bench):
    bench.add(missed_stream("m"), missed("m", count=5))
    for left in (4, 3):
        bench.add(missed_stream("m"), e.MissedRunStarted("m", f"r{left}", left, START, "days", None))
    bench.add(missed_stream("m"), e.MissedRunDiscarded("m", "nights", "too late"))
    await bench.project()
    [shown] = (await bench.read.missed.page(MissedFilter(ids=("m",), statuses=())))["items"]
    assert (shown.started, shown.count, shown.decision) == (
        2,
        3,
        Decision(at=rfc3339(bench.now), actor="nights", reason="too late"),
    )


async def test_missed_runs_are_filtered_paged_and_counted(bench):
    bench.add(missed_stream("ma"), missed("ma", count=100))
    bench.add(
        missed_stream("mb"), missed("mb", START + 1, reason="overlap", trigger="hourly"), workflow="stock"
    )
    bench.add(missed_stream("mc"), missed("mc", START + 2), e.MissedRunDiscarded("mc", None, None))
    await bench.project()
    for conditions, ids in [
        ({}, ["ma", "mb"]),
        ({"statuses": ("discarded",)}, ["mc"]),
        ({"workflow": "stock"}, ["mb"]),
        ({"trigger": "nightly"}, ["ma"]),
        ({"reason": "overlap"}, ["mb"]),
        ({"since": START + SECOND}, ["ma"]),
    ]:
        assert [
            each.id for each in (await bench.read.missed.page(MissedFilter(**conditions)))["items"]
        ] == ids
    for newest_first, ids in [(False, ["ma", "mb"]), (True, ["mb", "ma"])]:
        first = await bench.read.missed.page(newest_first=newest_first, limit=1)
        rest = await bench.read.missed.page(newest_first=newest_first, cursor=first["cursor"])
        assert [each.id for each in first["items"] + rest["items"]] == ids
    groups = await bench.read.attention.missed_groups()
    assert [(each["workflow"], each["firings"]) for each in groups] == [("orders", 100), ("stock", 1)]
    assert await bench.read.missed.resolve("mb") == "mb"


async def test_a_workflow_shows_its_revision_its_errors_and_why_it_stopped(bench):
    stream, stopped = workflow_stream("orders"), e.WorkflowDeactivated("r", None, "too many errors")
    bench.add(workflow_stream("file"), e.RunCounted("r", False, 0, None), workflow="file")
    bench.deploy("orders", "rev1")
    bench.deploy("orders", "rev2")
    bench.add(stream, e.RunCounted("r", False, 3, START), stopped)
    await bench.project()
    [shown] = await bench.read.workflows.deployed()
    assert (shown.revision, shown.active, shown.consecutive_errors) == ("rev2", False, 3)
    assert (shown.deactivation, shown.deactivated_at) == (stopped, bench.now)
    bench.add(stream, e.WorkflowActivated("ops", None))
    await bench.project()
    shown = await bench.read.workflows.get("orders")
    assert (shown.active, shown.consecutive_errors, shown.deactivation) == (True, 0, None)
    assert await bench.read.workflows.get("file") is None
    assert [each.revision for each in await bench.read.workflows.deployments("orders")] == ["rev2", "rev1"]
    assert (await bench.read.workflows.revision("rev1")).plan.starts == ("push",)
    assert await bench.read.workflows.resolve_revision("rev2") == "rev2"
