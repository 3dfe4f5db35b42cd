"""Filters on moments in time. A moment is RFC 3339 text, so that it stays JSON."""

import calendar
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from .data import described, integer, is_number, number, text, wrong
from .errors import EvaluationError
from .library import FILTERS
from .scope import Scope

_FUEL_PER_DATE = 8
_FORMAT_LIMIT_CHARACTERS = 200


def _zone(name: Any) -> tzinfo:
    try:
        return UTC if name is None else ZoneInfo(text(name))
    except (KeyError, ValueError, OSError):
        raise wrong("a time zone such as 'Europe/Berlin'", name) from None


def _format(pattern: Any) -> str:
    if len(text(pattern)) > _FORMAT_LIMIT_CHARACTERS or "%" not in text(pattern):
        raise wrong("a short date format such as '%Y-%m-%d %H:%M'", pattern)
    return text(pattern)


def _moment(scope: Scope, value: Any, timezone: Any = None, pattern: Any = None) -> datetime:
    """Text with no offset is a local time in `timezone`. Other moments are converted to it."""
    scope.spend(_FUEL_PER_DATE)
    zone = _zone(timezone)
    try:
        if pattern is not None:
            moment = datetime.strptime(text(value).strip(), _format(pattern))
        elif is_number(value):
            moment = datetime.fromtimestamp(value, UTC)
        else:
            moment = datetime.fromisoformat(text(value).strip())
    except (ValueError, OverflowError, OSError):
        wanted = f"a date in the format {pattern!r}" if pattern else "an ISO 8601 date or seconds since 1970"
        hint = "" if pattern else "; state its format, as in `| parse_date('%d.%m.%Y')`"
        raise EvaluationError(f"cannot read {described(value)} as {wanted}{hint}", "BAD_CONVERSION") from None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
    return moment if timezone is None else _existing(moment, zone)


def _existing(moment: datetime, zone: tzinfo | None) -> datetime:
    """The way through UTC moves a local time that the clocks skipped to one that exists."""
    return moment.astimezone(UTC).astimezone(zone)


def _written(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


@FILTERS.add("parse_date")
def parse_date(scope: Scope, value: Any, format: Any = None, timezone: Any = None) -> str:
    return _written(_moment(scope, value, timezone, format))


@FILTERS.add("format_date")
def format_date(scope: Scope, value: Any, format: Any = "%Y-%m-%d", timezone: Any = None) -> str:
    return _moment(scope, value, timezone).strftime(_format(format))


@FILTERS.add("to_timezone")
def to_timezone(scope: Scope, value: Any, timezone: Any) -> str:
    return _written(_moment(scope, value).astimezone(_zone(timezone)))


@FILTERS.add("timestamp")
def timestamp(scope: Scope, value: Any) -> int | float:
    seconds = _moment(scope, value).timestamp()
    return int(seconds) if seconds.is_integer() else seconds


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
    return _written((moment.astimezone(UTC) + elapsed).astimezone(moment.tzinfo))
