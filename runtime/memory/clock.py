"""A clock that jumps to the next work that waits on it."""

import heapq
from collections import deque
from collections.abc import Awaitable, Callable
from itertools import count

from ...core.clock import Instant

Time = tuple[Instant, int]
"""An instant, and a number that orders what happens at it, such as an event's `seq`."""

LAST = 2**62
"""As that number: after all else."""

Work = Callable[[], Awaitable[None] | None]


class VirtualClock:
    def __init__(self, now: Instant) -> None:
        self.now = now
        self.ready: deque[Work] = deque()  # comes before all that waits for a time, even for the present
        self._waiting: list[tuple[Time, int, Work]] = []
        self._numbers = count()

    def at(self, time: Time, work: Work) -> None:
        heapq.heappush(self._waiting, (max(time, (self.now, 0)), next(self._numbers), work))

    @property
    def next_at(self) -> Instant | None:
        if self.ready:
            return self.now
        return self._waiting[0][0][0] if self._waiting else None

    async def do_next(self) -> None:
        if self.ready:
            work = self.ready.popleft()
        else:
            (at, _), _, work = heapq.heappop(self._waiting)
            self.now = max(self.now, at)
        if (working := work()) is not None:
            await working
