"""Filters on moments in time. A moment is RFC 3339 text, so that it stays JSON."""

import calendar
from datetime import UTC, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from ...core.exact_json import fraction_of
from ..data import integer, number, text, wrong
from ..errors import AmbiguityError
from ..scope import Scope
from .moments import finer_digits, read_by_format, read_moment, says_utc
from .registers import FILTERS

_FUEL_PER_DATE = 8
_FORMAT_LIMIT_CHARACTERS = 200
_MICROSECONDS_END = len("2026-01-31T14:00:00.000000")


def _zone(name: Any) -> tzinfo:
    try:
        return UTC if name is None else ZoneInfo(text(name))
    except (KeyError, ValueError, OSError):
        raise wrong("a time zone such as 'Europe/Berlin'", name) from None


def _format(pattern: Any) -> str:
    if len(text(pattern)) > _FORMAT_LIMIT_CHARACTERS or "%" not in text(pattern):
        raise wrong("a short date format such as '%Y-%m-%d %H:%M'", pattern)
    return text(pattern)


def _moment(
    scope: Scope, value: Any, timezone: Any = None, pattern: Any = None, prefer: Any = None
) -> datetime:
    """Text with no offset is a local time in `timezone`. Other moments are converted to it."""
    scope.spend(_FUEL_PER_DATE)
    zone = _zone(timezone)
    moment = read_moment(value) if pattern is None else read_by_format(value, _format(pattern), zone)
    if moment.tzinfo is None:
        moment = _local(moment, zone, prefer)
    # The way through UTC moves a local time that the clocks skipped to one that exists.
    return moment if timezone is None else moment.astimezone(UTC).astimezone(zone)


def _local(naive: datetime, zone: tzinfo, prefer: Any) -> datetime:
    if prefer not in (None, "earlier", "later"):
        raise wrong("prefer='earlier' or prefer='later'", prefer)
    first, second = (naive.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    # Where the clocks change at midnight, a date alone still means the start of its day.
    if first.utcoffset() == second.utcoffset() or (prefer is None and naive.time() == time()):
        return first
    if prefer is None:
        raise AmbiguityError(
            f"{naive} is skipped or comes twice in {zone}, as the clocks change then; "
            "give `parse_date` prefer='earlier' or prefer='later'"
        )
    return (min if prefer == "earlier" else max)(first, second, key=datetime.timestamp)


def _written(moment: datetime, source: Any = None) -> str:
    """With the digits of the source that are finer than a microsecond."""
    finer = finer_digits(source)
    whole = moment.isoformat(timespec="microseconds" if finer else "auto").replace("+00:00", "Z")
    return whole[:_MICROSECONDS_END] + finer + whole[_MICROSECONDS_END:]


@FILTERS.add("parse_date")
def parse_date(scope: Scope, value: Any, format: Any = None, timezone: Any = None, prefer: Any = None) -> str:
    return _written(_moment(scope, value, timezone, format, prefer), value)


@FILTERS.add("format_date")
def format_date(scope: Scope, value: Any, format: Any = "%Y-%m-%d", timezone: Any = None) -> str:
    moment, pattern = _moment(scope, value, timezone), _format(format)
    if says_utc(pattern) and moment.utcoffset():
        if timezone is not None:
            raise AmbiguityError(
                f"the format {pattern!r} says UTC, and the zone is another; use %z, or no zone"
            )
        moment = moment.astimezone(UTC)
    return moment.strftime(pattern)


@FILTERS.add("to_timezone")
def to_timezone(scope: Scope, value: Any, timezone: Any) -> str:
    return _written(_moment(scope, value).astimezone(_zone(timezone)), value)


@FILTERS.add("timestamp")
def timestamp(scope: Scope, value: Any) -> int | float:
    moment = _moment(scope, value)
    whole = int(moment.replace(microsecond=0).timestamp())
    fraction = Decimal(f"0.{moment.microsecond:06}{finer_digits(value)}")
    return fraction_of(whole + fraction) if fraction else whole


@FILTERS.add("add_time")
def add_time(
    scope: Scope,
    value: Any,
    *,
    years: Any = 0,
    months: Any = 0,
    weeks: Any = 0,
    days: Any = 0,
    hours: Any = 0,
    minutes: Any = 0,
    seconds: Any = 0,
    timezone: Any = None,
) -> str:
    """Days and longer move the calendar and keep the local time. Hours and shorter are time elapsed."""
    moment = _moment(scope, value, timezone)
    if years or months or weeks or days:
        year, month = divmod((moment.year + integer(years)) * 12 + moment.month - 1 + integer(months), 12)
        day = min(moment.day, calendar.monthrange(year, month + 1)[1])
        moment = moment.replace(year, month + 1, day) + timedelta(weeks=number(weeks), days=number(days))
    elapsed = timedelta(hours=number(hours), minutes=number(minutes), seconds=number(seconds))
    return _written((moment.astimezone(UTC) + elapsed).astimezone(moment.tzinfo), value)
