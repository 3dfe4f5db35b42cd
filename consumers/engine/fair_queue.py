"""Lines that take turns, so that a long one delays only itself."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


class FairQueue(Generic[Key, Item]):
    def __init__(self) -> None:
        self._lines: dict[Key, deque[Item]] = {}  # none is empty, and the first is served next
        self.size = 0

    def __iter__(self) -> Iterator[Key]:
        return iter(self._lines)

    def length(self, key: Key) -> int:
        return len(self._lines.get(key, ()))

    def add(self, key: Key, item: Item, *, first: bool = False) -> None:
        if (line := self._lines.get(key)) is None:
            line = self._lines[key] = deque()
        if first:
            line.appendleft(item)
        else:
            line.append(item)
        self.size += 1

    def take(self, most: int, room: Callable[[Key], int] | None = None) -> list[Item]:
        """Even shares of `most`, from each line no more than its `room`."""
        lines = self._lines
        rooms = {key: most if room is None else room(key) for key in lines}
        taken: list[Item] = []
        while len(taken) < most and (keys := [key for key in lines if rooms[key] > 0]):
            share = max(1, (most - len(taken)) // len(keys))
            for key in keys[: most - len(taken)]:
                line = lines.pop(key)
                count = min(share, len(line), rooms[key])
                taken += [line.popleft() for _ in range(count)]
                rooms[key] -= count
                if line:
                    lines[key] = line
        self.size -= len(taken)
        return taken
