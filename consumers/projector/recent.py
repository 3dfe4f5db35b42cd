"""Events that an engine in this process has just committed, kept so that nobody decodes them again."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from ...core.events import Event
from ...log.interface import Batch

_LIMIT_BYTES = 32 * 1024 * 1024
_OVERHEAD_BYTES = 500  # about what an event's objects take, beyond its stored size


class _Commit(NamedTuple):
    """The events of a commit have consecutive offsets."""

    first: int
    data: list[bytes]
    events: Sequence[Event]
    size_bytes: int


class RecentEvents:
    def __init__(self, limit_bytes: int = _LIMIT_BYTES) -> None:
        self._room = limit_bytes
        self._commits: defaultdict[int, deque[_Commit]] = defaultdict(deque)

    def add(self, batch: Batch, events: Sequence[Event]) -> None:
        data = [record.data for record in batch.records]
        size_bytes = sum(map(len, data)) + len(data) * _OVERHEAD_BYTES
        commits = self._commits[batch.partition]
        commits.append(_Commit(batch.offsets[0], data, events, size_bytes))
        self._room -= size_bytes
        while self._room < 0:
            self._room += max(self._commits.values(), key=len).popleft().size_bytes

    def take(self, batch: Batch) -> list[Event | None]:
        """For each record its event, if that is kept with the same bytes. Earlier commits are forgotten."""
        offsets, commits = batch.offsets, self._commits[batch.partition]
        data = [record.data for record in batch.records]
        found: list[Event | None] = []
        while commits and len(found) < len(data):
            commit, place = commits[0], len(found)
            start = offsets[place] - commit.first
            if start < 0:
                found.append(None)
                continue
            theirs = commit.data[start : start + len(data) - place]
            same = theirs == data[place : place + len(theirs)]
            found += commit.events[start : start + len(theirs)] if same else [None] * len(theirs)
            if start + len(theirs) >= len(commit.data):
                self._room += commits.popleft().size_bytes
        return found + [None] * (len(data) - len(found))
