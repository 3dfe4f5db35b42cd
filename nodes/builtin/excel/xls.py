"""The sheets of an .xls workbook, through xlrd."""

import io
from collections.abc import Iterator
from functools import partial
from typing import IO

import olefile
import xlrd

from ..tables.errors import TableError
from .cells import cell_text, format_code
from .sheets import Merge, Row, Sheet, damage, damaged, not_excel, protected

_LIMIT_BYTES = 128 * 1024 * 1024


def xls_sheets(file: IO[bytes], size_bytes: int) -> list[Sheet]:
    try:
        book = xlrd.open_workbook(
            file_contents=_stream(file, size_bytes),
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise protected() from None
        raise
    return [
        Sheet(
            name,
            not book._sheet_visibility[index],
            partial(_rows, book, index),
            partial(_merges, book, index),
        )
        for index, name in enumerate(book.sheet_names())
    ]


def _stream(file: IO[bytes], size_bytes: int) -> bytes:
    """xlrd's own reader of the container never ends on a chain of sectors that forms a ring."""
    container = olefile.OleFileIO(file)
    if container.exists("EncryptedPackage"):
        raise protected()
    name = next(filter(container.exists, ("Workbook", "Book")), None)
    if not name:
        raise not_excel("an Office file with no workbook in it")
    if size_bytes > _LIMIT_BYTES:
        raise TableError("FILE_TOO_LARGE", "the .xls file is over 128 MB, the limit; save it as .xlsx")
    if max(container.get_size(name), container.root.size) > size_bytes:
        raise damaged("it is shorter than it says")
    return bytes(container.openstream(name).read())


def _rows(book: xlrd.Book, index: int) -> Iterator[Row]:
    with damage():
        sheet = book.sheet_by_index(index)
        codes = {key: each.format_str for key, each in book.format_map.items() if each.format_str}
        formats = {each.xf_index: format_code(each.format_key, codes) for each in book.xf_list}
        for number in range(sheet.nrows):
            cells = {}
            for column, cell in enumerate(sheet.row(number), 1):
                value: object = cell.value
                if cell.ctype == xlrd.XL_CELL_BOOLEAN:
                    value = bool(value)
                elif cell.ctype == xlrd.XL_CELL_ERROR:
                    value = xlrd.error_text_from_code[int(cell.value)]
                text = cell_text(value, formats.get(cell.xf_index, "General"), bool(book.datemode))
                if text.strip():
                    cells[column] = text
            if cells:
                yield Row(number + 1, cells)


def _merges(book: xlrd.Book, index: int) -> list[Merge]:
    with damage():
        ranges = book.sheet_by_index(index).merged_cells
    return [Merge(top + 1, left + 1, bottom, right) for top, bottom, left, right in ranges]
