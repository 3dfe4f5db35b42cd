"""An XML file's bytes, in whatever encoding, as blocks of UTF-8."""

import io
import re
from collections.abc import Iterator
from typing import IO, Any

from ..files.encodings import marked_encoding, text_encoding
from ..tables.archives import MARKUP_LIMITS, OLE_MARK, ZIP_MARK
from ..tables.errors import TableError
from ..tables.text import read_text

_DECLARED = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["']""")
_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*\?>")
# Unless a document stands alone, expat drops from an attribute any entity that an unread DTD might declare.
_STANDALONE = '<?xml version="1.0" standalone="yes"?>'


class _Pass(io.RawIOBase):
    """Reads a file from its start, and leaves it open."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        file.seek(0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._file.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)


def read_blocks(file: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    def encoding_for(start: bytes) -> str:
        if start.startswith((ZIP_MARK, OLE_MARK)):
            raise TableError("NOT_XML", "this is a zip archive, or a workbook, which `read-excel` reads")
        return encoding or marked_encoding(start) or _declared(start)

    blocks = read_text(_Pass(file), encoding_for, MARKUP_LIMITS, by_line=False)
    first = next(blocks, "")
    if not first.strip():
        raise TableError("EMPTY_FILE", "the file is empty")
    if not first.lstrip().startswith("<"):
        raise TableError("NOT_XML", f"this is not XML; it begins with {first.lstrip()[:20]!r}")
    if re.match(r"\s*<(!doctype\s+)?html\b", first, re.IGNORECASE):
        raise TableError("NOT_XML", "this is a web page, not XML")
    declaration = found[0] if (found := _DECLARATION.match(first)) else ""
    yield (_STANDALONE + "\n" * declaration.count("\n") + first[len(declaration) :]).encode()
    yield from map(str.encode, blocks)


def _declared(start: bytes) -> str:
    found = _DECLARED.match(start)
    try:
        name = text_encoding(found[1].decode()) if found else "utf-8"
    except ValueError as error:
        raise TableError("BAD_ENCODING", f"as the file declares it, {error} as `encoding`", 1) from None
    # The declaration was legible as ASCII, so it is wrong about UTF-16. What says Latin-1 often has a €.
    return {"utf-16": "utf-8", "iso8859-1": "cp1252"}.get(name, name)
