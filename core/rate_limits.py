"""When a step under a rate limit may start.

The steps that share a limit stand in one line, whichever run they are of. The first books the next turn, and
turns are evenly spaced. Only when its turn has come does the next step book, so the steps of a run that has
stopped meanwhile use none up. A driver keeps the lines and the bookings, and does the waiting.
"""

from collections import deque
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from .clock import Instant, after

Waiter = TypeVar("Waiter")


class RateLimit(NamedTuple):
    key: str  # the same for all steps that share it
    per_second: float

    def book(self, now: Instant, free_at: Instant) -> tuple[Instant, Instant]:
        """The turn, and when the next is free. Time in which nobody waited is not saved up."""
        turn = max(now, free_at)
        return turn, after(turn, 1 / self.per_second)


class Lines(Generic[Waiter]):
    def __init__(self, may_start: Callable[[Waiter], object]) -> None:
        self._may_start = may_start
        self._lines: dict[str, deque[tuple[RateLimit, Waiter]]] = {}

    def join(self, limit: RateLimit, waiter: Waiter) -> bool:
        """Whether that opens the line. If so, the caller is to serve it until `next` gives None."""
        opens = limit.key not in self._lines
        self._lines.setdefault(limit.key, deque()).append((limit, waiter))
        return opens

    def next(self, key: str) -> tuple[RateLimit, Waiter] | None:
        """Who books the next turn."""
        line = self._lines[key]
        while line:
            if self._may_start((first := line.popleft())[1]):
                return first
        del self._lines[key]
        return None
