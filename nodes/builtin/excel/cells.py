"""A cell as text: what a person reads in it, in one notation for all locales, with no digit rounded away."""

import math
import operator
import re
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, to_excel

_DAY_SECONDS = 86_400
_LAST_DAY = 2_957_003  # of the year 9999, counted from 1904
_TOKEN = re.compile(
    r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|standard|am/pm|a/p|e[-+]|.', re.IGNORECASE | re.DOTALL
)
_ANY_NUMBER = ("general", "standard")  # some programs write the name that a German Excel shows
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
# The built-in formats of East Asian and Thai dates and times, whose codes no file holds.
_REGIONAL = {
    **dict.fromkeys((*range(27, 37), *range(50, 59), *range(71, 75), 81), "yyyy-mm-dd"),
    **dict.fromkeys((32, 33, 75, 76, 78, 80), "h:mm:ss"),
    77: "yyyy-mm-dd h:mm",
    79: "[h]:mm:ss",
}


class _Section(NamedTuple):
    """One of the parts of a number format, which semicolons separate."""

    condition: tuple[str, float] | None
    has_date: bool
    has_time: bool
    is_duration: bool
    is_percent: bool
    whole_digits: int
    decimals: int
    mask: tuple[str, ...] | None  # of a code such as 00000-0000: placeholders, and literals after a backslash


def format_code(number: int, codes: Mapping[int, str]) -> str:
    return codes.get(number) or BUILTIN_FORMATS.get(number) or _REGIONAL.get(number, "General")


def cell_text(value: object, code: str, from_1904: bool) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return "true" if value else "false"
    epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
    if isinstance(value, date | time | timedelta):
        if code == "General" and not isinstance(value, timedelta):
            return value.isoformat()
        value = to_excel(value, epoch)
    assert isinstance(value, int | float)
    if not math.isfinite(value):
        return "#NUM!"
    section = _section_for(value, _sections(code))
    moment = (section.has_date or section.has_time) and _moment(value, section, epoch)
    return moment or _number(value, section)


def _section_for(value: float, sections: tuple[_Section, ...]) -> _Section:
    """Without conditions, the later sections only dress a negative number or zero."""
    for section in sections:
        if not section.condition or _COMPARISONS[section.condition[0]](value, section.condition[1]):
            return section
    return sections[0]


@lru_cache(1024)
def _sections(code: str) -> tuple[_Section, ...]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:255]):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    return tuple(map(_section, parts))


def _section(tokens: list[str]) -> _Section:
    condition = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
    signs = "".join(token.lower() for token in tokens if len(token) == 1)
    is_duration = any(re.fullmatch(r"\[(h+|m+|s+)\]", token, re.IGNORECASE) for token in tokens)
    # Some programs leave a unit unquoted, as in `0.00 USD` or `Rs. 0.00`.
    is_number = any(token.lower() in _ANY_NUMBER for token in tokens) or bool(
        "yy" not in signs and re.search("[0#?]", re.sub(r"s[.,]0+", "", signs))
    )
    letters = "" if is_number else signs
    whole, _, fraction = (re.sub(r"[a-z]\.", "", signs) if is_number else signs).partition(".")
    has_time = is_duration or "h" in letters or "s" in letters
    is_scaled = "/" in signs or any(token.lower() in ("e+", "e-") for token in tokens)
    shown = [token for token in tokens if token[0] not in "[_*"]
    mask = tuple(token if token in "0#" else "\\" + token.removeprefix("\\").strip('"') for token in shown)
    is_code = whole.count("0") > 1 or (bool(mask) and mask[0].startswith("\\0"))
    return _Section(
        condition=(condition[1], float(condition[2])) if condition else None,
        has_date="y" in letters or "d" in letters or ("m" in letters and not has_time),
        has_time=has_time,
        is_duration=is_duration,
        is_percent="%" in signs,
        whole_digits=0 if is_scaled else whole.count("0"),
        decimals=0 if is_scaled else fraction.count("0"),
        mask=mask if is_code and not is_scaled and not re.search("[.,%]", signs) else None,
    )


def _number(value: float, section: _Section) -> str:
    # Excel works to 15 digits, and what a float has beyond them is noise. A whole number has none.
    is_whole = isinstance(value, int) or (value.is_integer() and abs(value) < 2**53)
    exact = Decimal(int(value)) if is_whole else Decimal(f"{value:.15g}")
    if section.decimals and not is_whole:
        # A difference such as 100.1 - 100 has the noise of its larger terms.
        shown = Decimal(f"{value:.{section.decimals + 2 * section.is_percent}f}")
        exact = shown if section.decimals < 10 and abs(exact - shown) < Decimal("1e-11") else exact
    if section.mask and is_whole and value >= 0:
        return _masked(str(exact), section.mask)
    whole, _, fraction = f"{exact.scaleb(2) if section.is_percent else exact:f}".lstrip("-").partition(".")
    fraction = fraction.rstrip("0").ljust(section.decimals, "0")
    digits = whole.zfill(section.whole_digits) + (f".{fraction}" if fraction else "")
    return ("-" if exact < 0 else "") + digits + ("%" if section.is_percent else "")


def _masked(digits: str, mask: tuple[str, ...]) -> str:
    """Placeholders fill from the right, and the first takes all that is left."""
    first = next((position for position, token in enumerate(mask) if token in "0#"), None)
    if first is None:
        return digits
    pieces = []
    for position, token in reversed(list(enumerate(mask))):
        if token in "0#":
            taken, digits = (digits, "") if position == first else (digits[-1:], digits[:-1])
            pieces.append(taken or token.strip("#"))
        else:
            pieces.append(token[1:])
    return "".join(reversed(pieces)).strip()


def _moment(serial: float, section: _Section, epoch: datetime) -> str | None:
    """None for a number that is no date, though it is formatted as one."""
    if abs(serial) > _LAST_DAY + (MAC_EPOCH - epoch).days + 0.99999:
        return None
    shows_fraction = section.has_time and section.decimals > 0
    milliseconds = (
        round(abs(serial) * _DAY_SECONDS * 1000)
        if shows_fraction
        else round(abs(serial) * _DAY_SECONDS) * 1000
    )
    days, rest = divmod(milliseconds, _DAY_SECONDS * 1000)
    if section.is_duration or (serial < 0 and not section.has_date):
        return ("-" if serial < 0 else "") + _clock(milliseconds, shows_fraction)
    if not section.has_date and days <= 366:  # a shift that ends after midnight, not a day in 1900
        return _clock(rest, shows_fraction)
    if serial < 0 or not days:
        return _clock(rest, shows_fraction) if serial > 0 else None
    day: datetime = from_excel(days, epoch)
    return day.date().isoformat() + (f"T{_clock(rest, shows_fraction)}" if rest or section.has_time else "")


def _clock(milliseconds: int, with_fraction: bool) -> str:
    seconds, fraction = divmod(milliseconds, 1000)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{fraction:03}" if with_fraction else clock
