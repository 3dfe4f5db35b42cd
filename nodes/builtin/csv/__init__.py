"""Reading a CSV file into a row set, and writing rows as one."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from ....expressions.data import is_list
from ...interface import Context, FilePath, NodeError
from ...storage.place import finish
from ..files.declarations import file_node, writing_node
from ..files.encodings import Encoding
from ..files.steps import Placing, put, reach, storage_for
from ..tables.reading import Reading, read_streamed
from .formatting import format_rows
from .lines import read_lines
from .parsing import parse_rows


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", "\\t") else text
    if len(text) != 1 or text in '"\r\n' or text.isalnum():
        raise ValueError("a delimiter is one character, such as ; or |, or the word tab")
    return text


Delimiter = Annotated[str, AfterValidator(_delimiter)]


class ReadConfig(Reading):
    path: FilePath
    """The file, of any size, which may be compressed with gzip."""
    delimiter: Delimiter | None = None
    """By default a comma, semicolon, tab or |, whichever the file uses."""
    encoding: Encoding = "utf-8"
    """How its text is stored, such as `windows-1252` or `utf-16`."""
    header_line: int | None = Field(None, ge=1)
    """The line that names the columns. By default the first, less any title."""


@file_node("read-csv", repeatable=True, only_reads=True)
async def read_csv(config: ReadConfig, context: Context) -> dict[str, Any]:
    """Read a CSV file as rows: objects keyed by the header, whose cells are text."""
    return await read_streamed(
        config,
        context,
        lambda feed: parse_rows(read_lines(feed, config.encoding), config.delimiter, config.header_line),
    )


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
