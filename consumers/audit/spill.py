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
CREATE TABLE successes (
    far_side TEXT, log_partition INT, at INT, log_offset INT, PRIMARY KEY (far_side, log_partition)
) WITHOUT ROWID;
"""
_KEEP_LAST = """INSERT INTO successes VALUES (?, ?, ?, ?) ON CONFLICT (far_side, log_partition)
DO UPDATE SET at = excluded.at, log_offset = excluded.log_offset WHERE excluded.log_offset > log_offset"""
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

    def note_success(self, far_side: str, at: int, record: Spilled) -> None:
        """Many streams write to one row of that table, and the last in the log's order wins."""
        self._connection.execute(_KEEP_LAST, [far_side, record.partition, at, record.offset])

    def last_successes(self) -> Iterator[list[tuple[str, int, int]]]:
        """Pages of far side, partition and time."""
        rows = self._connection.execute("SELECT far_side, log_partition, at FROM successes")
        while page := rows.fetchmany(_PAGE_EVENTS):
            yield page

    def close(self) -> None:
        self._connection.close()
