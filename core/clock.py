"""Time as the core sees it: a number that comes in with each command."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

Instant = Annotated[int, "timestamp-micros"]
"""Microseconds since 1970-01-01 UTC."""

SECOND = 1_000_000
YEAR_SECONDS = 366 * 24 * 3600
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def after(instant: Instant, seconds: float) -> Instant:
    return instant + round(seconds * SECOND)


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def to_instant(moment: datetime) -> Instant:
    return (moment - _EPOCH) // _MICROSECOND


def rfc3339(instant: Instant) -> str:
    return to_datetime(instant).isoformat(timespec="microseconds").replace("+00:00", "Z")


def optional_rfc3339(instant: Instant | None) -> str | None:
    return None if instant is None else rfc3339(instant)
