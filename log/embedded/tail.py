"""The latest commits of this process, which its own followers then need not read back from the file."""

from ..interface import Batch, Record
from ..limits import size_bytes

_CAPACITY_BYTES = 8 * 1024 * 1024
_AT_ONCE = 2000
_RECORD_OVERHEAD_BYTES = 200


class Tail:
    def __init__(self) -> None:
        self.followers = 0
        self._batches: dict[int, tuple[Batch, int]] = {}  # by first offset, oldest first, with their sizes
        self._bytes = 0

    def add(self, batch: Batch | None) -> None:
        if batch is None or not self.followers:
            return
        size = size_bytes(batch.records) + len(batch.records) * _RECORD_OVERHEAD_BYTES
        self._batches[batch.offsets[0]] = batch, size
        self._bytes += size
        while self._bytes > _CAPACITY_BYTES:
            self._bytes -= self._batches.pop(next(iter(self._batches)))[1]

    def since(self, start: int) -> Batch | None:
        """Some commits from this offset on, as one batch. A page of the file may have ended inside one."""
        records: list[Record] = []
        if start not in self._batches:
            first = next((at for at in reversed(self._batches) if at < start), None)
            if first is not None:
                records += self._batches[first][0].records[start - first :]
        while len(records) < _AT_ONCE and (kept := self._batches.get(start + len(records))):
            records += kept[0].records
        end = start + len(records)
        return Batch(0, records, range(start, end), end, None) if records else None
