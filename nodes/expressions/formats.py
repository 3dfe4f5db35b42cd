"""Python's two format languages, without their ways to read attributes or to pad without bound."""

import re
from collections.abc import Iterator, Mapping
from string import Formatter
from typing import Any

from .data import is_number, joined, member, written
from .errors import EvaluationError
from .scope import Scope

_PLACEHOLDER = re.compile(r"%(?:\(([^()]*)\))?([-+ #0]{0,5}\d{0,3}(?:\.\d{1,3})?[sdifFeEgGxXo%])?")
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
            yield f"%{form}" % (_scalar(scope, value),)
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
            yield format(
                _scalar(scope, member(scope, source, key, "the list of values to format")), form or ""
            )

    return joined(scope, pieces())


def _scalar(scope: Scope, value: Any) -> Any:
    return value if is_number(value) else written(scope, value)
