"""Filters that read, round and write numbers. What cannot be read is an error, never 0."""

import math
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from .data import check_digits, described, integer, is_number, number, representable, text, wrong
from .errors import EvaluationError
from .library import FILTERS
from .scope import Scope

_ABSENT: Any = object()
_DECIMAL = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,4})?", re.ASCII)
_LONGEST_CHARACTERS = 4_100
_GROUPED = {
    mark: re.compile(
        rf"([-+]?)(\d+|[1-9]\d{{0,2}}([{other} '\u2019\u00a0\u202f])\d{{3}}(?:\3\d{{3}})*)(?:[{mark}](\d+))?",
        re.ASCII,
    )
    for mark, other in (",.", ".,")
}
_TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def _digits(value: Any) -> str | None:
    digits = value.strip() if isinstance(value, str) and len(value) < _LONGEST_CHARACTERS else ""
    return digits if _DECIMAL.fullmatch(digits) else None


def _unreadable(value: Any, wanted: str, default: Any = _ABSENT) -> Any:
    if default is not _ABSENT:
        return default
    comma = isinstance(value, str) and "," in value and wanted in ("a number", "a whole number")
    hint = "; for a decimal comma use `| parse_number(',')`" if comma else ""
    raise EvaluationError(f"cannot read {described(value)} as {wanted}{hint}", "BAD_CONVERSION")


@FILTERS.add("int")
def to_integer(_: Scope, value: Any, default: Any = _ABSENT, base: Any = 10) -> Any:
    if isinstance(value, (int, float)):
        return int(value)
    if base != 10 and isinstance(value, str):
        try:
            return representable(int(value, integer(base)))
        except ValueError:
            return _unreadable(value, f"a whole number in base {base}", default)
    if digits := _digits(value):
        exact = Decimal(digits)
        check_digits(exact.adjusted() * math.log2(10))
        return int(exact)
    return _unreadable(value, "a whole number", default)


@FILTERS.add("float")
def to_float(_: Scope, value: Any, default: Any = _ABSENT) -> Any:
    if isinstance(value, (int, float)) or _digits(value):
        return representable(float(value))
    return _unreadable(value, "a number", default)


@FILTERS.add("bool")
def to_boolean(_: Scope, value: Any, default: Any = _ABSENT) -> Any:
    truth = _TRUTHS.get(str(value).strip().lower()) if isinstance(value, (str, int)) else None
    return _unreadable(value, "true or false", default) if truth is None else truth


@FILTERS.add("parse_number")
def parse_number(_: Scope, value: Any, decimal: Any, default: Any = _ABSENT) -> Any:
    """The mark must be stated, since 1.234 is one number in Berlin and another in Boston."""
    if decimal not in (",", "."):
        raise wrong("',' or '.' as the decimal mark", decimal)
    if is_number(value):
        return value
    short = isinstance(value, str) and len(value) < _LONGEST_CHARACTERS
    match = _GROUPED[decimal].fullmatch(value.strip().replace("\u2212", "-")) if short else None
    if not match:
        return _unreadable(value, f"a number with the decimal mark '{decimal}'", default)
    sign, whole, separator, fraction = match.groups()
    whole = sign + (whole.replace(separator, "") if separator else whole)
    return representable(float(f"{whole}.{fraction}") if fraction else int(whole))


def _places(precision: Any) -> int:
    if abs(integer(precision)) > 100:
        raise wrong("at most 100 decimal places", precision)
    return int(precision)


@FILTERS.add("format_number")
def format_number(_: Scope, value: Any, places: Any = 2, decimal: Any = ".", thousands: Any = "") -> str:
    """Rounds half up, on the digits as written, as an invoice does."""
    if len(text(decimal)) != 1 or len(text(thousands)) > 1:
        raise EvaluationError("the decimal mark and the thousands separator are one character each")
    context = Context(prec=_LONGEST_CHARACTERS + 100, rounding=ROUND_HALF_UP)
    rounded = context.quantize(Decimal(str(+number(value))), Decimal(1).scaleb(-_places(places)))
    return f"{rounded:z,f}".translate({ord(","): text(thousands), ord("."): text(decimal)})


@FILTERS.add("round")
def round_number(_: Scope, value: Any, precision: Any = 0, method: Any = "common") -> Any:
    if method == "common":
        return representable(round(number(value), _places(precision)))
    if method not in ("ceil", "floor"):
        raise wrong("'common', 'ceil' or 'floor'", method)
    if type(value) is int and _places(precision) >= 0:
        return value
    scaled = Decimal(str(+number(value))).scaleb(_places(precision))
    whole = math.ceil(scaled) if method == "ceil" else math.floor(scaled)
    return representable(float(Decimal(whole).scaleb(-precision)))


FILTERS["abs"] = lambda _, value: abs(number(value))
