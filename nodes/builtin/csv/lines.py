"""A CSV file's bytes as lines of text, within bounds."""

import io
from collections.abc import Iterator

from ..tables.archives import OLE_MARK, TEXT_LIMITS, ZIP_MARK
from ..tables.errors import ROW_LIMIT_CHARACTERS, TableError
from ..tables.text import read_text


def row_too_large(line: int) -> TableError:
    return TableError("ROW_TOO_LARGE", "the row is over 16 MB, the limit; is a quote left open?", line)


def read_lines(raw: io.RawIOBase, encoding: str) -> Iterator[str]:
    def encoding_for(start: bytes) -> str:
        if start.startswith((ZIP_MARK, OLE_MARK)):
            raise TableError("NOT_CSV", "this is a zip archive, or a workbook, which `read-excel` reads")
        return encoding

    for number, line in enumerate(read_text(raw, encoding_for, TEXT_LIMITS, by_line=True), 1):
        if len(line) > ROW_LIMIT_CHARACTERS:
            raise row_too_large(number)
        yield line
