"""No connection writes while another's COMMIT may be making a checkpoint, on which old SQLite loses data."""

import sqlite3
from contextlib import closing

import pytest

from mulligan.core.errors import UnreachableError
from mulligan.log.embedded import database
from mulligan.log.embedded.log import EmbeddedLog
from mulligan.log.embedded.write_lock import WriteLock
from mulligan.projections import sqlite
from mulligan.projections.statements import Statement
from tests.log.helpers import message


@pytest.fixture(params=["log.sqlite", "projections.sqlite"])
def path(request, tmp_path):
    return tmp_path / request.param


@pytest.fixture
def open_writer(path, stack):
    """Gives a function that makes one commit, through a connection of its own."""

    async def opened():
        if path.name == "log.sqlite":
            log = await EmbeddedLog.open(path.parent)
            stack.push_async_callback(log.close)
            return lambda: log.send([message("a")])
        tables = sqlite.SqliteDatabase(path)
        stack.push_async_callback(tables.close)
        return lambda: tables.write([], [Statement("UPDATE mulligan_layout SET version = version", {})])

    return opened


async def test_others_are_kept_out_until_a_commit_has_returned(path, open_writer, monkeypatch):
    free_after_commit = []

    def is_free():
        with closing(WriteLock(path)) as other:
            return other.try_acquire()

    class Watched(sqlite3.Connection):
        def execute(self, sql, *values):
            cursor = super().execute(sql, *values)
            if sql == "COMMIT":
                free_after_commit.append(is_free())
            return cursor

        def __exit__(self, *exception):
            super().__exit__(*exception)
            free_after_commit.append(is_free())

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *given, **named: connect(*given, **named, factory=Watched))
    await (await open_writer())()
    assert free_after_commit == [False]
    assert is_free()


async def test_a_writer_waits_for_one_whose_commit_has_not_returned(path, open_writer, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.05)
    write = await open_writer()
    with closing(WriteLock(path)) as other:
        assert other.try_acquire()
        with pytest.raises(UnreachableError, match="locked for too long"):
            await write()
    await write()
