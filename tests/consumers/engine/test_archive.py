import pytest

from mulligan.consumers.engine.archive import IndexedArchive
from mulligan.core import events as e
from mulligan.core.errors import CorruptLogError
from mulligan.log.interface import CommitUnknownError
from mulligan.schemas.codec import decode_event
from tests.support.bench import START, StepEvents, finished, started

pytestmark = pytest.mark.parametrize("bench", ["kafka"], indirect=True)


async def recovered(bench):
    archive = IndexedArchive(bench.projector, bench.log.partition_of("orders"))
    await archive.recover()
    return archive


async def seqs(archive, stream, since_last=None):
    return [[decode_event(data).seq for data in page] async for page in archive.history(stream, since_last)]


def elsewhere(bench):
    return next(
        name for name in "abcdefgh" if bench.log.partition_of(name) != bench.log.partition_of("orders")
    )


async def test_recovery_projects_the_partition_and_finds_what_still_owes(bench):
    bench.deploy("orders", "rev1")
    bench.add("queued", started(queued=True))
    bench.add("running", started())
    bench.add("done", started(), finished())
    for run, status, next_at in [
        ("timer", "succeeded", START),
        ("held", "failed", START),
        ("parked", "warning", None),
    ]:
        bench.add(run, started(), *StepEvents(1).parked(run, next_at=next_at), finished(status))
    await bench.commit(consumed=[40, 41])
    bench.add("foreign", started(), workflow=elsewhere(bench))
    await bench.commit()
    archive = IndexedArchive(bench.projector, bench.log.partition_of("orders"))
    assert await archive.recover() == 42
    await bench.place.drop()
    assert await archive.orphans() == ["workflow:orders", "queued", "running", "timer"]
    assert await archive.orphans() == ()


async def test_a_commit_is_known_before_it_is_projected_and_after_the_schema_is_dropped(bench):
    bench.add("old", started())
    await bench.commit()
    archive = await recovered(bench)
    bench.add("new", started())
    bench.add("old", finished())
    archive.committed(await bench.commit())
    assert await archive.existing(["old", "new", "none"]) == {"old", "new"}
    assert await bench.read.runs.get("new") is None
    assert await seqs(archive, "old") == [[1, 2]]
    await bench.place.drop()
    assert await archive.existing(["old", "new", "none"]) == {"old", "new"}
    await bench.place.drop()
    assert await seqs(archive, "new") == [[1]]
    assert await seqs(archive, "none") == []


async def test_streams_past_the_bound_on_memory_are_found_by_catching_up(bench, monkeypatch):
    monkeypatch.setattr("mulligan.consumers.engine.archive._PENDING_STREAMS", 2)
    archive = await recovered(bench)
    for run in "abcde":
        bench.add(run, started())
    archive.committed(await bench.commit())
    assert await archive.existing("abcdef") == set("abcde")


async def test_a_long_history_comes_in_pages_across_a_dropped_schema(bench):
    bench.add(
        "r", started(), *(StepEvents(step).begin() for step in range(1200)), finished(), StepEvents(0).fail()
    )
    await bench.commit()
    archive = await recovered(bench)
    pages = archive.history("r")
    assert len(await anext(pages)) == 1000
    await bench.place.drop()
    assert [len(page) async for page in pages] == [203]
    assert await seqs(archive, "r", "RunFinished") == [[1202, 1203]]
    assert (await seqs(archive, "r", e.WorkflowSummarized.__name__))[0][0] == 1


async def test_short_histories_come_whole_and_longer_ones_not_at_all(bench):
    archive = await recovered(bench)
    for run, events in [("one", 1), ("hundred", 100), ("more", 101), ("many", 150)]:
        bench.add(run, started(), *(StepEvents(step).begin() for step in range(events - 1)))
    archive.committed(await bench.commit())
    histories = await archive.short_histories(["one", "hundred", "more", "many", "none"])
    found = {run: [decode_event(data).seq for data in history] for run, history in histories.items()}
    assert found == {"one": [1], "hundred": list(range(1, 101)), "none": []}


@pytest.mark.parametrize(
    ("damage", "seq"),
    [
        ("DELETE FROM events WHERE seq = 2", 2),
        ("UPDATE events SET data = data || decode('00', 'hex') WHERE seq = 2", 3),
    ],
)
async def test_a_history_that_breaks_its_chain_is_refused(bench, damage, seq):
    bench.add("r", started(), StepEvents(1).begin(), finished())
    await bench.commit()
    archive = await recovered(bench)
    await bench.change(damage)
    for reading in (seqs(archive, "r"), archive.short_histories(["r"])):
        with pytest.raises(CorruptLogError, match=f"hash chain at event {seq}"):
            await reading


async def test_an_idle_owner_learns_that_another_engine_has_written(bench, monkeypatch):
    monkeypatch.setattr("mulligan.consumers.engine.archive._LOOKS_PER_CHECK", 1)
    bench.add("before", started())
    await bench.commit()
    archive = await recovered(bench)
    for _ in range(3):
        await archive.orphans()
    bench.add("behind its back", started())
    await bench.project()
    await archive.orphans()
    with pytest.raises(CommitUnknownError, match="Another engine has written"):
        await archive.orphans()
