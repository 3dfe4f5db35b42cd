"""A file's bytes as lines of text, within bounds."""

import codecs
import gzip
import io
import threading
import zlib
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

from ....core.values import VALUE_LIMIT_BYTES
from ..files.encodings import contradiction

ROW_LIMIT_CHARACTERS = 16 * 1024 * 1024
_EXPANSION_LIMIT = 100

# Text is decoded a block ahead of the lines. Marking bad bytes in place lets us name their line.
_UNDECODABLE = "\udfff"
codecs.register_error("mulligan-mark", lambda error: (_UNDECODABLE, getattr(error, "end", 0)))


class CsvError(Exception):
    def __init__(self, code: str, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.line = line


def row_too_large(line: int) -> CsvError:
    return CsvError("ROW_TOO_LARGE", "the row is over 16 MB, the limit; is a quote left open?", line)


class _Counted(io.BufferedReader):
    size_bytes = 0

    def read(self, size: Any = -1, /) -> bytes:
        content = super().read(size)
        self.size_bytes += len(content)
        return content


def read_lines(raw: io.RawIOBase, encoding: str, stopped: threading.Event) -> Iterator[str]:
    """The lines with their endings, less a byte-order mark."""
    file = _Counted(raw)
    start = file.peek(4)
    if start.startswith(b"PK\x03\x04"):
        raise CsvError("NOT_CSV", "this is a zip archive or an Excel workbook; save it as CSV")
    compressed = start.startswith(b"\x1f\x8b")
    content = gzip.GzipFile(fileobj=file) if compressed else file
    text = io.TextIOWrapper(content, encoding, "mulligan-mark", newline="")
    number = characters = 0
    try:
        if reason := contradiction(content.peek(4), encoding):
            raise CsvError("BAD_ENCODING", reason, 1)
        while line := text.readline(ROW_LIMIT_CHARACTERS + 1):
            number += 1
            characters += len(line)
            if stopped.is_set():
                raise CancelledError
            if _UNDECODABLE in line:
                raise _not_text(encoding, number)
            if "\0" in line:
                message = "this holds a NUL character; the file is damaged, or needs `encoding: utf-16-le`"
                raise CsvError("BAD_ENCODING", message, number)
            if len(line) > ROW_LIMIT_CHARACTERS:
                raise row_too_large(number)
            if compressed and characters > max(VALUE_LIMIT_BYTES, file.size_bytes * _EXPANSION_LIMIT):
                message = f"the archive expands past 64 MB and {_EXPANSION_LIMIT} times its size, the limit"
                raise CsvError("ARCHIVE_TOO_LARGE", message)
            yield line.removeprefix("\ufeff") if number == 1 else line
    except UnicodeError:
        raise _not_text(encoding, number + 1) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise CsvError("BAD_ARCHIVE", f"the gzip archive is damaged or cut short: {error}") from None


def _not_text(encoding: str, line: int) -> CsvError:
    message = f"this is not {encoding} text; set `encoding` to the file's, such as windows-1252 or utf-16"
    return CsvError("BAD_ENCODING", message, line)
