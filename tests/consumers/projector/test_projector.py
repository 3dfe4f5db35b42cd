import asyncio
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace

import pytest

from mulligan.consumers.projector.projector import Projector
from mulligan.consumers.projector.rebuild import rebuild
from mulligan.consumers.projector.recent import RecentEvents
from mulligan.core import events as e
from mulligan.core.errors import CorruptLogError, RefusedError
from mulligan.log.embedded.log import EmbeddedLog
from mulligan.log.interface import Batch, Commit, Record
from mulligan.projections.changes import Changes
from mulligan.projections.checkpoints import advance
from mulligan.projections.database import OvertakenError
from mulligan.projections.mapping import Logged, project
from mulligan.schemas.samples import sample
from tests.support.bench import DOWN, StepEvents, finished, on_both_back_ends, started

on_all = pytest.mark.parametrize("bench", ["sqlite", "postgres", "kafka"], indirect=True)


def handled_error(step):
    return e.ErrorIgnored(*StepEvents(step).where, DOWN, 1)


async def test_every_type_of_event_is_accepted(bench):
    for name, kind in e.EVENT_TYPES.items():
        bench.add(name, sample(kind).body)
    await bench.project()
    assert len(await bench.read.events.firsts(e.EVENT_TYPES)) == len(e.EVENT_TYPES)


@on_all
async def test_racing_projectors_project_each_event_once(bench):
    bench.add("r", started())
    for _ in range(2):
        bench.in_background(bench.another_projector().follow(shared=False))
    for step in range(15):
        bench.add("r", handled_error(step))
        bench.add(f"other{step}", started(), workflow=f"w{step}")
        await bench.commit()
        await asyncio.gather(bench.projector.catch_up(), bench.another_projector().catch_up())
    assert (await bench.read.runs.get("r")).handled_errors == 15
    assert len((await bench.read.runs.page())["items"]) == 16
    assert set((await bench.projector.lag()).values()) == {0}


async def test_a_write_from_a_stale_checkpoint_changes_nothing(bench, caplog):
    bench.add("r", started())
    await bench.project()
    bench.add("late", started())
    [(event, record)], changes = bench.unwritten, Changes()
    batch = await bench.commit()
    project(changes, Logged(event, 0, batch.offsets[0], record.data))
    with pytest.raises(OvertakenError):
        await advance(bench.read.database, {0: 0}, [batch], changes)
    assert await bench.read.runs.get("late") is None
    assert await bench.projector.lag() == {0: 1}
    assert caplog.records == []


@on_all
async def test_a_running_projector_refills_dropped_tables_with_no_new_event(bench):
    bench.in_background(bench.another_projector().follow())
    bench.add("r", started(), handled_error(1))
    await bench.commit()
    await bench.seen("r")
    before = await bench.contents()
    await bench.place.drop()
    await bench.seen("r")
    assert await bench.contents() == before


@on_both_back_ends
async def test_a_question_is_asked_again_if_the_tables_were_set_back_under_it(bench):
    bench.add("r", started())
    await bench.commit()
    answers = []

    async def question():
        if not answers:
            await bench.place.drop()
        answers.append(await bench.read.runs.get("r"))
        return answers[-1]

    assert (await bench.projector.ask(question)).id == "r"
    assert answers[0] is None


@on_both_back_ends
async def test_an_undecodable_event_stops_the_projector_just_before_it(bench):
    bench.add("before", started())
    bench.add("bad", started())
    bench.add("after", started())
    event, record = bench.unwritten[1]
    bench.unwritten[1] = event, record._replace(data=b"\xc3\x01 unknown schema")
    batch = await bench.commit()
    for work in (bench.projector.follow, bench.projector.catch_up):
        with pytest.raises(
            CorruptLogError, match=f"partition {batch.partition} at offset {batch.offsets[1]}"
        ):
            await asyncio.wait_for(work(), 30)
    assert [run.id for run in (await bench.read.runs.page())["items"]] == ["before"]


@pytest.mark.parametrize(("events", "message"), [(1, "ahead of the log"), (5, "of another log")])
async def test_projections_of_another_log_are_refused_until_rebuilt(bench, tmp_path, events, message):
    bench.add("r", started(), finished())
    await bench.project()
    for number in range(events):
        bench.add(f"other{number}", started())
    async with AsyncExitStack() as stack:
        other = await EmbeddedLog.open(tmp_path / "other")
        stack.push_async_callback(other.close)
        await (await other.lease(0, serving=True)).commit(Commit([record for _, record in bench.unwritten]))
        with pytest.raises(RefusedError, match=message):
            await Projector(other, bench.read).catch_up()
        assert await rebuild(other, bench.read) == events
    assert await bench.read.runs.get("r") is None


async def test_a_remembered_event_is_projected_without_being_decoded(bench):
    bench.in_background(bench.projector.follow())
    bench.add("first", started())
    await bench.commit()
    await bench.seen("first")
    bench.add("r", started())
    [(event, record)] = bench.unwritten
    offset = (await bench.log.ends())[0]
    # The copy differs from the bytes only so that the test can tell which was used.
    bench.projector.remember(
        Batch(0, [record], [offset], offset + 1, None), [replace(event, workflow="kept")]
    )
    await bench.commit()
    assert (await bench.seen("r")).workflow == "kept"


def test_only_the_latest_events_are_remembered_and_only_for_their_own_bytes():
    recent, event = RecentEvents(limit_bytes=3500), sample(e.RunStarted)
    record = Record("r", 1, "RunStarted", b"x" * 1000)
    for offset in range(3):
        recent.add(Batch(0, [record], [offset], offset + 1, None), [event])
    read = [record, record._replace(data=b"other"), record, record]
    assert recent.take(Batch(0, read, range(4), 4, None)) == [None, None, event, None]


def test_a_remembered_commit_is_found_however_the_reader_cuts_it():
    recent, events = RecentEvents(), [replace(sample(e.RunStarted), seq=seq) for seq in range(5)]
    records = [Record("r", seq, "RunStarted", b"%d" % seq) for seq in range(5)]
    recent.add(Batch(0, records[:3], range(3), 3, None), events[:3])
    recent.add(Batch(0, records[3:], range(4, 6), 6, None), events[3:])
    assert recent.take(Batch(0, records[1:2], [1], 2, None)) == events[1:2]
    assert recent.take(Batch(0, records[2:], [2, 4, 5], 7, None)) == events[2:]


async def test_a_write_by_another_process_wakes_a_waiter(bench):
    await bench.project()
    async with aclosing(bench.read.changes(at_least_every_seconds=3600)) as changes:
        await anext(changes)
        await anext(changes)  # once the watch has begun
        waiting = asyncio.ensure_future(anext(changes))
        assert not (await asyncio.wait([waiting], timeout=0.3))[0]
        bench.add("r", started())
        await bench.commit()
        await bench.another_projector().catch_up()
        await asyncio.wait_for(waiting, 30)


@on_all
async def test_a_rebuild_mends_the_tables_while_a_projector_runs_and_readers_read(bench):
    bench.in_background(bench.another_projector().follow(shared=False))
    bench.add("r", started(), *map(handled_error, range(1500)))
    await bench.project()
    await bench.change("UPDATE runs SET workflow = 'wrong'")
    progress, added = [], 0
    rebuilding = bench.in_background(rebuild(bench.log, bench.read, lambda *told: progress.append(told)))
    while not rebuilding.done():
        added += 1
        bench.add("r", handled_error(added))
        await bench.commit()
        assert await bench.read.runs.get("r") is not None
        await asyncio.sleep(0.02)
    assert rebuilding.result() >= 1501
    assert progress[-1][0] == progress[-1][1] >= 1501
    bench.add("last", started())
    await bench.commit()
    await bench.seen("last")
    assert await bench.sql("SELECT workflow, handled_errors FROM run_facts WHERE run = 'r'") == [
        ("orders", 1500 + added)
    ]


async def test_a_rebuild_that_fails_leaves_the_old_tables_and_one_rebuild_runs_at_a_time(bench):
    async def interrupted():
        async with bench.read.database.replacement():
            await rebuild(bench.log, bench.another_projector().projections)

    bench.add("r", started())
    await bench.project()
    with pytest.raises(RefusedError, match="already being rebuilt"):
        await interrupted()
    assert await bench.read.runs.get("r") is not None
    assert await rebuild(bench.log, bench.read) == 1


async def test_tables_of_an_older_layout_are_refused_until_rebuilt(bench):
    bench.add("r", started())
    await bench.project()
    await bench.change("UPDATE mulligan_layout SET version = 0")
    newer = bench.another_projector().projections
    with pytest.raises(RefusedError, match=r"layout 0.*rebuilds them"):
        await newer.runs.get("r")
    await rebuild(bench.log, newer)
    assert (await newer.runs.get("r")).status == "running"


@pytest.mark.parametrize("bench", ["sqlite"], indirect=True)
async def test_a_damaged_file_is_refused_until_rebuilt(bench, tmp_path):
    bench.add("r", started())
    await bench.commit()
    (tmp_path / "projections.sqlite").write_bytes(b"not a database" * 1000)
    with pytest.raises(RefusedError, match=r"damaged.*mulligan rebuild"):
        await bench.read.runs.get("r")
    await rebuild(bench.log, bench.read)
    assert (await bench.read.runs.get("r")).status == "running"


@pytest.mark.parametrize("bench", ["sqlite"], indirect=True)
async def test_a_long_query_leaves_the_event_loop_free(bench):
    await bench.sql("SELECT 1")
    numbers = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)"
    query = asyncio.create_task(bench.sql(f"{numbers} SELECT max(i) FROM n"))
    await asyncio.sleep(0)
    assert not query.done()
    assert await query == [(1_000_000,)]
