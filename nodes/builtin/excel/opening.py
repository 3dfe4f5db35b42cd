"""Telling a workbook's format by its content, since names lie, and finding the sheet to read."""

import io
from typing import IO

from ..tables.archives import OLE_MARK, ZIP_MARK
from ..tables.errors import TableError
from .sheets import Sheet, damage, not_excel
from .xls import xls_sheets
from .xlsx import xlsx_sheets


def open_workbook(file: IO[bytes]) -> list[Sheet]:
    start = file.read(1024)
    size_bytes = file.seek(0, io.SEEK_END)
    file.seek(0)
    with damage():
        if start.startswith(ZIP_MARK):
            return xlsx_sheets(file, size_bytes)
        if start.startswith(OLE_MARK):
            return xls_sheets(file, size_bytes)
    if not start:
        raise TableError("EMPTY_FILE", "the file is empty")
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<"):
        raise not_excel("a web page or XML, not a workbook; save it as .xlsx, or use `read-xml`")
    raise not_excel("not a workbook, whatever its name; if it is text, use `read-csv`")


def choose_sheet(sheets: list[Sheet], wanted: str | int | None) -> Sheet:
    visible = [sheet for sheet in sheets if sheet.visible]
    if wanted is None:
        filled = [sheet for sheet in visible if len(visible) == 1 or next(sheet.rows(), None)]
        if not filled:
            raise TableError("EMPTY_FILE", "every visible sheet is empty")
        if len(filled) > 1:
            raise TableError("AMBIGUOUS_SHEET", f"set `sheet` to one of {_names(filled)}")
        return filled[0]
    for sheet in sheets:
        if sheet.name.strip().casefold() == str(wanted).strip().casefold():
            return sheet
    if isinstance(wanted, int) and wanted <= len(visible):
        return visible[wanted - 1]
    raise TableError("NO_SUCH_SHEET", f"there is no sheet {wanted!r}, only {_names(visible)}")


def _names(sheets: list[Sheet]) -> str:
    return ", ".join(repr(sheet.name) for sheet in sheets)
