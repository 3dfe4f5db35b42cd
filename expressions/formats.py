"""Python's two format languages, without their ways to read attributes or to pad without bound."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from string import Formatter
from typing import Any

from ..core.exact_json import decimal_of, number_text
from .data import described, is_number, joined, member, written
from .errors import AmbiguityError, EvaluationError
from .scope import Scope

_PLACEHOLDER = re.compile(r"%(?:\(([^()]*)\))?([-+ #0]{0,5}\d{0,3}(?:\.\d{1,3})?[sdifFeEgGxXo%])?")
_FIXED = re.compile(r"([-+ #0]*)(\d*)(\.\d+)?[fF]")
_WIDE = re.compile(r"\d{4}")


def percent_format(scope: Scope, pattern: str, values: list[Any] | Mapping[str, Any]) -> str:
    """`'%05d' % n`."""

    def pieces() -> Iterator[str]:
        end, used = 0, 0
        for match in _PLACEHOLDER.finditer(pattern):
            scope.spend(2)
            name, form = match.groups()
            if form is None:
                raise EvaluationError("a % must begin a placeholder such as %s, %05d or %.2f, or be doubled")
            yield pattern[end : match.start()]
            end = match.end()
            if form == "%":
                yield "%"
                continue
            value = member(scope, values, used if name is None else name, "the list of values to format")
            used += 1
            yield _percent(scope, form, value)
        if isinstance(values, list) and used < len(values):
            raise EvaluationError(f"the format has {used} placeholders for {len(values)} values")
        yield pattern[end:]

    return joined(scope, pieces())


def brace_format(scope: Scope, pattern: str, /, *values: Any, **named: Any) -> str:
    """`'{:.2f}'.format(n)`."""

    def pieces() -> Iterator[str]:
        used = 0
        for literal, name, form, _ in Formatter().parse(pattern):
            scope.spend(2)
            yield literal
            if name is None:
                continue
            if _WIDE.search(form or ""):
                raise EvaluationError("a width in a format is limited to 999", "EXPRESSION_LIMIT")
            key = int(name) if name.isdigit() else name or used
            used += 1
            source = named if isinstance(key, str) else list(values)
            yield _braced(scope, form or "", member(scope, source, key, "the list of values to format"))

    return joined(scope, pieces())


def _percent(scope: Scope, form: str, value: Any) -> str:
    if form.endswith("s") or not is_number(value):
        return f"%{form}" % (written(scope, value),)
    exact = decimal_of(value)
    if form.endswith(("d", "i")):
        if exact != exact.to_integral_value():
            raise AmbiguityError(f"%d would cut off {described(value)}; use `| int`, `| round` or %.2f")
        return f"%{form}" % (int(exact),)
    if not (fixed := _FIXED.fullmatch(form)):
        return f"%{form}" % (value,)
    flags, width, places = fixed.groups(".6")
    sign = "+" if "+" in flags else " " if " " in flags else ""
    layout = f"<{sign}" if "-" in flags else f"{sign}0" if "0" in flags and width else sign
    return format(exact, f"{layout}{width}{places}f")


def _braced(scope: Scope, form: str, value: Any) -> str:
    if not is_number(value) or not form:
        return format(written(scope, value), form)
    # Decimals know neither of these signs.
    if not {"_", "#"} & set(form):
        if form.endswith(("f", "F", "%")):
            has_places = re.search(r"\.\d+.$", form)
            return format(decimal_of(value), form if has_places else f"{form[:-1]}.6{form[-1]}")
        has_type_or_places = re.search(r"[A-Za-z]$|\.\d+$", form)
        if isinstance(value, float) and not has_type_or_places and "e" not in number_text(value):
            return format(Decimal(number_text(value)), form + "f")
    return format(value, form)
