"""What holds for both logs."""

import asyncio
from contextlib import aclosing

import pytest

from mulligan.core.errors import RefusedError
from mulligan.log.interface import COMMIT_LIMIT_BYTES, Commit, CommitUnknownError
from tests.log.helpers import (
    assert_nothing_for,
    batches,
    consuming,
    member,
    message,
    received,
    record,
    stored,
)
from tests.support.waiting import eventually


@pytest.fixture(params=["embedded", "kafka"])
def backend(request):
    return request.param


@pytest.fixture
def open_log(request, backend):
    return request.getfixturevalue(f"open_{backend}")


@pytest.fixture
async def log(open_log):
    return await open_log()


@pytest.fixture
async def lease(log):
    return await log.lease(log.partition_of("orders"), serving=True)


@pytest.fixture
def where(request, backend, tmp_path, namespace):
    return (
        [request.getfixturevalue("services").kafka, namespace] if backend == "kafka" else [tmp_path / "home"]
    )


async def test_a_new_log_is_empty(log):
    assert await log.ends() == dict.fromkeys(range(log.partitions), 0)
    assert await batches(log) == []


async def test_another_reader_sees_each_commit_at_once_at_the_offsets_it_returned(open_log, lease):
    other = await open_log()
    written = []
    for seq in range(1, 11):
        records = [record("a", seq, bytes(range(256))), record("workflow:Bücher'\"", seq, b"", "Other")]
        batch = await lease.commit(Commit(records))
        assert (await other.ends())[lease.partition] >= batch.next_offset
        written += zip(batch.offsets, records, strict=True)
    read = await batches(other)
    assert [pair for each in read for pair in zip(each.offsets, each.records, strict=True)] == written
    assert read[-1].next_offset == (await other.ends())[lease.partition]


async def test_reading_keeps_within_its_start_and_end(log, lease):
    batch = await lease.commit(Commit([record("a", seq) for seq in range(1, 2501)]))
    bounds = {lease.partition: batch.offsets[7]}, {lease.partition: batch.offsets[2100]}
    read = [each async for each in log.read(*bounds)]
    assert [each.seq for part in read for each in part.records] == list(range(8, 2101))
    assert read[-1].next_offset == batch.offsets[2100]


async def test_reading_on_from_the_last_commit_reaches_the_end(log, lease):
    batch = await lease.commit(Commit([record("a", 1)]))
    rest = await batches(log, {lease.partition: batch.next_offset})
    assert [each for part in rest for each in part.records] == []
    assert [batch, *rest][-1].next_offset == (await log.ends())[lease.partition]


@pytest.mark.parametrize("own", [True, False])
async def test_a_follower_hears_of_each_new_commit(open_log, log, lease, own):
    follower = log if own else await open_log()
    async with aclosing(follower.read({lease.partition: 0})) as following:

        async def next_records():
            while not (batch := await anext(following)).records:
                pass
            return list(batch.records)

        for seq in range(1, 4):
            waiting = asyncio.create_task(next_records())
            await asyncio.sleep(0.02)
            await lease.commit(Commit([record("a", seq)]))
            assert await asyncio.wait_for(waiting, 30) == [record("a", seq)]


async def test_a_commit_without_records_writes_no_event(log, lease):
    assert await lease.commit(Commit()) is None
    assert (await log.ends())[lease.partition] == 0


async def test_commands_come_once_in_order_and_at_most_a_thousand_at_a_time(log, lease):
    sent = [b"%d" % number for number in range(1500)]
    await log.send([message("a", data) for data in sent])
    first = await lease.receive(0)
    assert len(first) <= 1000
    assert [each.data for each in [*first, *await received(lease, 1500 - len(first))]] == sent
    await assert_nothing_for(lease)


async def test_the_messages_of_a_commit_are_sent_with_or_without_records(lease):
    await lease.commit(Commit(messages=[message("a", b"alone")]))
    await lease.commit(Commit([record("a", 1)], messages=[message("a", b"beside")]))
    assert [each.data for each in await received(lease, 2)] == [b"alone", b"beside"]


async def test_concurrent_sends_all_reach_a_waiting_lease(open_log, lease):
    other = await open_log()
    waiting = asyncio.create_task(received(lease, 200))
    await asyncio.gather(*(other.send([message(f"r{each}", b"%d" % each)]) for each in range(200)))
    assert sorted(int(each.data) for each in await waiting) == list(range(200))


async def test_the_next_lease_gets_only_the_commands_that_were_not_consumed(log, lease):
    await log.send([message("a", b"first"), message("a", b"second")])
    first, _ = await received(lease, 2)
    await lease.commit(consuming([first], records=[record("a", 1)], claims={"a": "ours"}))
    await lease.close()
    successor = await log.lease(lease.partition, serving=True)
    position = (await batches(log))[0].commands_position or 0
    assert [each.data for each in await received(successor, position=position)] == [b"second"]


async def test_of_two_writers_of_a_stream_one_fails_for_good_and_leaves_nothing(open_log, log, lease):
    rival = await (await open_log()).lease(lease.partition, serving=True)
    await rival.commit(Commit([record("a", 1, b"rival")]))
    with pytest.raises(CommitUnknownError, match="Another"):
        await lease.commit(Commit([record("b", 1), record("a", 1, b"stale")]))
    with pytest.raises(CommitUnknownError):
        await lease.commit(Commit([record("c", 1)]))
    assert await stored(log) == [record("a", 1, b"rival")]


async def test_a_closed_lease_commits_nothing(log, lease):
    await lease.close()
    with pytest.raises(CommitUnknownError):
        await lease.commit(Commit([record("a", 1)]))
    assert await stored(log) == []


async def test_a_cancelled_commit_ends_the_lease_and_is_whole_or_absent(log, lease):
    records = [record("a", 1), record("a", 2)]
    committing = asyncio.create_task(lease.commit(Commit(records)))
    await asyncio.sleep(0)
    committing.cancel()
    await asyncio.wait([committing])
    with pytest.raises(CommitUnknownError):
        await lease.commit(Commit([record("b", 1)]))
    await lease.close()
    await log.lease(lease.partition, serving=True)
    assert await stored(log) in ([], records)


async def test_a_commit_and_a_command_may_reach_the_limit_but_not_pass_it(log, lease):
    records = [record("a", seq, bytes(COMMIT_LIMIT_BYTES // 512)) for seq in range(1, 513)]
    await lease.commit(Commit(records))
    await log.send([message("a", bytes(COMMIT_LIMIT_BYTES))])
    assert len((await received(lease))[0].data) == COMMIT_LIMIT_BYTES
    with pytest.raises(RefusedError, match="32 MB"):
        await log.send([message("a", bytes(COMMIT_LIMIT_BYTES + 1))])
    with pytest.raises(CommitUnknownError, match="32 MB"):
        await lease.commit(Commit([record("b", 1, bytes(COMMIT_LIMIT_BYTES + 1))]))
    assert await stored(log) == records


async def test_it_is_served_only_while_an_engine_serves(log):
    async def unserved():
        return not await log.served()

    assert await unserved()
    async with member(log) as heard:
        assert await heard.get() == set(range(log.partitions))
        lease = await log.lease(0, serving=True)
        assert await log.served()
        await lease.close()
    await eventually(unserved)


async def test_a_killed_writer_leaves_every_commit_that_returned_and_no_half_of_one(log, spawn, where):
    writer = await spawn("write", *where)
    lines = [await writer.stdout.readline() for _ in range(20)]
    writer.kill()
    lines += (await writer.stdout.read()).split()
    await writer.wait()
    successor = await log.lease(0, serving=True)
    seqs = [each.seq for each in await stored(log)]
    assert seqs == list(range(1, len(seqs) + 1))
    assert len(seqs) - int(lines[-1]) in (0, 3)
    assert await successor.commit(Commit([record("run", len(seqs) + 1)], claims={"run": "ours"}))
