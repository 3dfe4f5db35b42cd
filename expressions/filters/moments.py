"""Reads a moment from text or from a number, and refuses what Python would read as another."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any

from ..data import is_number, spelled_number, text, unreadable

# `fromisoformat` alone takes any character for the T, and 12.30 for 0.3 s after noon.
_ISO = re.compile(
    r"\d{4}-?(\d\d-?\d\d|W\d\d(-?\d)?)"
    r"([Tt _]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)? ?(Z|[-+]\d\d[\d:]*)?)?",
    re.ASCII,
)
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_FINER = re.compile(r"\d\d:?\d\d:?\d\d[.,]\d{6}(\d{1,12})")
# From the year 5138 as seconds and from 1973 as milliseconds, but for 9999, which stands for "never".
_LIKELY_MILLISECONDS = 10**11
_YEAR_9999 = range(253_370_764_800, 253_402_300_800)
_DIRECTIVE = re.compile(r"%.")
_LITERAL_UTC = re.compile(r"(?<![A-Za-z])(Z|UTC|GMT)(?![A-Za-z]|[-+]\d)")
_WORD = re.compile(r"[A-Za-z]+")
_UTC_NAMES = ("UTC", "GMT", "UT", "Z")
_WORDS_TRIED = 10


def read_moment(value: Any) -> datetime:
    """From ISO 8601 text, or from seconds since 1970."""
    amount = value if is_number(value) else spelled_number(value)
    is_never = is_number(value) and int(value) in _YEAR_9999
    if amount is not None and abs(amount) >= _LIKELY_MILLISECONDS and not is_never:
        raise unreadable(
            value,
            "a date; is it milliseconds since 1970? Then write `((value | int) / 1000) | parse_date`, "
            "or else state its format",
        )
    if type(value) is int and _COMPACT_DATE.fullmatch(str(value)):
        raise unreadable(value, "seconds since 1970, as it looks like a date; write `| parse_date('%Y%m%d')`")
    with suppress(ValueError, OverflowError, OSError):
        if is_number(value):
            return datetime.fromtimestamp(value, UTC)
        if _ISO.fullmatch(text(value).strip()):
            return datetime.fromisoformat(text(value).strip())
    hint = "state its format, as in `| parse_date('%d.%m.%Y')`"
    if amount is not None and isinstance(value, str):
        hint = f"for seconds, and not milliseconds, write `| int | parse_date`, or else {hint}"
    raise unreadable(value, f"an ISO 8601 date or seconds since 1970; {hint}")


def finer_digits(value: Any) -> str:
    """The digits of a moment's text that are finer than the microseconds of a `datetime`."""
    found = _FINER.search(value) if isinstance(value, str) else None
    return found[1].rstrip("0") if found else ""


def says_utc(pattern: str) -> bool:
    """Whether a format has a literal Z, UTC or GMT in place of a zone."""
    return "%z" not in pattern.lower() and bool(_LITERAL_UTC.search(_DIRECTIVE.sub("%", pattern)))


def read_by_format(value: Any, pattern: str, zone: tzinfo) -> datetime:
    """It has no offset unless the text gives one. `zone` is the one whose abbreviations `%Z` knows."""
    source, directives = text(value).strip(), _DIRECTIVE.findall(pattern)
    moment, name = _matched(source, pattern, "%Z" in directives)
    if moment is None:
        raise unreadable(value, f"a date in the format {pattern!r}")
    if "%p" in directives and "%H" in directives and moment.strftime("%p") not in source.upper():
        raise unreadable(value, "an hour from 0 to 23; with %p, write %I in place of %H")
    if "%I" in directives and "%p" not in directives:
        raise unreadable(value, "a time before or after noon; write %H in place of %I, or add %p")
    if moment.tzinfo is not None:
        return moment
    if name in _UTC_NAMES or says_utc(pattern):
        return moment.replace(tzinfo=UTC)
    if name is None:
        return moment
    for fold in (0, 1):
        if (local := moment.replace(tzinfo=zone, fold=fold)).tzname() == name:
            return local
    raise unreadable(
        value,
        f"a date: %Z knows UTC, GMT and what the `timezone` given is called on that day, and not {name}",
    )


def _matched(source: str, pattern: str, named: bool) -> tuple[datetime | None, str | None]:
    """`strptime` knows only this machine's names of zones, and drops them. So each word is tried."""
    for word in _WORD.findall(source)[:_WORDS_TRIED] if named else [""]:
        literal = "".join(word if piece == "%Z" else piece for piece in re.split("(%.)", pattern))
        with suppress(ValueError, OverflowError, re.error):
            return datetime.strptime(source, literal), word.upper() or None
    return None, None
