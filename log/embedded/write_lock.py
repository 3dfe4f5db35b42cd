"""Keeps one connection from writing to a SQLite file while another makes a checkpoint of it.

SQLite before 3.51.3 can lose commits if a writer starts the WAL over just as a checkpoint begins; see
https://sqlite.org/wal.html#walresetbug. A COMMIT gives up SQLite's own lock before it makes its checkpoint,
so this one is held from BEGIN until COMMIT has returned. The only other checkpoint is that of the last
connection to close, which has the file to itself.
"""

import fcntl
from pathlib import Path

from ..disk import try_lock


class WriteLock:
    def __init__(self, database: Path) -> None:
        self._file = database.with_name(f"{database.name}-writer").open("ab", buffering=0)

    def try_acquire(self) -> bool:
        return try_lock(self._file)

    def release(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_UN)

    def close(self) -> None:
        self.release()  # a forked child may have the file open too
        self._file.close()
