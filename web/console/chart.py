"""Outcomes over time, as stacked bars."""

from collections import Counter
from dataclasses import dataclass

from ...operations.analytics import Outcomes

OUTCOMES = ("failed", "warning", "cancelled", "handled", "succeeded", "running", "queued")
"""From the axis upwards, so that trouble is read against a common base."""
_ROUND_NUMBERS = [factor * 10**power for power in range(20) for factor in (2, 4, 6, 8, 10, 12, 16)]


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


def chart_of(found: Outcomes) -> Chart:
    intervals = [Counter(each["runs"]) for each in found["intervals"]]
    most = max(interval.total() for interval in intervals)
    ceiling = next(number for number in _ROUND_NUMBERS if number >= most)
    columns = []
    for times, interval in zip(found["intervals"], intervals, strict=True):
        parts, top = [], 100.0
        for outcome in OUTCOMES:
            if runs := interval[outcome]:
                height = min(top, max(100 * runs / ceiling, 2.0))  # one failure among thousands still shows
                top -= height
                parts.append((outcome, runs, round(top, 2), round(height, 2)))
        columns.append(Column(times["since"], times["until"], parts))
    totals = sum(intervals, Counter[str]())
    return Chart(found["period"], columns, ceiling, {each: totals[each] for each in OUTCOMES if totals[each]})
