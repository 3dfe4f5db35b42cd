"""From a file in any place, through a parser in a thread, to a row set."""

import asyncio
import errno
import io
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any

from ...interface import Context, FilePath, NodeError
from ...storage.access import Access
from ...storage.location import Location
from ...storage.place import finish
from ..files.steps import storage_for
from .archives import in_proportion
from .errors import TableError

Rows = Iterable[dict[str, Any]]

# A parser waits for reads that need the default pool, so parsers that filled that pool would never end.
_streaming = ThreadPoolExecutor(4, "streamed-tables")
# These may take an hour each, while a streamed file keeps its source open and has a short timeout.
_copying = ThreadPoolExecutor(4, "copied-tables")


class Reading(Access):
    path: FilePath


class _Feed(io.RawIOBase):
    """Hands a thread the chunks that the event loop reads."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks
        self._loop = asyncio.get_running_loop()
        self._rest = memoryview(b"")
        self._reading: asyncio.Future[bytes] | None = None
        self._stopped = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(asyncio.run_coroutine_threadsafe(self._next(), self._loop).result())
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    async def _next(self) -> bytes:
        if self._stopped:
            raise asyncio.CancelledError
        self._reading = asyncio.ensure_future(anext(self._chunks, b""))
        return await self._reading

    def stop(self) -> None:
        self._stopped = True
        if self._reading:
            self._reading.cancel()


async def read_streamed(
    config: Reading, context: Context, parse: Callable[[io.RawIOBase], Rows]
) -> dict[str, Any]:
    """The step's output, for a format that is parsed as it arrives."""
    async with storage_for(config, context) as storage:
        location = await storage.find(config.path)
        async with storage.read(location) as source:
            feed = _Feed(source.chunks)
            try:
                return await _stored(_streaming, lambda: parse(feed), context, location, source.size)
            finally:
                feed.stop()


async def read_copied(
    config: Reading, context: Context, parse: Callable[[IO[bytes]], Rows]
) -> dict[str, Any]:
    """The step's output, for a format whose parser goes back and forth in the file.

    The copy has no name, so a crash leaves nothing behind. Closing it stops the parser.
    """
    with _room_for_copy(), tempfile.TemporaryFile() as copy:
        async with storage_for(config, context) as storage:
            location = await storage.find(config.path)
            async with storage.read(location) as source:
                async for chunk in source.chunks:
                    await finish(asyncio.to_thread(copy.write, chunk))
        size = copy.tell()
        copy.seek(0)
        return await _stored(_copying, lambda: in_proportion(parse(copy), size), context, location, size)


@contextmanager
def _room_for_copy() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        message = "there is no room to read the file; free some on the engine's machine, or set TMPDIR"
        raise NodeError("server", "NO_SPACE", message, effect="none") from None


async def _stored(
    threads: ThreadPoolExecutor, parse: Callable[[], Rows], context: Context, location: Location, size: int
) -> dict[str, Any]:
    stopped = threading.Event()

    def store() -> Sequence[Any]:
        rows = context.rows()
        for row in parse():
            if stopped.is_set():
                raise CancelledError
            rows.add(row)
        return rows.finish()

    try:
        rows = await asyncio.get_running_loop().run_in_executor(threads, store)
    except TableError as error:
        where = "".join(f", {name} {part!r}" for name, part in error.place.items() if part)
        details = {"path": location.direct, **error.place}
        raise NodeError(
            "data", error.code, f"{location}{where}: {error}", effect="none", details=details
        ) from None
    finally:
        stopped.set()
    return {"rows": rows, "count": len(rows), "path": location.direct, "size": size}
