"""Histories, from the index of stored events."""

from collections.abc import AsyncGenerator, Collection
from typing import TypeVar

from ..core.errors import CorruptLogError
from ..core.events import Body, CommandAccepted, CommandRejected, Event
from ..core.ids import receipt_stream
from ..schemas.codec import decode_event
from .database import Row
from .paging import PAGE_LIMIT, Page
from .queries import Queries
from .text import storable

_Kind = TypeVar("_Kind", bound=Body)


def body_of(data: bytes, kind: type[_Kind]) -> _Kind:
    """The body of a stored event that a row points to."""
    event = decode_event(data)
    if not isinstance(event.body, kind):
        raise CorruptLogError(
            f"The projections expect event {event.seq} of {event.stream} to be a {kind.__name__}. "
            "Run `mulligan rebuild`."
        )
    return event.body


class Events(Queries):
    async def page(
        self,
        stream: str,
        *,
        after: int = 0,
        through: int | None = None,
        step: int | None = None,
        node: str | None = None,
        types: Collection[str] = (),
        limit: int = PAGE_LIMIT,
        cursor: str | None = None,
    ) -> Page[Event]:
        """A stream's events in order, of those with a `seq` above `after` and up to `through`."""
        only = {"step": step, "node": node, "types": list(types) or None}
        parameters = {"stream": stream, "after": after, "through": through, **only}
        return await self._page("stored_events", parameters, _event, limit, cursor, after=(0, int))

    async def stored(
        self, stream: str, *, after: int = 0, through: int | None = None
    ) -> AsyncGenerator[list[bytes], None]:
        """A stream's stored bytes in order, a page at a time."""
        while True:
            rows = await self._rows(
                "stored_events", stream=stream, after=after, through=through, limit=PAGE_LIMIT
            )
            if rows:
                yield [data for _, data in rows]
            if len(rows) < PAGE_LIMIT:
                return
            after = rows[-1][0]

    async def last_seq(self, stream: str, of_type: str | None = None) -> int:
        """0 if the stream has no such event."""
        rows = await self._rows("last_seq", stream=stream, type=of_type)
        return int(rows[0][0]) if rows else 0

    async def first(self, stream: str) -> Event | None:
        """Of a run, its `RunStarted` with the payload; of a missed run, its `RunMissed`."""
        return (await self.firsts([stream])).get(stream)

    async def firsts(self, streams: Collection[str]) -> dict[str, Event]:
        """The first event of each of the streams that exists."""
        asked = {storable(stream): stream for stream in streams}
        rows = await self._rows("first_events", streams=list(asked))
        return {asked[stream]: decode_event(data) for stream, data in rows}

    async def receipts(self, commands: Collection[str]) -> dict[str, CommandAccepted | CommandRejected]:
        """The answers to those of the commands that have one. What a command caused is visible by then."""
        asked = {receipt_stream(command): command for command in commands}
        return {
            asked[stream]: event.body
            for stream, event in (await self.firsts(asked)).items()
            if isinstance(event.body, CommandAccepted | CommandRejected)
        }


def _event(row: Row) -> Event:
    return decode_event(row[1])
