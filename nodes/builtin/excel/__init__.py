"""Reading a sheet of an Excel workbook into a row set."""

from collections.abc import Iterator
from typing import IO, Annotated, Any

from pydantic import Field

from ...interface import Context, FilePath
from ..files.declarations import file_node
from ..tables.errors import TableError
from ..tables.reading import Reading, read_copied
from .opening import choose_sheet, open_workbook
from .rows import read_table


class ReadConfig(Reading):
    path: FilePath
    """The workbook: .xlsx, .xlsm or .xls."""
    sheet: str | Annotated[int, Field(ge=1)] | None = None
    """The sheet's name, or its place from 1. By default the only one that is visible and not empty."""
    header_row: int | None = Field(None, ge=1)
    """The row that names the columns. By default the first, less any title."""


@file_node("read-excel", repeatable=True, only_reads=True, timeout_seconds=3600)
async def read_excel(config: ReadConfig, context: Context) -> dict[str, Any]:
    """Read a sheet of an Excel workbook as rows: objects keyed by the header, whose cells are text."""
    about: dict[str, Any] = {}

    def parse(file: IO[bytes]) -> Iterator[dict[str, str]]:
        sheets = open_workbook(file)
        sheet = choose_sheet(sheets, config.sheet)
        about.update(sheet=sheet.name, sheets=[each.name for each in sheets if each.visible])
        try:
            yield from read_table(sheet, config.header_row)
        except TableError as error:
            error.sheet = sheet.name
            raise

    return await read_copied(config, context, parse) | about
