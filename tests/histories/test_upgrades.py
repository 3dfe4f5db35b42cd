"""The first start of a release on what an earlier one left, and how each release keeps the other out."""

import asyncio
import multiprocessing
import os
import signal
import sqlite3
from contextlib import closing

import asyncpg
import pytest
import structlog

from mulligan.client import Client
from mulligan.consumers.projector import rebuild
from mulligan.consumers.projector.projector import Projector
from mulligan.core.clock import SECOND, after
from mulligan.core.errors import RefusedError
from mulligan.core.far_sides.sharing import Book
from mulligan.log.clock import wall_clock
from mulligan.log.embedded.database import FORMAT_VERSION
from mulligan.log.kafka.cluster import KafkaOptions
from mulligan.log.kafka.log import KafkaLog
from mulligan.projections.layout import LAYOUT
from mulligan.service.store import open_store
from tests.histories.record import FOLDER
from tests.support.waiting import eventually

FIRST = FOLDER / "0.1.0"
embedded = pytest.mark.parametrize("archive", [FIRST / "night-embedded.zip"], ids=["embedded"])
on_kafka = pytest.mark.parametrize("archive", [FIRST / "night-kafka.zip"], ids=["kafka"])


async def sql(night, text):
    if night.settings.embedded:
        with closing(sqlite3.connect(night.settings.home / "projections.sqlite")) as file, file:
            return file.execute(text).fetchall()
    path = {"search_path": night.settings.namespace}
    connection = await asyncpg.connect(night.settings.database, server_settings=path)
    try:
        return [tuple(row) for row in await connection.fetch(text)]
    finally:
        await connection.close()


async def layout(night):
    [(version,)] = await sql(night, "SELECT version FROM mulligan_layout")
    return version


async def start(night):
    """Open the store, and find it whole."""
    async with Client(night.settings) as client:
        assert (await client.audit.verify(against=night.checkpoint))["findings"] == []
        assert (await client.runs.show(night.runs["queued"]))["status"] == "queued"


def _stop_half_way(settings):
    write = Projector._write

    async def write_and_stop(*arguments):
        await write(*arguments)
        os.kill(os.getpid(), signal.SIGSTOP)

    Projector._write = write_and_stop
    asyncio.run(Client(settings).store())


async def test_two_that_start_at_once_share_one_rebuild(night, monkeypatch):
    done, original = [], rebuild.rebuild

    async def counted(*arguments, **options):
        done.append(await original(*arguments, **options))

    monkeypatch.setattr(rebuild, "rebuild", counted)
    await asyncio.gather(start(night), start(night))
    assert (len(done), await layout(night)) == (1, LAYOUT)


async def test_one_that_waits_for_a_rebuild_takes_over_when_that_process_is_killed(night, monkeypatch):
    refusals, original = [], rebuild.rebuild

    async def noted(*arguments, **options):
        try:
            await original(*arguments, **options)
        except RefusedError as error:
            refusals.append(error)
            raise

    monkeypatch.setattr(rebuild, "rebuild", noted)
    first = multiprocessing.get_context("spawn").Process(target=_stop_half_way, args=[night.settings])
    first.start()
    try:
        _, status = await asyncio.to_thread(os.waitpid, first.pid, os.WUNTRACED)
        assert os.WIFSTOPPED(status)
        second = asyncio.create_task(start(night))
        await eventually(lambda: refusals or second.done())
        assert not second.done()
        assert await layout(night) < LAYOUT
    finally:
        first.kill()
        first.join()
    await second
    assert await layout(night) == LAYOUT


async def test_a_newer_layout_is_refused_and_not_rebuilt(night):
    await sql(night, f"UPDATE mulligan_layout SET version = {LAYOUT + 1}")
    async with Client(night.settings) as client:
        for call in (client.runs.list, client.audit.rebuild):
            with pytest.raises(RefusedError, match="A newer release has used this store"):
                await call()
    assert await layout(night) == LAYOUT + 1


@embedded
async def test_the_log_gets_a_format_that_earlier_releases_refuse_once_none_has_it_open(night):
    def connect():
        return closing(sqlite3.connect(night.settings.home / "log.sqlite"))

    with connect() as earlier:
        assert earlier.execute("PRAGMA user_version").fetchall() == [(1,)]
        with pytest.raises(RefusedError, match="Stop every process"):
            await start(night)
        assert (earlier.execute("PRAGMA user_version").fetchall(), await layout(night)) == ([(1,)], 1)
    await start(night)
    with connect() as later:
        assert later.execute("PRAGMA user_version").fetchone()[0] == FORMAT_VERSION > 1


@embedded
async def test_a_turn_that_the_first_release_has_booked_stays_booked(night):
    free_at_seconds = wall_clock() // SECOND + 3600.25
    with closing(sqlite3.connect(night.settings.home / "log.sqlite")) as earlier, earlier:
        earlier.execute("INSERT INTO turns VALUES ('orders/charge', ?)", [free_at_seconds])
    book = Book("orders/charge", per_second=2, turns=2, of_workflow=True)
    async with open_store(night.settings) as store:
        turns = await store.log.limits.apply(book.key, book.apply, of_workflow=True)
    assert turns == [after(0, free_at_seconds), after(0, free_at_seconds + 0.5)]


@on_kafka
async def test_tables_that_an_earlier_engine_still_uses_are_left_alone(night, monkeypatch):
    monkeypatch.setattr(rebuild, "DEPARTURE_SECONDS", 0)
    log = await KafkaLog.open(KafkaOptions(night.settings.kafka, night.settings.namespace))
    assignments = asyncio.Queue()
    engine = asyncio.create_task(log.share("engines", assignments.put))
    try:
        await assignments.get()
        with pytest.raises(RefusedError, match="Stop every process"):
            await start(night)
        assert await layout(night) == 1
    finally:
        engine.cancel()
        await asyncio.wait([engine])
        await log.close()


@on_kafka
async def test_someone_elses_table_with_the_name_of_a_new_one_is_left_alone(night):
    await sql(night, "CREATE TABLE partition_checkpoints AS SELECT 7 AS km")
    with pytest.raises(RefusedError, match=r"not Mulligan's .*partition_checkpoints"):
        await start(night)
    assert (await sql(night, "SELECT km FROM partition_checkpoints"), await layout(night)) == ([(7,)], 1)


@on_kafka
async def test_users_views_outlive_the_upgrade_and_the_first_release_can_neither_use_nor_undo_it(night):
    await sql(night, "CREATE VIEW mine AS SELECT run FROM run_facts WHERE status = 'queued'")
    await start(night)
    assert (night.runs["queued"],) in await sql(night, "SELECT run FROM mine")
    # 0.1.0 reads this table before it obeys a command or projects an event.
    with pytest.raises(asyncpg.UndefinedTableError):
        await sql(night, "SELECT next_offset FROM checkpoints")
    # Its `rebuild` ends with this.
    with pytest.raises(asyncpg.DependentObjectsStillExistError, match="needs_a_newer_mulligan"):
        await sql(night, "DROP TABLE mulligan_layout")


async def test_a_program_that_opens_an_old_store_keeps_its_standard_output_to_itself(night, capsys, caplog):
    structlog.reset_defaults()

    await start(night)

    assert capsys.readouterr().out == ""
    assert "Rebuilding the tables" in caplog.text
