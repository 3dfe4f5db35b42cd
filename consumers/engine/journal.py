"""Gathers the decisions of many runs into few commits, and makes them durable in order.

Deciding goes on while a commit is in flight. What must wait for durability is kept in its `Pending`.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ...core.events import Event
from ...log.interface import COMMIT_TARGET_BYTES, Batch, Commit, Lease, Payloads
from .held import Attempt, Held
from .patience import patiently


@dataclass(slots=True)
class Pending:
    number: int
    commit: Commit = field(default_factory=Commit)
    events: list[Event] = field(default_factory=list)
    payloads: dict[str, bytes] = field(default_factory=dict)
    streams: set[Held] = field(default_factory=set)
    attempts: list[Attempt] = field(default_factory=list)  # to execute once it is durable
    endings: list[Attempt] = field(default_factory=list)  # the attempts that it ends
    then: list[Callable[[], object]] = field(default_factory=list)
    size: int = 0

    def note(self, held: Held) -> None:
        self.streams.add(held)
        held.last_commit = self.number


class Journal:
    def __init__(self, lease: Lease, payloads: Payloads) -> None:
        self._lease = lease
        self._payloads = payloads
        self._queue: deque[Pending] = deque()
        self._committing: Pending | None = None
        self._count = 0
        self._durable = 0
        self._work = asyncio.Event()
        self.receipts: set[str] = set()  # streams of those that are not yet durable

    def open(self) -> Pending:
        """The commit that takes the next decision."""
        if not self._queue or self._queue[-1].size >= COMMIT_TARGET_BYTES:
            self._count += 1
            self._queue.append(Pending(self._count))
            self._work.set()
        return self._queue[-1]

    @property
    def congested(self) -> bool:
        return len(self._queue) > 1

    @property
    def idle(self) -> bool:
        return self._durable == self._count

    def endings_in_doubt(self) -> list[Attempt]:
        undurable = (self._committing, *self._queue)
        return [attempt for pending in undurable if pending for attempt in pending.endings]

    async def flushed(self) -> None:
        """Wait until all that has been decided so far is durable."""
        done = asyncio.Event()
        self.open().then.append(done.set)
        await done.wait()

    async def run(
        self,
        gather: Callable[[Pending], Awaitable[None]],
        seal: Callable[[Pending], None],
        committed: Callable[[Pending, Batch | None], None],
    ) -> None:
        """Commit for ever, or until the outcome of a commit is unknown."""
        while True:
            await self._work.wait()
            await gather(self._queue[0])
            pending = self._committing = self._queue.popleft()
            if not self._queue:
                self._work.clear()
            seal(pending)
            for key, content in pending.payloads.items():
                await patiently("store a value", asyncio.to_thread, self._payloads.put, key, content)
            commit, batch = pending.commit, None
            if commit.records or commit.consumed or commit.letters or commit.claims:
                batch = await self._lease.commit(commit)
            self._durable, self._committing = pending.number, None
            committed(pending, batch)
