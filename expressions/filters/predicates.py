"""Tests: what may follow `is`, and what `select` and its kin take by name."""

from collections.abc import Callable, Mapping
from typing import Any

from ..arithmetic import remainder
from ..comparisons import COMPARISONS, identity
from ..data import is_list, is_number, text
from ..scope import Scope
from .registers import TESTS, Function

_OF_THE_VALUE_ALONE: dict[str, Callable[[Any], bool]] = {
    # A missing value never gets here: whoever looks it up answers these two.
    "defined": lambda value: True,
    "undefined": lambda value: False,
    "none": lambda value: value is None,
    "null": lambda value: value is None,
    "true": lambda value: value is True,
    "false": lambda value: value is False,
    "boolean": lambda value: isinstance(value, bool),
    "number": is_number,
    "integer": lambda value: type(value) is int,
    "float": lambda value: isinstance(value, float),
    "string": lambda value: isinstance(value, str),
    "mapping": lambda value: isinstance(value, Mapping),
    "list": is_list,
    "sequence": lambda value: is_list(value) or isinstance(value, (str, Mapping)),
    "iterable": lambda value: is_list(value) or isinstance(value, (str, Mapping)),
    "lower": lambda value: text(value).islower(),
    "upper": lambda value: text(value).isupper(),
}
_COMPARISON_NAMES = {
    "eq": ("eq", "equalto", "=="),
    "ne": ("ne", "!="),
    "lt": ("lt", "lessthan", "<"),
    "lteq": ("le", "<="),
    "gt": ("gt", "greaterthan", ">"),
    "gteq": ("ge", ">="),
    "in": ("in",),
}


def _without_scope(test: Callable[[Any], bool]) -> Function:
    return lambda _, value: test(value)


TESTS.update({name: _without_scope(test) for name, test in _OF_THE_VALUE_ALONE.items()})
TESTS.update({name: COMPARISONS[sign] for sign, names in _COMPARISON_NAMES.items() for name in names})


TESTS["odd"] = lambda scope, value: remainder(scope, value, 2) == 1
TESTS["even"] = lambda scope, value: remainder(scope, value, 2) == 0
TESTS["divisibleby"] = lambda scope, value, num: not remainder(scope, value, num)


@TESTS.add("sameas")
def same_as(scope: Scope, value: Any, other: Any) -> bool:
    same_type = isinstance(value, int) == isinstance(other, int)
    return identity(scope, value) == identity(scope, other) and same_type
