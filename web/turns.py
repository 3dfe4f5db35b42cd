"""The limit on heavy operations, for the API and the console together."""

from collections.abc import Iterator
from contextlib import contextmanager

from .answers import ProblemError

MAX_HEAVY_OPERATIONS = 2
"""They share the process with an engine."""


class Turns:
    def __init__(self) -> None:
        self._taken = 0

    @contextmanager
    def one(self) -> Iterator[None]:
        if self._taken >= MAX_HEAVY_OPERATIONS:
            detail = f"{self._taken} audits, replays or exports are under way already."
            raise ProblemError(429, "overloaded", detail)
        self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1
