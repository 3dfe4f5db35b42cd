"""One evaluation: the names it sees, and the bounds on its work and its memory."""

from collections.abc import Mapping
from typing import Any

from ..core.values import VALUE_LIMIT_BYTES
from .errors import EvaluationError, LongEvaluationError

ELEMENT_BYTES = 8

# A unit of fuel pays for one element visited, or for `CHARACTERS_PER_FUEL` characters read or made.
CHARACTERS_PER_FUEL = 16
FUEL = 20_000_000
QUICK_FUEL = 5_000


class Scope:
    __slots__ = ("fuel", "lacking", "names", "quick")

    def __init__(self, names: Mapping[str, Any], quick: bool) -> None:
        self.names = names
        self.quick = quick
        self.fuel = QUICK_FUEL if quick else FUEL
        #: By an object's id: which part of a webhook's request it is, the names withheld, and itself.
        self.lacking: dict[int, tuple[str, list[str], object]] = {}

    def spend(self, fuel: int) -> None:
        self.fuel -= fuel
        if self.fuel < 0:
            self.expect_long_work()
            raise EvaluationError(
                f"it needs more than the limit of {FUEL:,} operations; work through the data with for-each",
                "EXPRESSION_LIMIT",
            )

    def allocate(self, size_bytes: int) -> None:
        """Pay for a value, before it is made wherever it could be much larger than its sources."""
        check_size(size_bytes)
        self.spend(max(size_bytes, 0) // CHARACTERS_PER_FUEL)

    def expect_long_work(self) -> None:
        if self.quick:
            raise LongEvaluationError


def check_size(size_bytes: int) -> None:
    if size_bytes > VALUE_LIMIT_BYTES:
        raise EvaluationError("it would make a value larger than the limit of 64 MB", "EXPRESSION_LIMIT")
