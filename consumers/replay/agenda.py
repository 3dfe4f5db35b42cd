"""A trial's virtual clock, and the work that waits on it."""

import heapq
from collections.abc import Awaitable, Callable
from itertools import count

from ...core.clock import Instant
from .recording import Time

LAST = 2**62
"""In place of a `seq`: after all that was recorded at the same instant."""

Work = Callable[[], Awaitable[None] | None]


class Agenda:
    def __init__(self, now: Instant) -> None:
        self.now = now
        self._heap: list[tuple[Time, int, Work]] = []
        self._turns = count()

    def at(self, time: Time, work: Work) -> None:
        heapq.heappush(self._heap, (max(time, (self.now, 0)), next(self._turns), work))

    def soon(self, work: Work) -> None:
        self.at((self.now, 0), work)

    @property
    def next_at(self) -> Instant | None:
        return self._heap[0][0][0] if self._heap else None

    async def do_next(self) -> None:
        (at, _), _, work = heapq.heappop(self._heap)
        self.now = max(self.now, at)
        if (waiting := work()) is not None:
            await waiting
