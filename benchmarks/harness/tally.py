"""The side effect of every step, in any engine: a count in a file that all processes map."""

import mmap
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from benchmarks.harness.errors import expect

VARIABLE = "BENCHMARK_TALLY"

_POSITIONS = 10
_NUMBERS = 100_000_000  # the file is sparse


class Tally:
    """Each run or bundle has a number, and a count for the step at each position."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._reserved = 0
        with path.open("a+b") as file:
            file.truncate(_NUMBERS * _POSITIONS)
            self._counts = mmap.mmap(file.fileno(), 0)

    def reserve(self, count: int) -> range:
        self._reserved += count
        return range(self._reserved - count, self._reserved)

    def add(self, number: int, position: int) -> int:
        """Count an execution, and return how many there have been."""
        place = number * _POSITIONS + position
        self._counts[place] += 1
        return self._counts[place]

    def check(self, numbers: Sequence[int], executions: Sequence[int]) -> None:
        wanted = [*executions, *[0] * (_POSITIONS - len(executions))]
        for number in numbers:
            found = list(self._counts[number * _POSITIONS : (number + 1) * _POSITIONS])
            expect(f"Executions of the steps of number {number}", found, wanted)


@cache
def inherited() -> Tally:
    """The tally of the benchmark that started this process."""
    return Tally(Path(os.environ[VARIABLE]))
