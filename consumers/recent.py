"""Events that an engine in this process has just committed, kept so that nobody decodes them again."""

from collections import OrderedDict
from collections.abc import Sequence

from ..core.events import Event
from ..log.interface import Batch

_LIMIT_BYTES = 32 * 1024 * 1024
_OVERHEAD_BYTES = 500  # about what an event's objects take, beyond its stored size


class RecentEvents:
    def __init__(self, limit_bytes: int = _LIMIT_BYTES) -> None:
        self._room = limit_bytes
        self._events: OrderedDict[tuple[int, int], tuple[bytes, Event]] = OrderedDict()

    def add(self, batch: Batch, events: Sequence[Event]) -> None:
        for offset, record, event in zip(batch.offsets, batch.records, events, strict=True):
            self._events[batch.partition, offset] = (record.data, event)
            self._room -= len(record.data) + _OVERHEAD_BYTES
        while self._room < 0 and self._events:
            self._room += len(self._events.popitem(last=False)[1][0]) + _OVERHEAD_BYTES

    def take(self, partition: int, offset: int, data: bytes) -> Event | None:
        """The event at this offset, if it is kept and these are its bytes."""
        kept = self._events.pop((partition, offset), None)
        if kept is None:
            return None
        self._room += len(kept[0]) + _OVERHEAD_BYTES
        return kept[1] if kept[0] == data else None
