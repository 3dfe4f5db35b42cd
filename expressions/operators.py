"""The operators of arithmetic, on numbers, texts and lists. Each takes the scope and two values."""

import re
from typing import Any

from . import arithmetic
from .arithmetic import Operator
from .data import described, gathered, integer, is_list, is_number, listed, spelled_number, weight
from .errors import AmbiguityError, EvaluationError
from .formats import percent_format
from .scope import Scope

_AMOUNT = re.compile(r"[-+.,(\s$\u00a2-\u00a5\u20a0-\u20c0]*\d")  # perhaps after a currency's sign


def add(scope: Scope, left: Any, right: Any) -> Any:
    if isinstance(left, (int, float)) and isinstance(right, (int, float)):
        return arithmetic.add(scope, left, right)
    texts = isinstance(left, str) and isinstance(right, str)
    if texts and (spelled_number(left) is None or spelled_number(right) is None):
        scope.allocate(len(left) + len(right))
        return left + right
    if is_list(left) and is_list(right):
        return gathered(scope, listed(scope, left) + listed(scope, right))
    raise (AmbiguityError if texts else EvaluationError)(
        f"cannot add {described(left)} and {described(right)}; "
        "join text with `~`, or convert it with `| int` or `| float`"
    )


def multiply(scope: Scope, left: Any, right: Any) -> Any:
    repeated, times = (right, left) if is_number(left) else (left, right)
    # A CSV cell is text, and "$12" * 2 must never become the price "$12$12".
    if isinstance(repeated, str) and repeated and not _AMOUNT.match(repeated):
        scope.allocate(len(repeated) * max(integer(times), 1))
        return repeated * times
    if is_list(repeated):
        repeated = listed(scope, repeated)
        scope.allocate(weight(scope, repeated) * integer(times))
        return repeated * times
    return arithmetic.multiply(scope, left, right)


def modulo(scope: Scope, left: Any, right: Any) -> Any:
    if isinstance(left, str) and "%" in left:
        return percent_format(scope, left, right if isinstance(right, (list, dict)) else [right])
    return arithmetic.remainder(scope, left, right)


ARITHMETIC: dict[str, Operator] = {
    "+": add,
    "-": arithmetic.subtract,
    "*": multiply,
    "/": arithmetic.divide,
    "//": arithmetic.floor_divide,
    "%": modulo,
    "**": arithmetic.power,
}
