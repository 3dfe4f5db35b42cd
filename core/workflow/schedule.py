"""When a schedule fires. cronsim reads the cron line; the firings are worked out a local day at a time.

A line whose minute or hour begins with `*` is an interval: it fires whenever the local clock matches, so
twice in a repeated hour and never in a skipped one. Any other line names fixed local times: each fires
the first time round in a repeated hour, and those in a skipped hour fire together as it ends.
"""

import json
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim

from ..clock import SECOND, Instant, to_datetime, to_instant
from ..plan import Plan, Trigger

_MINUTE = 60 * SECOND
_DAY = 24 * 60 * _MINUTE
_HORIZON = 50 * 366 * _DAY  # a line that does not fire in this time never does

_Day = tuple[Instant, tuple[int, ...]]
"""An instant, and the ascending offsets from it at which a day's firings lie."""

Overlap = Literal["skip", "queue", "allow"]
CatchUp = Literal["none", "latest", "all"]


@dataclass(frozen=True, slots=True)
class Schedule:
    """Fires on a cron line, or on each multiple of `every_seconds` since 1970."""

    id: str
    cron: str | None = None
    every_seconds: float | None = None
    timezone: str = "UTC"
    overlap: Overlap = "skip"
    catch_up: CatchUp = "none"


def schedules_of(plan: Plan | None) -> list[Schedule]:
    return [schedule_of(each) for each in plan.triggers if each.type == "schedule"] if plan else []


@lru_cache(maxsize=4096)
def schedule_of(trigger: Trigger) -> Schedule:
    keys = json.loads(trigger.config)
    return Schedule(
        trigger.id, keys["cron"], keys["everySeconds"], keys["timezone"], keys["overlap"], keys["catchUp"]
    )


def next_firing(schedule: Schedule, after: Instant) -> Instant | None:
    """The first firing strictly after `after`, if there is one."""
    if schedule.cron is None:
        period = _period(schedule)
        return (after // period + 1) * period
    days = _calendar(schedule.cron, schedule.timezone).days(after, after + _HORIZON)
    return next((start + offsets[0] for start, offsets in days), None)


def count_firings(schedule: Schedule, after: Instant, through: Instant) -> int:
    """How many firings lie in (after, through]."""
    if schedule.cron is None:
        return len(_multiples(schedule, after, through))
    days = _calendar(schedule.cron, schedule.timezone).days(after, through)
    return sum(len(offsets) for _, offsets in days)


def last_firings(schedule: Schedule, after: Instant, through: Instant, limit: int) -> list[Instant]:
    """The latest `limit` firings in (after, through], oldest first."""
    if limit <= 0:
        return []
    if schedule.cron is None:
        return list(_multiples(schedule, after, through)[-limit:])
    latest: list[Instant] = []
    for start, offsets in _calendar(schedule.cron, schedule.timezone).days(after, through, backwards=True):
        latest += (start + offset for offset in reversed(offsets[len(latest) - limit :]))
        if len(latest) == limit:
            break
    return latest[::-1]


def _period(schedule: Schedule) -> int:
    assert schedule.every_seconds is not None
    return round(schedule.every_seconds * SECOND)


def _multiples(schedule: Schedule, after: Instant, through: Instant) -> range:
    period = _period(schedule)
    return range((after // period + 1) * period, through + 1, period)


class _Calendar:
    """A cron line in a time zone."""

    def __init__(self, cron: str, timezone: str) -> None:
        self._zone = ZoneInfo(timezone)
        self._line = CronSim(cron, datetime(2000, 1, 1))
        self._fixed = not any(field.startswith("*") for field in cron.split()[:2])
        minutes = sorted(hour * 60 + minute for hour in self._line.hours for minute in self._line.minutes)
        self._times = tuple(minute * _MINUTE for minute in minutes)
        self._changing_days: dict[date, tuple[int, ...]] = {}

    def days(self, after: Instant, through: Instant, backwards: bool = False) -> Iterator[_Day]:
        """Each day that has firings in (after, through], with those alone."""
        # No zone is a whole day away from UTC.
        ordinals = range(to_datetime(after).toordinal() - 1, to_datetime(through).toordinal() + 2)
        for ordinal in reversed(ordinals) if backwards else ordinals:
            day = date.fromordinal(ordinal)
            if day.month in self._line.months and self._line.match_day(day):
                start, offsets = self._firings(day)
                first, end = bisect_right(offsets, after - start), bisect_right(offsets, through - start)
                if first < end:
                    yield start, offsets[first:end]

    def _firings(self, day: date) -> _Day:
        midnight = datetime.combine(day, time(), self._zone)
        start = to_instant(midnight)
        if midnight.utcoffset() == (midnight + timedelta(days=1)).replace(fold=1).utcoffset():
            return start, self._times
        if day not in self._changing_days:
            moments = (midnight + timedelta(microseconds=offset) for offset in self._times)
            instants = {instant for moment in moments for instant in self._instants(moment)}
            self._changing_days[day] = tuple(sorted(instant - start for instant in instants))
        return start, self._changing_days[day]

    def _instants(self, moment: datetime) -> tuple[Instant, ...]:
        """When a local time on a clock-change day fires."""
        first, second = to_instant(moment), to_instant(moment.replace(fold=1))
        if first <= second:
            return (first,) if self._fixed else (first, second)
        if not self._fixed:
            return ()
        while to_instant(moment) > to_instant(moment.replace(fold=1)):
            moment += timedelta(minutes=1)
        return (to_instant(moment),)


_calendar = lru_cache(maxsize=4096)(_Calendar)
