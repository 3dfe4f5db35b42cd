"""Sending commands to the embedded log, and reading its events."""

import asyncio
import secrets
import sqlite3
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from ...core.errors import CorruptLogError, UnreachableError
from ..interface import Batch, Message, Record, Subscription
from ..limits import check_messages
from .database import Database, page
from .lease import EmbeddedLease, end_of, post
from .limits import EmbeddedLimits
from .owners import Owner, anyone_serving, living
from .subscription import subscription
from .tail import Tail

_EVENTS = "events WHERE position >= :start AND position < :end ORDER BY position"
_NO_END = 2**63 - 1


class EmbeddedLog:
    partitions = 1

    def __init__(self, database: Database) -> None:
        self._database = database
        self.limits = EmbeddedLimits(database)
        self._sender = secrets.token_hex(8)
        self._tail = Tail()
        self._leases: list[EmbeddedLease] = []
        self._outbox: tuple[list[Message], asyncio.Task[None]] | None = None

    @classmethod
    async def open(cls, home: Path) -> "EmbeddedLog":
        """Open the log in this folder, and create it if there is none."""
        return cls(await asyncio.to_thread(Database, home.absolute()))

    def partition_of(self, workflow: str) -> int:
        return 0

    async def send(self, messages: Sequence[Message]) -> None:
        check_messages(messages)
        if self._outbox is None:
            gathered: list[Message] = []
            flush = asyncio.create_task(self._flush(gathered))
            # Every sender may have been cancelled by the time that it fails.
            flush.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._outbox = gathered, flush
        gathered, flush = self._outbox
        gathered += messages
        await asyncio.shield(flush)

    async def _flush(self, messages: list[Message]) -> None:
        """Write the messages, which go on gathering until this write has its turn."""

        def seal() -> None:
            if self._outbox is not None and self._outbox[0] is messages:
                self._outbox = None

        def write(connection: sqlite3.Connection) -> None:
            seal()
            post(connection, messages, self._sender)

        try:
            await self._database.write(write)
        finally:
            seal()

    async def ends(self) -> dict[int, int]:
        return {0: self._database.read(end_of)}

    async def read(
        self, starts: Mapping[int, int], until: Mapping[int, int] | None = None
    ) -> AsyncGenerator[Batch, None]:
        if 0 not in starts:
            return
        position, end = starts[0], _NO_END if until is None else until[0]
        following = until is None
        self._tail.followers += following
        try:
            while position < end:
                seen = self._database.changes
                batch = (await self._own(position) if following else None) or self._page(position, end)
                if batch is not None:
                    position = batch.next_offset
                    yield batch
                    await asyncio.sleep(0)
                elif following:
                    await self._database.changed(seen)
                else:
                    raise CorruptLogError(f"The log {self._database.path} ends at {position}, before {end}.")
        finally:
            self._tail.followers -= following

    async def _own(self, start: int) -> Batch | None:
        if (batch := self._tail.since(start)) is not None:
            return batch
        # A commit of this process is in the file a little before it is in the tail.
        await self._database.settled()
        return self._tail.since(start)

    def _page(self, start: int, end: int) -> Batch | None:
        bounds = {"start": start, "end": end}
        rows = self._database.read(
            lambda reader: page(reader, "position, stream, seq, type", _EVENTS, bounds)
        )
        if not rows:
            return None
        records = [Record(stream, seq, kind, data) for (_, stream, seq, kind), data in rows]
        offsets = [columns[0] for columns, _ in rows]
        return Batch(0, records, offsets, offsets[-1] + 1, None)

    async def lease(self, partition: int, *, serving: bool) -> EmbeddedLease:
        try:
            owner = Owner(self._database.owners, serving=serving)
        except OSError as error:
            raise UnreachableError(f"Cannot write to {self._database.owners}: {error.strerror}.") from error
        lease = EmbeddedLease(self._database, self._tail, owner, self._sender, serving)
        self._leases = [*(each for each in self._leases if not each.closed), lease]
        return lease

    async def share(self, group: str, assigned: Callable[[frozenset[int]], Awaitable[None]]) -> None:
        await assigned(frozenset({0}))
        await asyncio.Event().wait()

    def subscription(self, group: str) -> AbstractAsyncContextManager[Subscription]:
        return subscription(self._database.path.with_name("subscribers"), group, self.read)

    async def served(self) -> bool:
        return anyone_serving(self._database.owners)

    def has_several_engines(self) -> bool:
        return len(living(self._database.owners)) > 1

    async def close(self) -> None:
        if self._outbox is not None:
            await asyncio.wait([self._outbox[1]])
        for lease in self._leases:
            await lease.close()
        await self._database.close()
