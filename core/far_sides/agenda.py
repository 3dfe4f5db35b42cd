"""What an engine's traffic has to look at and when, and what it has to ask of its driver."""

import heapq
from collections.abc import Callable, Iterator
from itertools import count

from ..clock import Instant
from .line import Line
from .visits import Request, Visit
from .watch import Watch


class Agenda:
    def __init__(self, is_ready: Callable[[Visit], bool], has_room: Callable[[Visit], bool]) -> None:
        self.is_ready = is_ready
        """Whether its step could start. One of which this has said no is forgotten."""
        self.has_room = has_room
        self.requests: list[Request] = []
        self._due: dict[Line | Watch, Instant] = {}
        self._heap: list[tuple[Instant, int, Line | Watch]] = []
        self._numbers = count()

    def look(self, subject: Line | Watch, at: Instant | None) -> None:
        if at is not None and at < self._due.get(subject, at + 1):
            self._due[subject] = at
            heapq.heappush(self._heap, (at, next(self._numbers), subject))

    @property
    def due_at(self) -> Instant | None:
        while self._heap and self._due.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def due(self, now: Instant) -> Iterator[Line | Watch]:
        while (at := self.due_at) is not None and at <= now:
            subject = heapq.heappop(self._heap)[2]
            del self._due[subject]
            yield subject
