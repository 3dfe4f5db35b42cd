"""Equality, order and truth. Where text could also be meant as what it spells, they refuse to guess."""

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from ..core.exact_json import decimal_of
from .arithmetic import Operator
from .data import described, elements, has_field, is_list, is_number, spelled_number, text, weight, wrong
from .errors import AmbiguityError, EvaluationError
from .scope import CHARACTERS_PER_FUEL, Scope

TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def truth(value: Any) -> bool:
    if isinstance(value, str) and value[:20].strip().lower() == "false":
        raise AmbiguityError(
            f"{described(value)} would count as true, as it is not empty; convert it with `| bool`, "
            "or compare it with ''"
        )
    return bool(value)


def refuse_spelled(word: str, other: Any) -> None:
    """Text such as '0' may be a CSV cell that means the number."""
    if isinstance(other, bool):
        hint = "`| bool`" if word[:20].strip().lower() in TRUTHS else ""
    else:
        hint = "`| int` or `| float`" if is_number(other) and spelled_number(word) is not None else ""
    if hint:
        raise AmbiguityError(
            f"cannot compare {described(word)} with {described(other)}; "
            f"convert the text with {hint}, or compare two texts"
        )


def _refuse_mixed(left: Any, right: Any) -> None:
    if isinstance(left, str):
        refuse_spelled(left, right)
    elif isinstance(right, str):
        refuse_spelled(right, left)


def equal(scope: Scope, left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        scope.spend(len(left) // (CHARACTERS_PER_FUEL * 16))
        return left == right
    if is_list(left) or is_list(right):
        if not (is_list(left) and is_list(right)) or len(left) != len(right):
            return False
        return not _any(scope, zip(elements(scope, left), elements(scope, right), strict=True), False)
    if isinstance(left, dict) and isinstance(right, dict):
        pairs = ((left[key], right[key]) for key in elements(scope, left))
        return left.keys() == right.keys() and not _any(scope, pairs, False)
    _refuse_mixed(left, right)
    return bool(left == right)


def _any(scope: Scope, pairs: Iterable[tuple[Any, Any]], is_equal: bool) -> bool:
    """Whether some pair is equal, or unequal. One that surely is settles it, whatever the others mean."""
    doubt = None
    for left, right in pairs:
        try:
            if equal(scope, left, right) is is_equal:
                return True
        except AmbiguityError as error:
            scope.spend(8)
            doubt = doubt or error
    if doubt:
        raise doubt
    return False


def contained(scope: Scope, value: Any, container: Any) -> bool:
    if isinstance(container, str):
        scope.spend(len(container) // CHARACTERS_PER_FUEL)
        refuse_spelled(container, value)
        return text(value) in container
    if isinstance(container, Mapping):
        return (isinstance(value, str) or is_number(value)) and has_field(scope, container, text(value))
    if not is_list(container):
        raise wrong("a list, an object or text after `in`", container)
    if isinstance(container, list) and not is_list(value) and not isinstance(value, dict):
        scope.spend(len(container) // 8)
        if value in container:
            return True
        if not _may_be_mixed(value, container):
            return False
    return _any(scope, ((value, element) for element in elements(scope, container)), True)


def _may_be_mixed(value: Any, container: list[Any]) -> bool:
    """Spares a long list of one kind the comparison of each element."""
    if not isinstance(value, str):
        return value is not None and any(issubclass(kind, str) for kind in set(map(type, container)))
    spells = spelled_number(value) is not None or value[:20].strip().lower() in TRUTHS
    return spells and any(issubclass(kind, (int, float)) for kind in set(map(type, container)))


def identity(scope: Scope, value: Any) -> Hashable:
    """The same for two values only if they are the same data: 1 and 1.0 are, but 1, '1' and true are not."""
    if isinstance(value, str):
        scope.spend(len(value) // CHARACTERS_PER_FUEL)
        return value
    if isinstance(value, dict):
        return frozenset([(key, identity(scope, value[key])) for key in elements(scope, value)])
    if is_list(value):
        return tuple([identity(scope, element) for element in elements(scope, value)])
    return decimal_of(value) if is_number(value) else (bool, value)


def _ordering(apply: Callable[[Any, Any], bool]) -> Operator:
    def compare(scope: Scope, left: Any, right: Any) -> bool:
        if isinstance(left, list) and isinstance(right, list):
            scope.spend(weight(scope, left) // (CHARACTERS_PER_FUEL * 16))
            for one, other in zip(elements(scope, left), right, strict=False):
                if not equal(scope, one, other):
                    return compare(scope, one, other)
            return apply(len(left), len(right))
        if isinstance(left, str) and isinstance(right, str):
            scope.spend(len(left) // (CHARACTERS_PER_FUEL * 16))
            one, other = spelled_number(left), spelled_number(right)
            if one is not None and other is not None and apply(one, other) != apply(left, right):
                raise AmbiguityError(
                    f"{described(left)} and {described(right)} have one order as numbers and another as "
                    "texts; convert them with `| int` or `| float`, or use `min` or `max` with by='text'"
                )
        _refuse_mixed(left, right)
        try:
            return apply(left, right)
        except TypeError:
            raise EvaluationError(f"cannot compare {described(left)} with {described(right)}") from None

    return compare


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
