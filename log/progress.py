"""Where to read a partition's commands from after a crash, when they are dealt with out of order."""

from collections import OrderedDict
from collections.abc import Iterable


class Progress:
    def __init__(self) -> None:
        self._waiting: OrderedDict[int, None] = OrderedDict()
        self._end: int | None = None

    def delivered(self, positions: Iterable[int]) -> None:
        self._waiting.update(dict.fromkeys(positions))

    def consumed(self, positions: Iterable[int]) -> None:
        for position in positions:
            self._waiting.pop(position, None)
            self._end = max(self._end or 0, position + 1)

    @property
    def position(self) -> int | None:
        """That of the first command not yet consumed. Those consumed after it will come a second time."""
        return None if self._end is None else min(self._end, next(iter(self._waiting), self._end))
