"""Outcomes over time, as stacked bars."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ...client.filters import check_words
from ...core.clock import SECOND, Instant, rfc3339
from ...log.clock import wall_clock
from ...projections.store import Projections

PERIODS = {"1h": (60, 60), "24h": (48, 1800), "7d": (56, 3 * 3600), "30d": (60, 12 * 3600)}
"""For each, how many bars there are and how many seconds one stands for."""
OUTCOMES = ("failed", "warning", "cancelled", "handled", "succeeded", "running", "queued")
"""From the axis upwards, so that trouble is read against a common base."""


@dataclass(frozen=True, slots=True)
class Column:
    """Each of the `parts` is an outcome, its runs, and its top and height as percentages."""

    since: str
    until: str
    parts: list[tuple[str, int, float, float]]


@dataclass(frozen=True, slots=True)
class Chart:
    period: str
    columns: list[Column]
    ceiling: int
    totals: dict[str, int]


async def chart_of(projections: Projections, period: str | None, workflow: str | None = None) -> Chart:
    check_words("period", [period], PERIODS)
    if period is None:
        first = await projections.attention.first_run_at()
        period = "1h" if first is not None and wall_clock() - first < 3000 * SECOND else "24h"
    count, seconds = PERIODS[period]
    width = seconds * SECOND
    since: Instant = (wall_clock() // width + 1 - count) * width
    found = await projections.attention.volume(since, seconds, workflow)
    intervals = [found.get(index, Counter()) for index in range(count)]
    ceiling = _round_above(max(interval.total() for interval in intervals))
    columns = []
    for index, interval in enumerate(intervals):
        parts, top = [], 100.0
        for outcome in OUTCOMES:
            if runs := interval[outcome]:
                height = min(top, max(100 * runs / ceiling, 2.0))  # one failure among thousands still shows
                top -= height
                parts.append((outcome, runs, round(top, 2), round(height, 2)))
        columns.append(Column(rfc3339(since + index * width), rfc3339(since + (index + 1) * width), parts))
    totals = sum(intervals, Counter[str]())
    return Chart(period, columns, ceiling, {each: totals[each] for each in OUTCOMES if totals[each]})


def _round_above(runs: int) -> int:
    steps: Iterator[int] = (factor * 10**power for power in range(20) for factor in (2, 4, 6, 8, 10, 12, 16))
    return next(step for step in steps if step >= runs)
