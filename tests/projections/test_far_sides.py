"""Outages, held steps, questions and connections, as the tables have them."""

from dataclasses import replace

import pytest

from mulligan.consumers.projector.rebuild import rebuild
from mulligan.core import events as e
from mulligan.core.clock import SECOND
from mulligan.core.ids import record_id
from mulligan.core.values import NULL, Inline
from mulligan.log.clock import wall_clock
from mulligan.projections.outages import OutageFilter
from mulligan.projections.paging import every
from mulligan.projections.runs import RunFilter
from mulligan.projections.steps import StepFilter
from tests.support.bench import DOWN, START, StepEvents, finished, resumed, started
from tests.support.outages import BANK, HOUR, SHOP, begin, connection, end, held, judge, released, tell


async def outages(bench, only=None, now=None):
    only, now = only or OutageFilter(), now or bench.now
    return [outage async for outage in every(bench.read.outages.page, only, now=now)]


async def test_a_step_stays_held_through_an_excused_probe_and_no_longer(bench):
    step = StepEvents(1)
    bench.add("run", started())
    for body, state, why in [
        (held(step), "held", "outage"),
        (replace(step.begin(), probe=True), "running", "outage"),
        (step.fail(), "failed", "outage"),
        (replace(step.retry(), excuse="outage"), "held", "outage"),
        (held(step, why="maintenance"), "held", "maintenance"),
        (released(step), "running", None),
        (step.begin(2), "running", None),
        (step.fail(2), "failed", None),
        (replace(step.retry(2), excuse="rate-limit"), "retrying", None),
    ]:
        bench.add("run", body)
        await bench.project()
        found = await bench.read.steps.get("run", 1)
        assert (found.state, found.held and found.held.why) == (state, why), body
        assert (await bench.read.moments.marks("run", [1], 100))[-1].state == state
        assert (found.due_at is not None) == (state == "retrying")


async def test_a_held_step_that_never_began_is_cancelled_with_its_run_and_is_not_superseded(bench):
    step = StepEvents(1)
    bench.add("run", started(), held(step), released(step, "dropped"), finished("cancelled"))
    bench.add("run", resumed(), pass_=2)
    await bench.project()
    found = await bench.read.steps.get("run", 1)
    assert (found.state, found.held, await bench.read.outages.held()) == ("cancelled", None, [])


def asked(step, found):
    answer = Inline("[]"), found, "paid" if found else None, Inline('"charge"') if found else None, SHOP
    return (
        e.QuestionScheduled(*step.where, 1, START),
        e.QuestionAsked(*step.where, 1, NULL, 60.0, SHOP, False, 0),
        e.QuestionAnswered(*step.where, 1, 0.5, *answer),
    )


async def test_a_write_that_is_found_is_the_steps_success(bench):
    step, plain = StepEvents(1), StepEvents(2)
    scheduled, *answered = asked(step, found=True)
    bench.add("run", started(), plain.begin(), plain.succeed(), step.begin(), step.fail(), scheduled)
    await bench.project()
    found = await bench.read.steps.get("run", 1)
    assert (found.state, found.due_at, found.error, found.finished_at) == ("asking", START, DOWN, None)

    bench.add("run", *answered)
    await bench.project()
    [found] = (await bench.read.steps.page("run", StepFilter(troubled=True)))["items"]
    assert (found.state, found.port, found.output, found.error) == (
        "succeeded",
        "paid",
        Inline('"charge"'),
        None,
    )


async def test_a_write_that_is_not_found_keeps_the_failure_of_its_attempt(bench):
    step = StepEvents(1)
    bench.add("run", started(), step.begin(), step.fail(), *asked(step, found=False), step.retry())
    await bench.project()
    found = await bench.read.steps.get("run", 1)
    assert (found.state, found.output, found.error) == ("retrying", None, DOWN)


async def test_an_undo_that_is_found_to_have_happened_has_undone_its_step(bench):
    step, undo = StepEvents(1), StepEvents(2, phase="undo")
    bench.add("run", started(), step.begin(), step.succeed(), e.UndoRequested(*undo.where, 1))
    bench.add("run", undo.begin(), undo.fail(), *asked(undo, found=True))
    await bench.project()
    assert (await bench.read.steps.get("run", 1)).state == "undone"


async def test_a_failed_question_is_no_attempt_and_no_cause(bench):
    step = StepEvents(1)
    unanswered = e.QuestionFailed(*step.where, 1, 0.5, replace(DOWN, code="HTTP_502"))
    bench.add("run", started(), step.begin(), step.fail(), *asked(step, found=False)[:2], unanswered)
    await bench.project()
    assert [(each["code"], each["attempts"]) for each in await bench.read.statistics.causes()] == [
        ("HTTP_503", 1)
    ]
    assert await bench.sql("SELECT outcome FROM attempt_facts") == [("failed",)]


async def test_a_record_waits_for_its_far_side_only_until_somebody_takes_it_up(bench):
    step, record = StepEvents(1), record_id("run", 1)
    bench.add("run", started(), step.begin(), step.fail(), replace(step.park("run"), waits_for=SHOP))
    await bench.project()
    assert (await bench.read.incomplete.get(record)).waits_for == SHOP
    bench.add("run", step.reopen(record), e.StepCancelled(*step.where, record))
    await bench.project()
    assert (await bench.read.incomplete.get(record)).waits_for is None


async def test_a_run_waits_for_what_its_own_steps_and_those_below_it_wait_for(bench):
    parent = e.Parent("orders", "parent", 1, 1, ("orders",))
    bench.add("idle", started())
    bench.add("parent", started(), held(StepEvents(2), BANK, why="maintenance"))
    bench.add("child", started(parent=parent), held(StepEvents(1)), held(StepEvents(2)))
    await bench.project()
    waiting = (await bench.read.runs.page(RunFilter(held=True)))["items"]
    assert {run.id: [(each.far_side, each.why, each.steps) for each in run.held] for run in waiting} == {
        "parent": [(BANK, "maintenance", 1), (SHOP, "outage", 2)],
        "child": [(SHOP, "outage", 2)],
    }
    assert (await bench.read.runs.get("idle")).held == ()


async def test_an_outage_counts_the_steps_that_it_holds_and_those_that_it_has_held(bench):
    first, second = StepEvents(1), StepEvents(2)
    begin(bench, "old")
    bench.add("run", started(), held(first), released(first), held(first), held(second))
    bench.add("run", released(first), released(second))
    judge(bench, "old", is_held=False)
    end(bench, "old")
    begin(bench, "new")
    bench.add("run", held(first), held(StepEvents(3), BANK), held(StepEvents(4), why="maintenance"))
    await bench.project()
    found = [(each.id, each.status, each.why, each.held, each.held_in_all) for each in await outages(bench)]
    assert found == [("new", "open", None, 1, 1), ("old", "ended", "recovered", 0, 2)]


@pytest.mark.parametrize(("is_held", "why"), [(True, "no-traffic"), (False, "recovered")])
async def test_an_outage_ends_when_it_is_due_though_no_engine_records_that(bench, is_held, why):
    begin(bench, "o")
    ends_at = judge(bench, "o", is_held=is_held)
    await bench.project()
    [before], [after] = await outages(bench, now=ends_at - 1), await outages(bench, now=ends_at)
    assert (before.ended_at, before.why, [node.held for node in before.nodes]) == (None, None, [is_held])
    assert (after.ended_at, after.why, [node.held for node in after.nodes]) == (ends_at, why, [False])
    assert [(await bench.read.attention.backlog(at))["outages"] for at in (ends_at - 1, ends_at)] == [1, 0]


async def test_open_outages_come_first_on_whatever_page_and_filters_choose_among_them(bench):
    begin(bench, "long", BANK, connection="bank", workflow="payments")
    for name in ("first", "second"):
        begin(bench, name)
        end(bench, name)
    second_ended_at = bench.now - SECOND
    begin(bench, "third")
    await bench.project()

    paged, cursor = [], None
    for _ in range(4):
        page = await bench.read.outages.page(now=bench.now, limit=1, cursor=cursor)
        paged, cursor = [*paged, page["items"][0].id], page["cursor"]
    assert (paged, cursor) == (["third", "long", "second", "first"], None)
    for only, expected in [
        (OutageFilter(statuses=("ended",)), ["second", "first"]),
        (OutageFilter(far_side=SHOP, statuses=("open",)), ["third"]),
        (OutageFilter(far_side="bank"), ["long"]),
        (OutageFilter(workflow="payments"), ["long"]),
        (OutageFilter(since=second_ended_at), ["third", "long", "second"]),
    ]:
        assert [outage.id for outage in await outages(bench, only)] == expected, only


async def test_the_view_of_outages_says_what_the_list_says(bench):
    bench.now = wall_clock() - 2 * HOUR
    begin(bench, "silent", BANK)
    bench.now = wall_clock() - HOUR // 2
    begin(bench, "over")
    bench.add("run", started(), held(StepEvents(1)), released(StepEvents(1)))
    judge(bench, "over", is_held=False)
    end(bench, "over")
    begin(bench, "open")
    judge(bench, "open", workflow="stock")
    bench.add("run", held(StepEvents(2)))
    await bench.project()
    columns = "outage, far_side, ended_at IS NULL, duration_seconds, why, workflows, held, held_in_all"
    assert await bench.sql(f"SELECT {columns} FROM outage_facts ORDER BY began_at") == [
        ("silent", BANK, False, 3601.0, "no-traffic", 1, 0, 0),
        ("over", SHOP, False, 6.0, "recovered", 1, 0, 1),
        ("open", SHOP, True, None, None, 2, 1, 1),
    ]


async def test_a_connection_has_its_current_revision_and_every_deployment(bench):
    first, second = connection(revision="one"), connection(revision="two", per_second=5.0)
    tell(bench, e.ConnectionDeployed(first, "ada", None), e.ConnectionDeployed(second, "bob", "too fast"))
    await bench.project()
    assert await bench.read.connections.deployed() == {"shop": second}
    revisions = await bench.read.connections.revisions("shop")
    assert [(each.revision, each.actor, each.reason) for each in revisions] == [
        ("two", "bob", "too fast"),
        ("one", "ada", None),
    ]


async def test_far_sides_make_no_workflow_and_a_rebuild_gives_the_same_tables(bench):
    begin(bench, "o")
    tell(
        bench, e.ConnectionDeployed(connection(), "ada", None), e.PaceSlowed(e.Pace(SHOP, 2.5, START, START))
    )
    tell(bench, e.HoldPlaced("shop", "ada", None), e.HoldPlaced(BANK, "ada", None))
    tell(bench, e.HoldLifted("shop", "bob", None), e.FarSidesSummarized((), (), (), (), {}))
    bench.add("run", started(), held(StepEvents(1)), released(StepEvents(1)), held(StepEvents(2)))
    await bench.project_one_by_one()
    before = await bench.contents()
    await rebuild(bench.log, bench.read)
    assert await bench.contents() == before
    assert list(await bench.read.connections.holds()) == [BANK]
    assert await bench.read.workflows.names() == ["orders"]


@pytest.mark.parametrize("bench", ["postgres"], indirect=True)
async def test_a_rebuild_keeps_the_shares_that_engines_have_in_a_limit(bench):
    await bench.change("INSERT INTO limits VALUES ('shop', 'shares')")
    await rebuild(bench.log, bench.read)
    assert await bench.sql("SELECT * FROM limits") == [("shop", "shares")]
