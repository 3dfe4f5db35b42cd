"""Arithmetic and comparison, by Jinja's rules. Each takes the scope and two values."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from .data import (
    check_digits,
    described,
    elements,
    gathered,
    integer,
    is_lazy,
    is_list,
    is_number,
    listed,
    loaded,
    number,
    representable,
    text,
    weight,
    wrong,
)
from .errors import EvaluationError
from .formats import percent_format
from .scope import CHARACTERS_PER_FUEL, Scope

Operator = Callable[[Scope, Any, Any], Any]


def add(scope: Scope, left: Any, right: Any) -> Any:
    if isinstance(left, (int, float)) and isinstance(right, (int, float)):
        return representable(left + right)
    if isinstance(left, str) and isinstance(right, str):
        scope.allocate(len(left) + len(right))
        return left + right
    if is_list(left) and is_list(right):
        return gathered(scope, listed(scope, left) + listed(scope, right))
    raise EvaluationError(
        f"cannot add {described(left)} and {described(right)}; "
        "join text with `~`, or convert it with `| int` or `| float`"
    )


def multiply(scope: Scope, left: Any, right: Any) -> Any:
    if isinstance(left, (int, float)) and isinstance(right, (int, float)):
        return representable(left * right)
    repeated, times = (right, left) if is_number(left) else (left, right)
    if isinstance(repeated, str) and not repeated.strip().lstrip("+-")[:1].isdigit():
        scope.allocate(len(repeated) * integer(times))
        return repeated * times
    if is_list(repeated):
        repeated = listed(scope, repeated)
        scope.allocate(weight(scope, repeated) * integer(times))
        return repeated * times
    # A CSV cell is text, and "12" * 2 must never become the price "1212".
    return number(left) * number(right)


def power(_: Scope, left: Any, right: Any) -> Any:
    if abs(number(left)) > 1:
        check_digits(math.log2(abs(left)) * number(right))
    return representable(left ** number(right))


def modulo(scope: Scope, left: Any, right: Any) -> Any:
    if isinstance(left, str) and "%" in left:
        return percent_format(scope, left, right if isinstance(right, (list, dict)) else [right])
    return representable(number(left) % number(right))


def _arithmetic(apply: Callable[[Any, Any], Any]) -> Operator:
    return lambda _, left, right: representable(apply(number(left), number(right)))


def equal(scope: Scope, left: Any, right: Any) -> bool:
    if isinstance(left, str):
        scope.spend(len(left) // (CHARACTERS_PER_FUEL * 16))
    elif (is_list(left) and is_list(right)) or (isinstance(left, dict) and isinstance(right, dict)):
        return len(left) == len(right) and bool(loaded(scope, left) == loaded(scope, right))
    elif is_lazy(left):
        return False
    return not is_lazy(right) and bool(left == right)


def contained(scope: Scope, value: Any, container: Any) -> bool:
    if isinstance(container, str):
        scope.spend(len(container) // CHARACTERS_PER_FUEL)
        return text(value) in container
    if isinstance(container, Mapping):
        return (isinstance(value, str) or is_number(value)) and text(value) in container
    if isinstance(container, list) and not is_list(value) and not isinstance(value, dict):
        scope.spend(len(container) // 8)
        return value in container
    if is_list(container):
        return any(equal(scope, value, element) for element in elements(scope, container))
    raise wrong("a list, an object or text after `in`", container)


def _ordering(apply: Callable[[Any, Any], bool]) -> Operator:
    def compare(scope: Scope, left: Any, right: Any) -> bool:
        if isinstance(left, (str, list)):
            scope.spend(weight(scope, left) // (CHARACTERS_PER_FUEL * 16))
        try:
            return apply(left, right)
        except TypeError:
            raise EvaluationError(f"cannot compare {described(left)} with {described(right)}") from None

    return compare


ARITHMETIC: dict[str, Operator] = {
    "+": add,
    "-": _arithmetic(operator.sub),
    "*": multiply,
    "/": _arithmetic(operator.truediv),
    "//": _arithmetic(operator.floordiv),
    "%": modulo,
    "**": power,
}
COMPARISONS: dict[str, Operator] = {
    "eq": equal,
    "ne": lambda scope, left, right: not equal(scope, left, right),
    "lt": _ordering(operator.lt),
    "lteq": _ordering(operator.le),
    "gt": _ordering(operator.gt),
    "gteq": _ordering(operator.ge),
    "in": contained,
    "notin": lambda scope, left, right: not contained(scope, left, right),
}
