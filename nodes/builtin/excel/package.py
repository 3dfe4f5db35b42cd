"""The zip archive of an .xlsx workbook, whose parts are read within bounds."""

import zipfile
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import IO, Any
from xml.etree.ElementTree import Element

from openpyxl.xml.constants import REL_NS, SHEET_MAIN_NS

from ..tables.archives import MARKUP_LIMITS, refuse_bomb
from ..tables.errors import TableError
from ..tables.markup import split_name, subtrees
from .sheets import damaged, not_excel

_BLOCK_BYTES = 256 * 1024
_INDEX_LIMIT_BYTES = 16 * 1024 * 1024
_STRICT = {
    "http://purl.oclc.org/ooxml/spreadsheetml/main": SHEET_MAIN_NS,
    "http://purl.oclc.org/ooxml/officeDocument/relationships": REL_NS,
}


@lru_cache(1024)
def tag(name: str) -> str:
    """As openpyxl expects it, also of a workbook that was saved as Strict Open XML."""
    return f"{{{SHEET_MAIN_NS}}}{split_name(name)[1]}"


def _key(part: str) -> str:
    """Excel finds a part in any case, and with either kind of slash."""
    return part.replace("\\", "/").lower()


class Package(zipfile.ZipFile):
    def __init__(self, file: IO[bytes], size_bytes: int) -> None:
        super().__init__(file)
        # zipfile reads no more of a deflated part than its stated size, so a false size gains nothing.
        refuse_bomb(sum(part.file_size for part in self.filelist), size_bytes, MARKUP_LIMITS)
        if any(
            part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in self.filelist
        ):
            raise not_excel("a zip archive that Excel cannot open; unpack it")
        self.NameToInfo = {_key(part.filename): part for part in self.filelist}
        if "xl/workbook.bin" in self:
            raise not_excel("a binary workbook (.xlsb); save it as .xlsx")
        if "content.xml" in self:
            raise not_excel("an OpenDocument file (.ods); save it as .xlsx")
        if "[Content_Types].xml" not in self or "word/document.xml" in self:
            raise not_excel("a zip archive, but not a workbook")

    def __contains__(self, part: str) -> bool:
        return _key(part) in self.NameToInfo

    def getinfo(self, name: str) -> zipfile.ZipInfo:
        return super().getinfo(_key(name))

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        """For openpyxl, which parses the workbook's index whole, and expands any entity in it."""
        if self.getinfo(name).file_size > _INDEX_LIMIT_BYTES:
            raise TableError("ARCHIVE_TOO_LARGE", f"its part {name} is over 16 MB, the limit")
        list(self.elements(name))
        content = b"".join(self._blocks(name))
        for strict, usual in _STRICT.items():
            content = content.replace(strict.encode(), usual.encode())
        return content

    def elements(self, part: str, *names: str, parent: str | None = None) -> Iterator[Element]:
        tags, within = set(map(tag, names)), parent and tag(parent)

        def wanted(path: list[str]) -> bool:
            # What is written in two ways counts once: as the fallback that follows the choice.
            return (
                tag(path[-1]) in tags
                and (not within or within in map(tag, path))
                and tag("Choice") not in map(tag, path)
            )

        try:
            yield from subtrees(self._blocks(part), wanted, tag)
        except TableError as error:
            reason = f"in its part {part}, {error}"
            raise (damaged(reason) if error.code == "BAD_XML" else TableError(error.code, reason)) from None

    def mentions(self, part: str, word: bytes) -> bool:
        """Far quicker than parsing."""
        last = b""
        for block in self._blocks(part):
            if word in last[-len(word) :] + block or b"\0" in block:  # UTF-16 would hide it
                return True
            last = block
        return False

    def _blocks(self, part: str) -> Iterator[bytes]:
        with self.open(part) as content:
            yield from iter(partial(content.read, _BLOCK_BYTES), b"")
