"""A file's bytes as text, unpacked if they are gzip."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..files.encodings import contradiction
from .archives import Limits, refuse_bomb
from .errors import ROW_LIMIT_CHARACTERS, TableError

_START_BYTES = 1024
_BLOCK_CHARACTERS = 256 * 1024

# Text is decoded a block ahead of its use. Marking bad bytes in place lets us name their line.
_UNDECODABLE = "\udfff"
codecs.register_error("mulligan-mark", lambda error: (_UNDECODABLE, getattr(error, "end", 0)))


class _Counted(io.BufferedReader):
    size_bytes = 0

    def read(self, size: Any = -1, /) -> bytes:
        content = super().read(size)
        self.size_bytes += len(content)
        return content


@contextmanager
def _gzip_errors() -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise TableError("BAD_ARCHIVE", f"the gzip archive is damaged or cut short: {error}") from None


def read_text(
    raw: io.RawIOBase, encoding_for: Callable[[bytes], str], limits: Limits, by_line: bool
) -> Iterator[str]:
    """Lines with their endings, or else blocks, less a byte-order mark.

    `encoding_for` gets the first bytes, and may refuse the file by them.
    """
    file = _Counted(raw)
    compressed = file.peek(2).startswith(b"\x1f\x8b")
    content = gzip.GzipFile(fileobj=file) if compressed else file
    with _gzip_errors():
        start = content.peek(_START_BYTES)
        encoding = encoding_for(start)
        if reason := contradiction(start, encoding):
            raise TableError("BAD_ENCODING", reason, 1)
        text = io.TextIOWrapper(content, encoding, "mulligan-mark", newline="" if by_line else None)
        read = partial(text.readline, ROW_LIMIT_CHARACTERS + 1)
        line, characters = 1, 0
        try:
            for piece in iter(read if by_line else partial(text.read, _BLOCK_CHARACTERS), ""):
                if _UNDECODABLE in piece:
                    raise _not_text(encoding, line + piece.count("\n", 0, piece.index(_UNDECODABLE)))
                if "\0" in piece:
                    message = (
                        "this holds a NUL character; the file is damaged, or needs `encoding: utf-16-le`"
                    )
                    raise TableError("BAD_ENCODING", message, line + piece.count("\n", 0, piece.index("\0")))
                if compressed:
                    refuse_bomb(characters + len(piece), file.size_bytes, limits)
                yield piece if characters else piece.removeprefix("\ufeff")
                characters += len(piece)
                line += 1 if by_line else piece.count("\n")
        except UnicodeError:
            raise _not_text(encoding, line) from None


def _not_text(encoding: str, line: int) -> TableError:
    message = f"this is not {encoding} text; set `encoding` to the file's, such as windows-1252 or utf-16"
    return TableError("BAD_ENCODING", message, line)
