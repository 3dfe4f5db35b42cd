"""Arithmetic on the digits that numbers are written with, so that 19.99 * 100 is 1999.

A quotient that never ends is the nearest float, and so is what is worked out from it: 1 / 3 * 3 is 1.
"""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from decimal import Context, Decimal, Inexact, InvalidOperation
from typing import Any

from ..core.exact_json import ExactFloat, decimal_of, fraction_of, is_plain, number_text, read_fraction
from .data import number
from .errors import EvaluationError
from .scope import CHARACTERS_PER_FUEL, Scope

Operator = Callable[[Scope, Any, Any], Any]
_OnDecimals = Callable[[Decimal, Decimal], Decimal]

_EXACT = Context(prec=4_000, traps=[Inexact, InvalidOperation])
INTEGER_LIMIT_BITS = 13_288  # 4,000 digits, a little under what Python agrees to print
_QUOTIENT_DIGITS = 34
_FLOAT_DIGITS = 15
_MEANT_PLACES = 6


def representable(value: Any) -> Any:
    """The result of arithmetic, if JSON can hold it."""
    if type(value) is int:
        check_digits(value.bit_length())
    elif not isinstance(value, float) or not math.isfinite(value):
        raise EvaluationError("the result is not a finite, real number")
    elif not is_plain(value):
        return read_fraction(number_text(value))  # so that `str` too gives it without an exponent
    return value


def check_digits(bits: float) -> None:
    if bits > INTEGER_LIMIT_BITS:
        raise EvaluationError("it would make a number past the limit of 4,000 digits", "EXPRESSION_LIMIT")


def _is_rounded(value: Any) -> bool:
    """Whether a number fills a float with decimal places, as 0.3333333333333333 does."""
    if isinstance(value, int) or len(spelled := repr(float(value))) <= _FLOAT_DIGITS or _is_long(value):
        return False
    _, digits, exponent = Decimal(spelled).as_tuple()
    return len(digits) > _FLOAT_DIGITS and int(exponent) < -_MEANT_PLACES


def _is_long(value: Any) -> bool:
    """Whether a number has more digits than a float holds."""
    return abs(value) > 2**53 if isinstance(value, int) else value != float(value)


def _floats_will_do(left: Any, right: Any) -> bool:
    return (_is_rounded(left) or _is_rounded(right)) and not (_is_long(left) or _is_long(right))


def _paid_for(scope: Scope, value: Any) -> Decimal:
    if isinstance(value, ExactFloat):
        scope.spend(len(str(value)) // CHARACTERS_PER_FUEL)
    return decimal_of(value)


def _exactly(plainly: Callable[[Any, Any], Any], on_decimals: _OnDecimals) -> Operator:
    def apply(scope: Scope, left: Any, right: Any) -> Any:
        whole = isinstance(number(left), int) & isinstance(number(right), int)
        if whole or _floats_will_do(left, right):
            return representable(plainly(left, right))
        try:
            exact = on_decimals(_paid_for(scope, left), _paid_for(scope, right))
        except (Inexact, InvalidOperation):
            check_digits(math.inf)
        return representable(fraction_of(exact))

    return apply


def _floored(left: Decimal, right: Decimal) -> tuple[Decimal, Decimal]:
    """`divmod` as it is for integers. That of decimals rounds towards zero."""
    if not right:
        raise ZeroDivisionError
    times, rest = _EXACT.divmod(left, right)
    if rest and (rest < 0) != (right < 0):
        return _EXACT.subtract(times, 1), _EXACT.add(rest, right)
    return times, rest.copy_sign(right)


add = _exactly(operator.add, _EXACT.add)
subtract = _exactly(operator.sub, _EXACT.subtract)
multiply = _exactly(operator.mul, _EXACT.multiply)
floor_divide = _exactly(operator.floordiv, lambda left, right: _floored(left, right)[0])
remainder = _exactly(operator.mod, lambda left, right: _floored(left, right)[1])


def divide(scope: Scope, left: Any, right: Any) -> Any:
    number(left)
    if not number(right):
        raise ZeroDivisionError
    if _floats_will_do(left, right):
        return representable(left / right)
    dividend, divisor = _paid_for(scope, left), _paid_for(scope, right)
    digits = min(len(dividend.as_tuple().digits) + _FLOAT_DIGITS, _EXACT.prec)
    context = Context(prec=max(digits, _QUOTIENT_DIGITS), traps=[])
    quotient = context.divide(dividend, divisor)
    keeps_digits = not context.flags[Inexact] or _is_long(left)
    return representable(fraction_of(quotient) if keeps_digits else float(quotient))


def power(scope: Scope, left: Any, right: Any) -> Any:
    if abs(number(left)) > 1:
        check_digits(math.log2(abs(left)) * number(right))
    if isinstance(left, float) and left and isinstance(right, int) and not _is_rounded(left):
        with suppress(Inexact):
            context = Context(prec=_QUOTIENT_DIGITS, traps=[Inexact])
            return representable(fraction_of(context.power(_paid_for(scope, left), right)))
    return representable(left ** number(right))


def negated(value: Any) -> Any:
    if isinstance(value, ExactFloat):
        return ExactFloat(str(value)[1:] if str(value).startswith("-") else f"-{value}")
    return -number(value)
