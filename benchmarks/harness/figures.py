"""A measured value, what it is compared with, and whether that is good enough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple


class Baseline(NamedTuple):
    """Measured in the same run as its figure, in the same unit."""

    name: str
    value: float


class Target(NamedTuple):
    side: Literal["at least", "under"]
    bound: float
    of_ratio: bool = False


def at_least_times(ratio: float) -> Target:
    return Target("at least", ratio, of_ratio=True)


def under_times(ratio: float) -> Target:
    return Target("under", ratio, of_ratio=True)


def under(value: float) -> Target:
    return Target("under", value)


@dataclass(frozen=True, slots=True)
class Figure:
    name: str
    value: float
    unit: str
    target: Target | None = None
    baseline: Baseline | None = None

    @property
    def ratio(self) -> float | None:
        return self.value / self.baseline.value if self.baseline else None

    @property
    def met(self) -> bool | None:
        """None if there is no target, or no baseline to judge by."""
        if self.target is None:
            return None
        judged = self.ratio if self.target.of_ratio else self.value
        if judged is None:
            return None
        return judged >= self.target.bound if self.target.side == "at least" else judged < self.target.bound


def percentile(values: Sequence[float], percent: float) -> float:
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]
