"""Reading the log for a consumer: ahead of its work, and never past an event that cannot be decoded."""

import asyncio
from bisect import bisect_left
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager

from ..core.errors import CorruptLogError
from ..core.events import Event
from ..log.interface import Batch, Log
from ..schemas.codec import decode_event

EVENTS_PER_TURN = 200
"""Long work on the log lets the event loop turn after this many events."""

_BATCHES_AHEAD = 8
_EVENTS_AT_ONCE = 4000


def decode_at(partition: int, offset: int, data: bytes) -> Event:
    try:
        return decode_event(data)
    except CorruptLogError as error:
        raise CorruptLogError(f"Cannot read partition {partition} at offset {offset}. {error}.") from error


def from_offset(batch: Batch, offset: int) -> Batch:
    first = bisect_left(batch.offsets, offset)
    return batch._replace(records=batch.records[first:], offsets=batch.offsets[first:]) if first else batch


class ReadAhead:
    """Batches that arrive while the consumer is busy are handed over together."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[Batch | Exception | None] = asyncio.Queue(_BATCHES_AHEAD)
        self._ended = False
        self._error: Exception | None = None

    async def fill(self, log: Log, starts: Mapping[int, int], until: Mapping[int, int] | None) -> None:
        try:
            async with aclosing(log.read(starts, until)) as batches:
                async for batch in batches:
                    await self._queue.put(batch)
        except Exception as error:
            await self._queue.put(error)
        else:
            await self._queue.put(None)

    async def take(self, wait_seconds: float) -> list[Batch] | None:
        """The batches so far, which may be none; or None at the end."""
        batches: list[Batch] = []
        events = 0
        while not self._ended and events < _EVENTS_AT_ONCE and not (batches and self._queue.empty()):
            try:
                async with asyncio.timeout(wait_seconds):
                    item = await self._queue.get()
            except TimeoutError:
                break
            if isinstance(item, Batch):
                batches.append(item)
                events += len(item.records)
            else:
                self._ended, self._error = True, item
        if batches or not self._ended:
            return batches
        if self._error:
            raise self._error
        return None


@asynccontextmanager
async def reading_ahead(
    log: Log, starts: Mapping[int, int], until: Mapping[int, int] | None
) -> AsyncIterator[ReadAhead]:
    ahead = ReadAhead()
    filling = asyncio.create_task(ahead.fill(log, starts, until))
    try:
        yield ahead
    finally:
        filling.cancel()
        await asyncio.wait([filling])
