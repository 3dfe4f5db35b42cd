"""Rows as the bytes of a CSV file."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...interface import NodeError
from ...jsontext import encode
from ..files.encodings import refuse_lookalikes

_PIECE_CHARACTERS = 256 * 1024
_PIECE_ROWS = 10_000

# Spreadsheets skip leading space, and some accept the full-width signs.
_FORMULA = re.compile(r"[\t\r]|[\s\0\ufeff]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(
    r" *[-+][$€£]?(\d+([.,'\u2019]\d+|[ \xa0\u202f]\d{3}(?!\d))*[.,]?|[.,]\d+)"
    r"([eE][-+]?\d+)?([ \xa0]?[%$€£])? *|-"
)


def _plain(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else str(value) if type(value) is int else encode(value).decode()


def _guarded(value: Any) -> str:
    """An apostrophe goes before text that a spreadsheet would run."""
    if not isinstance(value, str):
        return _plain(value)
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def format_rows(
    rows: Sequence[Any], columns: list[str] | None, delimiter: str, encoding: str, guard_formulas: bool
) -> Iterator[bytes]:
    """The file in pieces that each take little time, some of them empty, so that the caller can stop."""
    if columns is None:
        keys: dict[str, Any] = {}
        for number, row in enumerate(rows, 1):
            keys.update(_checked(row, number))
            if not number % _PIECE_ROWS:
                yield b""
        columns = list(keys)
    if not columns:
        return
    cell_text = _guarded if guard_formulas else _plain
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter)
    encoder = codecs.getincrementalencoder(encoding)()

    def drain() -> bytes:
        text = buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()
        try:
            refuse_lookalikes(text, encoding)
            return encoder.encode(text)
        except UnicodeEncodeError as error:
            start = text.rfind("\n", 0, error.start) + 1
            excerpt = text[max(start, error.start - 60) : error.end]
            message = f"{encoding} cannot store the {text[error.start]!r} in {excerpt!r}"
            raise NodeError("data", "BAD_ENCODING", message, effect="none") from None

    writer.writerow(map(cell_text, columns))
    absent = set(columns) if rows else set()
    for number, row in enumerate(rows, 1):
        writer.writerow([cell_text(_checked(row, number).get(column)) for column in columns])
        if absent:
            absent.difference_update(row)
        if buffer.tell() >= _PIECE_CHARACTERS:
            yield drain()
    if absent:
        message = f"no row has {', '.join(map(repr, sorted(absent)))}, which `columns` names"
        raise NodeError("data", "MISSING_FIELD", message, effect="none")
    yield drain()


def _checked(row: Any, number: int) -> Mapping[str, Any]:
    if not isinstance(row, dict):
        raise NodeError("data", "BAD_ROW", f"row {number} of `rows` is not an object", effect="none")
    return row
