"""Filters that read, round and write numbers. What cannot be read is an error, never 0."""

import math
import re
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal
from typing import Any

from ...core.exact_json import decimal_of, fraction_of
from ..arithmetic import check_digits, negated, representable
from ..comparisons import TRUTHS
from ..data import NUMBER_CHARACTERS, integer, is_number, number, spelled_number, text, unreadable, wrong
from ..errors import EvaluationError
from ..scope import Scope
from .registers import ABSENT, FILTERS

_GROUPED = {
    mark: re.compile(
        rf"([-+]?)(\d+|[1-9]\d{{0,2}}([{other} '\u2019\u00a0\u202f])\d{{3}}(?:\3\d{{3}})*)(?:[{mark}](\d+))?",
        re.ASCII,
    )
    for mark, other in (",.", ".,")
}
_ROUNDINGS = {"common": ROUND_HALF_EVEN, "ceil": ROUND_CEILING, "floor": ROUND_FLOOR}


def _grouped(value: Any, mark: str) -> re.Match[str] | None:
    short = isinstance(value, str) and len(value) < NUMBER_CHARACTERS
    return _GROUPED[mark].fullmatch(value.strip().replace("\u2212", "-")) if short else None


def _or_default(value: Any, wanted: str, default: Any) -> Any:
    if default is not ABSENT:
        return default
    raise unreadable(value, wanted)


def _no_number(value: Any, wanted: str, default: Any) -> Any:
    """A number in another notation, such as 12,50, must not quietly become the default 0."""
    ways = [f"`| parse_number('{mark}')`" for mark in _GROUPED if _grouped(value, mark)]
    ways = ways or ["`| float`"] * (spelled_number(value) is not None)
    if not ways:
        return _or_default(value, wanted, default)
    hint = f"; it is written in another way, which {' or '.join(ways)} reads"
    return _or_default(value, wanted + hint, ABSENT if is_number(default) else default)


def _exact(value: Any) -> Decimal | None:
    return decimal_of(value) if isinstance(value, (int, float)) else spelled_number(value)


@FILTERS.add("int")
def to_integer(_: Scope, value: Any, default: Any = ABSENT, base: Any = 10) -> Any:
    if isinstance(value, int):
        return int(value)
    if base != 10 and isinstance(value, str):
        try:
            return representable(int(value, integer(base)))
        except ValueError:
            return _or_default(value, f"a whole number in base {base}", default)
    if (exact := _exact(value)) is None:
        return _no_number(value, "a whole number", default)
    check_digits(exact.adjusted() * math.log2(10))
    return int(exact)


@FILTERS.add("float")
def to_float(_: Scope, value: Any, default: Any = ABSENT) -> Any:
    exact = _exact(value)
    return _no_number(value, "a number", default) if exact is None else representable(fraction_of(exact))


@FILTERS.add("bool")
def to_boolean(_: Scope, value: Any, default: Any = ABSENT) -> Any:
    truth = TRUTHS.get(str(value).strip().lower()) if isinstance(value, (str, int)) else None
    return _or_default(value, "true or false", default) if truth is None else truth


@FILTERS.add("parse_number")
def parse_number(_: Scope, value: Any, decimal: Any, default: Any = ABSENT) -> Any:
    """The mark must be stated, since 1.234 is one number in Berlin and another in Boston."""
    if decimal not in (",", "."):
        raise wrong("',' or '.' as the decimal mark", decimal)
    if is_number(value):
        return value
    if not (match := _grouped(value, decimal)):
        return _no_number(value, f"a number with the decimal mark '{decimal}'", default)
    sign, whole, separator, fraction = match.groups()
    whole = sign + (whole.replace(separator, "") if separator else whole)
    return representable(fraction_of(Decimal(f"{whole}.{fraction}")) if fraction else int(whole))


def _rounded(value: Any, places: Any, rounding: str) -> Decimal:
    if abs(integer(places)) > 100:
        raise wrong("at most 100 decimal places", places)
    context = Context(prec=NUMBER_CHARACTERS + 300, rounding=rounding)
    return context.quantize(decimal_of(number(value)), Decimal(1).scaleb(-places))


@FILTERS.add("format_number")
def format_number(_: Scope, value: Any, places: Any = 2, decimal: Any = ".", thousands: Any = "") -> str:
    """Rounds half up, on the digits as written, as an invoice does."""
    if len(text(decimal)) != 1 or len(text(thousands)) > 1:
        raise EvaluationError("the decimal mark and the thousands separator are one character each")
    rounded = _rounded(value, places, ROUND_HALF_UP)
    return f"{rounded:z,f}".translate({ord(","): text(thousands), ord("."): text(decimal)})


@FILTERS.add("round")
def round_number(_: Scope, value: Any, precision: Any = 0, method: Any = "common") -> Any:
    if not isinstance(method, str) or method not in _ROUNDINGS:
        raise wrong("'common', 'ceil' or 'floor'", method)
    rounded = _rounded(value, precision, _ROUNDINGS[method])
    return representable(int(rounded) if isinstance(value, int) else fraction_of(rounded or Decimal(0)))


FILTERS["abs"] = lambda _, value: negated(value) if number(value) < 0 else value or abs(value)
