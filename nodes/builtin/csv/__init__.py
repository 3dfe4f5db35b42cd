"""Reading a CSV file into a row set, and writing rows as one."""

import asyncio
import io
import threading
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from ....expressions.data import is_list
from ...interface import Context, FilePath, NodeError
from ...storage.access import Access
from ...storage.place import finish
from ..files.declarations import file_node, writing_node
from ..files.encodings import Encoding
from ..files.steps import Placing, put, reach, storage_for
from .formatting import format_rows
from .lines import CsvError, read_lines
from .parsing import parse_rows

# A parser waits for reads that need the default pool, so parsers that filled that pool would never end.
_parsers = ThreadPoolExecutor(4, "csv")


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if len(text) != 1 or text in '"\r\n' or text.isalnum():
        raise ValueError("a delimiter is one character, such as ; or |, or the word tab")
    return text


Delimiter = Annotated[str, AfterValidator(_delimiter)]


class ReadConfig(Access):
    path: FilePath
    """The file, of any size, which may be compressed with gzip."""
    delimiter: Delimiter | None = None
    """By default a comma, semicolon, tab or |, whichever the file uses."""
    encoding: Encoding = "utf-8"
    """How its text is stored, such as `windows-1252` or `utf-16`."""
    header_line: int | None = Field(None, ge=1)
    """The line that names the columns. By default the first, less any title."""


class _Feed(io.RawIOBase):
    """Hands a thread the chunks that the event loop reads."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks
        self._loop = asyncio.get_running_loop()
        self._rest = memoryview(b"")
        self._reading: asyncio.Future[bytes] | None = None
        self.stopped = threading.Event()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(asyncio.run_coroutine_threadsafe(self._next(), self._loop).result())
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    async def _next(self) -> bytes:
        if self.stopped.is_set():
            raise asyncio.CancelledError
        self._reading = asyncio.ensure_future(anext(self._chunks, b""))
        return await self._reading

    def stop(self) -> None:
        self.stopped.set()
        if self._reading:
            self._reading.cancel()


@file_node("read-csv", repeatable=True)
async def read_csv(config: ReadConfig, context: Context) -> dict[str, Any]:
    """Read a CSV file as rows: objects keyed by the header, whose cells are text."""

    def parse(feed: _Feed) -> Sequence[Any]:
        rows = context.rows()
        lines = read_lines(feed, config.encoding, feed.stopped)
        for row in parse_rows(lines, config.delimiter, config.header_line):
            rows.add(row)
        return rows.finish()

    async with storage_for(config, context) as storage:
        location = await storage.find(config.path)
        async with storage.read(location) as source:
            feed = _Feed(source.chunks)
            try:
                rows = await asyncio.get_running_loop().run_in_executor(_parsers, parse, feed)
            except CsvError as error:
                message = f"{location}, line {error.line}: {error}" if error.line else f"{location}: {error}"
                details = {"path": location.direct, "line": error.line}
                raise NodeError("data", error.code, message, effect="none", details=details) from None
            finally:
                feed.stop()
    return {"rows": rows, "count": len(rows), "path": location.direct, "size": source.size}


class WriteConfig(Placing):
    path: FilePath
    """The file. Missing folders are made."""
    rows: Any
    """A list of objects, of any length."""
    columns: list[str] | None = Field(None, min_length=1)
    """Which keys to write, in order. By default every key of every row."""
    delimiter: Delimiter = ","
    """What stands between cells."""
    encoding: Encoding = "utf-8"
    """How the text is stored. Excel recognises `utf-8-sig`."""
    guard_formulas: bool = True
    """Put an apostrophe before text that a spreadsheet would run. Turn it off for a program's file."""


@writing_node("write-csv")
async def write_csv(config: WriteConfig, context: Context) -> dict[str, Any]:
    """Write rows as a CSV file in which, by default, no cell is a formula."""
    if not is_list(config.rows):
        raise NodeError("data", "NOT_A_LIST", "`rows` must be a list of objects", effect="none")
    pieces = format_rows(
        config.rows, config.columns, config.delimiter, config.encoding, config.guard_formulas
    )

    async def chunks() -> AsyncIterator[bytes]:
        while (piece := await finish(asyncio.to_thread(next, pieces, None))) is not None:
            if piece:
                yield piece

    async with storage_for(config, context) as storage:
        [location] = await reach(storage, context, config.path)
        target = await storage.target(location, None, config.overwrite)
        written = await put(storage, target, chunks(), config)
    return {**written, "rows": config.rows, "count": len(config.rows)}
