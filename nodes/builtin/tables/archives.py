"""Files that hold more than their size shows, within bounds."""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from ....core.values import VALUE_LIMIT_BYTES
from .errors import TableError

ZIP_MARK = b"PK\x03\x04"
OLE_MARK = b"\xd0\xcf\x11\xe0"  # of an .xls file, and of any workbook with a password
_ROWS_TIMES = 1000

Limits = tuple[tuple[int, int], ...]
"""Each is megabytes and a multiple of the packed size. An archive may pass one of the two, but not both."""
TEXT_LIMITS: Limits = ((64, 100),)
MARKUP_LIMITS: Limits = (*TEXT_LIMITS, (4, 500))  # 64 MB of empty elements take a minute to parse


def refuse_bomb(unpacked_bytes: int, packed_bytes: int, limits: Limits) -> None:
    for megabytes, times in limits:
        if unpacked_bytes > max(megabytes * 1024 * 1024, packed_bytes * times):
            message = f"the archive expands past {megabytes} MB and {times} times its size, the limit"
            raise TableError("ARCHIVE_TOO_LARGE", message)


def in_proportion(rows: Iterable[dict[str, Any]], file_bytes: int) -> Iterator[dict[str, Any]]:
    """For formats that can spell a long text or name once, and have it stand in every row."""
    left_bytes = max(VALUE_LIMIT_BYTES, file_bytes * _ROWS_TIMES)
    for row in rows:
        left_bytes -= len(orjson.dumps(row))
        if left_bytes < 0:
            message = f"the rows expand past 64 MB and {_ROWS_TIMES:,} times the file's size, the limit"
            raise TableError("ARCHIVE_TOO_LARGE", message)
        yield row
