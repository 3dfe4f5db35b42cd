"""A copy of the log in a temporary file, from which it is read back a stream at a time."""

import sqlite3
from collections.abc import AsyncGenerator, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...log.interface import Batch

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -32000;
CREATE TABLE events (stream TEXT, seq INT, type TEXT, log_partition INT, log_offset INT, data BLOB);
CREATE INDEX events_by_stream ON events (stream);
CREATE TABLE payloads (key TEXT PRIMARY KEY) WITHOUT ROWID;
"""
_PAGE_EVENTS = 200


class Spilled(NamedTuple):
    """A record and its place. The first three fields are the record's labels, not read from `data`."""

    stream: str
    seq: int
    type: str
    partition: int
    offset: int
    data: bytes


class Spill:
    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path)
        self._connection.executescript(_TABLES)

    def add(self, batch: Batch) -> None:
        rows = (
            (stream, seq, kind, batch.partition, offset, data)
            for offset, (stream, seq, kind, data) in zip(batch.offsets, batch.records, strict=True)
        )
        self._connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", rows)

    def by_stream(self) -> Iterator[Spilled]:
        """Within a stream, in the order of the log."""
        return map(Spilled._make, self._connection.execute("SELECT * FROM events ORDER BY stream, rowid"))

    def of(self, stream: str) -> Iterator[bytes]:
        query = "SELECT data FROM events WHERE stream = ? ORDER BY rowid"
        return (data for (data,) in self._connection.execute(query, [stream]))

    async def history(self, stream: str, since_last: str | None) -> AsyncGenerator[Sequence[bytes], None]:
        """Always from the first event, since an audit takes no summary on trust."""
        events = self.of(stream)
        while page := list(islice(events, _PAGE_EVENTS)):
            yield page

    def first_sight_of(self, key: str) -> bool:
        return bool(self._connection.execute("INSERT OR IGNORE INTO payloads VALUES (?)", [key]).rowcount)

    def close(self) -> None:
        self._connection.close()
