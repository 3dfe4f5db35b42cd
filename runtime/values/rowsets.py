"""Lists of any length in the payload store: pages of JSON lines, and a manifest that names the pages.

A page with masks in it has a second payload, with the notes of its rows.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, overload

from ...core.values import VALUE_LIMIT_BYTES, Inline, Masked, Row, Rows, payload_key
from ...log.interface import Payloads
from ...nodes.interface import StoredRows, too_large
from ...nodes.jsontext import decode, to_text
from ..secrets.keyring import Keyring
from ..secrets.masks import Notes, restored
from .reader import Reader

PAGE_BYTES = 256 * 1024


class _Manifest(NamedTuple):
    keys: list[str]
    starts: list[int]  # the first row of each page, then the count of rows
    sizes: list[int]
    masks: dict[int, str]  # by page: the key of its notes


def _parse_manifest(content: bytes) -> _Manifest:
    pages = decode(content)["pages"]
    starts = [0, *accumulate(page["rows"] for page in pages)]
    masks = {number: page["masks"] for number, page in enumerate(pages) if "masks" in page}
    return _Manifest([page["key"] for page in pages], starts, [page["size"] for page in pages], masks)


def _parse_page(content: bytes) -> list[str]:
    return content.decode().split("\n")


def page_keys(rows: Rows | Row, payloads: Payloads) -> list[str]:
    """The keys of the pages of a row set, which it needs beside its own."""
    manifest = _parse_manifest(payloads.get(rows.key))
    return [*manifest.keys, *manifest.masks.values()]


class RowSet(StoredRows):
    """Rows that are read as they are used. Reading blocks, and gives a fresh copy of the row each time."""

    __slots__ = ("_reader", "value")

    def __init__(self, value: Rows, reader: Reader) -> None:
        self.value = value
        self._reader = reader

    def __len__(self) -> int:
        return self.value.count

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        chosen = range(self.value.start, self.value.start + self.value.count)[index]
        if isinstance(chosen, int):
            return self._row(chosen)
        if chosen.step == 1:
            return RowSet(Rows(self.value.key, chosen.start, len(chosen)), self._reader)
        if self.size_bytes > VALUE_LIMIT_BYTES:
            raise too_large("the list")
        return [self._row(position) for position in chosen]

    def __iter__(self) -> Iterator[Any]:
        manifest = self._manifest()
        start, stop = self.value.start, self.value.start + self.value.count
        for page in self._pages(manifest):
            first = manifest.starts[page]
            text = ",".join(self._page(manifest, page)[max(start - first, 0) : stop - first])
            self._reader.spend(len(text))
            rows = decode(f"[{text}]")
            if self._reader.unseal and page in manifest.masks:
                notes = self._notes(manifest, page)
                for position, row in enumerate(rows, max(start, first)):
                    yield self._true(row, notes.get(str(position - first)), position)
            else:
                yield from rows

    @property
    def has_masks(self) -> bool:
        manifest = self._manifest()
        return any(page in manifest.masks for page in self._pages(manifest))

    def noted(self, index: int) -> tuple[Any, Notes | None]:
        """A row as it is shown, and its notes."""
        manifest, position = self._manifest(), self.value.start + index
        page = bisect_right(manifest.starts, position) - 1
        line = position - manifest.starts[page]
        notes = self._notes(manifest, page).get(str(line)) if page in manifest.masks else None
        return decode(self._page(manifest, page)[line]), notes

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RowSet | list):
            return NotImplemented
        if isinstance(other, RowSet) and other.value == self.value:
            return True
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"<{len(self)} rows>"

    @property
    def size_bytes(self) -> int:
        """The size of the pages that hold these rows."""
        manifest = self._manifest()
        return sum(manifest.sizes[page] for page in self._pages(manifest))

    def _manifest(self) -> _Manifest:
        return self._reader.read(self.value.key, _parse_manifest, self._reader.pages, 2)

    def _pages(self, manifest: _Manifest) -> range:
        if not self.value.count:
            return range(0)
        last = self.value.start + self.value.count - 1
        return range(bisect_right(manifest.starts, self.value.start) - 1, bisect_right(manifest.starts, last))

    def _page(self, manifest: _Manifest, page: int) -> list[str]:
        return self._reader.read(manifest.keys[page], _parse_page, self._reader.pages, 2)

    def _notes(self, manifest: _Manifest, page: int) -> dict[str, Notes]:
        notes: dict[str, Notes] = self._reader.read(manifest.masks[page], decode, self._reader.pages, 6)
        return notes

    def _row(self, position: int) -> Any:
        return self._true(*self.noted(position - self.value.start), position)

    def _true(self, row: Any, notes: Notes | None, position: int) -> Any:
        unseal = self._reader.unseal
        return restored(row, notes, unseal, where=f"rows.{position}") if notes and unseal else row


class RowSetWriter:
    """Holds one page in memory. With a `keyring`, it masks the secrets in that."""

    def __init__(self, run: str, reader: Reader, keyring: Keyring | None = None) -> None:
        self._run = run
        self._reader = reader
        self._keyring = keyring
        self._lines: list[str] = []
        self._notes: dict[int, str] = {}  # by line, as JSON
        self._size = 0
        self._pages: list[dict[str, Any]] = []

    def add(self, row: Any) -> None:
        self.add_text(to_text(row))

    def add_value(self, row: Inline | Masked) -> None:
        self.add_text(self._shown(row, len(self._lines)))

    def _shown(self, row: Inline | Masked, line: int) -> str:
        if isinstance(row, Inline):
            return row.json
        assert isinstance(row.value, Inline)
        assert isinstance(row.masks, Inline)
        self._notes[line] = row.masks.json
        return row.value.json

    def add_text(self, line: str) -> None:
        """Add a row that is already compact JSON."""
        if len(line) > VALUE_LIMIT_BYTES:
            raise too_large("a row")
        self._lines.append(line)
        self._size += len(line) + 1
        if self._size >= PAGE_BYTES:
            self._flush()

    def finish(self) -> RowSet:
        self._flush()
        key = self._put(to_text({"pages": self._pages}).encode())
        return RowSet(Rows(key, 0, sum(page["rows"] for page in self._pages)), self._reader)

    def _flush(self) -> None:
        if not self._lines:
            return
        lines, scrubber = self._lines, self._keyring.scrubber if self._keyring else None
        # One search of the whole page spares nearly every row a search of its own.
        if scrubber and scrubber.may_find(",".join(lines)):
            lines = [self._shown(scrubber.value(text), line) for line, text in enumerate(lines)]
        content = "\n".join(lines).encode()
        page = {"key": self._put(content), "rows": len(lines), "size": len(content)}
        if self._notes:
            notes = ",".join(f'"{line}":{notes}' for line, notes in self._notes.items())
            page["masks"] = self._put(f"{{{notes}}}".encode())
        self._pages.append(page)
        self._lines, self._notes, self._size = [], {}, 0

    def _put(self, content: bytes) -> str:
        key = payload_key(self._run, content)
        self._reader.payloads.put(key, content)
        return key
