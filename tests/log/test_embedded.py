import asyncio
import sqlite3
from contextlib import aclosing, closing

import pytest

from mulligan.core.errors import CorruptLogError, RefusedError, UnreachableError
from mulligan.log.embedded import database
from mulligan.log.embedded.log import EmbeddedLog
from mulligan.log.interface import Commit, CommitUnknownError
from tests.log.helpers import assert_nothing_for, consuming, message, received, record, stored


@pytest.fixture
async def log(open_embedded):
    return await open_embedded()


@pytest.fixture
async def command(log):
    return await log.lease(0, serving=False)


@pytest.fixture
async def server(open_embedded):
    return await (await open_embedded()).lease(0, serving=True)


def contents(deliveries):
    return [each.data for each in deliveries]


async def test_a_process_that_is_not_serving_takes_only_what_it_is_invited_to(open_embedded, log, command):
    other = await open_embedded()
    await other.send([message("a", b"theirs"), message("b", b"open", "anyone"), message("c", b"x", "holder")])
    await log.send([message("d", b"mine"), message("e", b"x", "holder")])
    assert contents(await received(command)) == [b"open", b"mine"]
    await assert_nothing_for(command)


async def test_taking_a_run_takes_its_earlier_commands_first(open_embedded, log, command):
    await (await open_embedded()).send([message("a", b"earlier", "holder")])
    await log.send([message("a", b"later")])
    assert contents(await received(command)) == [b"earlier", b"later"]


async def test_holding_a_workflow_does_not_invite_other_senders_commands(open_embedded, command):
    assert await command.adopt("workflow:orders")
    await (await open_embedded()).send([message("workflow:orders")])
    await assert_nothing_for(command)


async def test_a_command_goes_to_the_holder_of_its_run_and_not_to_a_server(open_embedded, command, server):
    await command.commit(Commit([record("a", 1)], claims={"a": "ours"}))
    await (await open_embedded()).send([message("a", b"cancel", "anyone")])
    await assert_nothing_for(server)
    assert not await server.adopt("a")
    assert contents(await received(command)) == [b"cancel"]


async def test_a_released_stream_stays_claimed_until_its_delivered_command_is_consumed(log, command, server):
    await log.send([message("a", b"first"), message("a", b"second")])
    first, second = await received(command, 2)
    await command.commit(consuming([first], claims={"a": "free"}))
    await assert_nothing_for(server)
    assert not await server.adopt("a")
    await command.commit(consuming([second], claims={"a": "free"}))
    assert await server.orphans() == []
    assert await server.adopt("a")


async def test_a_command_consumed_in_silence_leaves_its_stream_as_it_was(log, command, server):
    await command.commit(Commit(claims={"owed": "owing", "kept": "ours"}))
    await log.send([message(stream, b"garbage") for stream in ("owed", "kept", "new")])
    await command.commit(consuming(await received(command, 3)))
    assert await server.orphans() == ["owed"]
    assert await server.adopt("new")
    assert not await server.adopt("kept")


async def test_only_a_server_takes_orphans_and_each_once(log, command, server):
    await command.commit(Commit(claims={"a": "ours", "b": "owing", "c": "free"}))
    assert await command.orphans() == []
    assert await server.orphans() == ["b"]
    await command.close()
    assert await server.orphans() == ["a"]
    assert await server.orphans() == []
    assert await (await log.lease(0, serving=True)).orphans() == []


async def test_another_process_claim_can_be_neither_taken_nor_given_up(log, command, server):
    assert await server.adopt("a")
    await command.commit(Commit(claims={"a": "free"}))
    with pytest.raises(CommitUnknownError, match="claimed a"):
        await command.commit(Commit([record("a", 1)], claims={"a": "ours"}))
    assert await stored(log) == []


async def test_a_failed_commit_consumes_and_sends_nothing(log, command, server):
    await server.commit(Commit([record("taken", 1)]))
    await log.send([message("a", b"kept")])
    deliveries = await received(command)
    with pytest.raises(CommitUnknownError):
        await command.commit(consuming(deliveries, records=[record("taken", 1)], messages=[message("b")]))
    await command.close()
    assert contents(await received(server)) == [b"kept"]


async def test_the_messages_of_a_commit_count_as_sent_by_its_process(command):
    await command.commit(Commit(messages=[message("child", b"start")]))
    assert contents(await received(command)) == [b"start"]


async def test_a_cancelled_receive_loses_no_command(log, command):
    await log.send([message("a", b"kept")])
    receiving = asyncio.create_task(command.receive(0))
    await asyncio.sleep(0)
    assert receiving.cancel()
    assert contents(await received(command)) == [b"kept"]


async def test_the_runs_and_commands_of_a_killed_process_pass_to_others(tmp_path, log, command, spawn):
    writer = await spawn("write", tmp_path / "home")
    await writer.stdout.readline()
    assert await log.served()
    await log.send([message("run", b"cancel")])
    await assert_nothing_for(command)
    waiting = asyncio.create_task(received(command))
    writer.kill()
    await writer.wait()
    assert contents(await waiting) == [b"cancel"]
    assert not await log.served()


async def test_processes_that_race_to_create_the_log_all_write_to_it(tmp_path, open_embedded, spawn):
    racers = [await spawn("race", tmp_path / "home") for _ in range(5)]
    assert [await racer.wait() for racer in racers] == [0] * 5
    log = await open_embedded()
    records = await stored(log)
    for racer in racers:
        assert [each.seq for each in records if each.stream == f"run{racer.pid}"] == list(range(1, 21))
    assert len(await received(await log.lease(0, serving=True), 100)) == 100


async def test_a_history_comes_in_bounded_pages_and_from_the_last_event_of_a_type(command):
    kinds = {5: "Marked", 2300: "Marked"}
    await command.commit(Commit([record("a", n, b"%d" % n, kinds.get(n, "Noted")) for n in range(1, 2401)]))
    await command.commit(Commit([record("large", seq, bytes(2**20)) for seq in range(1, 11)]))

    async def sizes(*arguments):
        return [len(page) async for page in command.history(*arguments)]

    assert await sizes("a") == await sizes("a", "Absent") == [1000, 1000, 400]
    assert [page[0] async for page in command.history("a", "Marked")] == [b"2300"]
    assert await sizes("absent") == []
    assert sum(await sizes("large")) == 10
    assert max(await sizes("large")) <= 4
    assert await command.existing(["a", "absent", "large"]) == {"a", "large"}


async def test_short_histories_come_whole_and_long_or_heavy_ones_are_left_out(command):
    lengths = {"short": 100, "long": 101}
    records = [record(name, n, b"%d" % n) for name in lengths for n in range(1, lengths[name] + 1)]
    await command.commit(Commit([*records, record("heavy", 1, bytes(9 * 2**20))]))
    assert await command.short_histories(["heavy", "long", "short", "absent"]) == {
        "short": [b"%d" % n for n in range(1, 101)],
        "absent": [],
    }


async def test_a_full_disk_is_named_and_what_was_committed_stays(log, command):
    await command.commit(Commit([record("a", 1)]))
    log._database._writer.execute("PRAGMA max_page_count = 30")  # SQLite then fails as on a full disk
    with pytest.raises(CommitUnknownError, match="the disk is full"):
        await command.commit(Commit([record("a", 2, bytes(2**20))]))
    with pytest.raises(UnreachableError, match="the disk is full"):
        await log.send([message("a", bytes(2**20))])
    await log.send([message("a", b"small")])
    assert await stored(log) == [record("a", 1)]


async def test_a_commit_is_synced_even_after_a_claim_that_need_not_be(log, command):
    await command.adopt("a")
    await command.commit(Commit([record("a", 1)]))
    assert database.scalar(log._database._writer, "PRAGMA synchronous") == 2
    assert database.scalar(log._database._writer, "PRAGMA journal_mode") == "wal"


async def test_a_write_waits_for_another_process_only_so_long(tmp_path, log, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.1)
    with closing(sqlite3.connect(tmp_path / "home" / "log.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(UnreachableError, match="locked for too long"):
            await log.send([message("a", b"refused")])
    await log.send([message("a", b"accepted")])
    assert contents(await received(await log.lease(0, serving=True))) == [b"accepted"]


async def test_a_write_that_fails_after_its_sender_has_left_logs_no_traceback(
    log, monkeypatch, asyncio_errors
):
    begun, left = asyncio.Event(), asyncio.Event()

    async def failing(*_, **__):
        begun.set()
        await left.wait()
        raise UnreachableError("the disk is full")

    monkeypatch.setattr(database.Database, "write", failing)
    sending = asyncio.create_task(log.send([message("run", b"lost")]))
    await begun.wait()
    sending.cancel()
    await asyncio.wait([sending])
    del sending
    left.set()
    assert await asyncio_errors() == []


async def test_a_log_of_another_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(RefusedError, match=r"has format 99.*newer release"):
        await EmbeddedLog.open(tmp_path)


async def test_a_file_that_is_no_log_is_named_and_left_alone(tmp_path):
    (tmp_path / "log.sqlite").write_text("notes " * 100)
    with pytest.raises(CorruptLogError, match="is damaged"):
        await EmbeddedLog.open(tmp_path)
    with pytest.raises(RefusedError, match="is not a folder"):
        await EmbeddedLog.open(tmp_path / "log.sqlite")
    assert (tmp_path / "log.sqlite").read_text() == "notes " * 100


@pytest.mark.parametrize("count", [1, 3, 17, 1024, 1025, 2500])
async def test_a_commit_of_any_size_stores_its_records_and_no_padding(log, command, count):
    records = [record("a", seq, b"%d" % seq) for seq in range(1, count + 1)]
    await command.commit(Commit(records))
    assert await stored(log) == records


async def test_a_follower_gets_each_event_once_from_its_own_commits_and_those_of_others(log, command, server):
    expected, heard = [], []
    async with aclosing(log.read({0: 0})) as following:
        first = asyncio.ensure_future(anext(following))
        # Pages of the file end inside these commits.
        for number, lease in enumerate([command, server, command, command, server, command]):
            records = [record(f"run{number}", seq) for seq in range(1, 701)]
            await lease.commit(Commit(records))
            expected += records
        heard += (await first).records
        while len(heard) < len(expected):
            heard += (await anext(following)).records
    assert heard == expected
