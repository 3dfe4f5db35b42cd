"""Filters that order, group and thin out lists. Arguments have Jinja's names."""

import operator
from collections.abc import Callable, Hashable, Iterator
from decimal import Decimal
from itertools import pairwise
from typing import Any

from ..comparisons import identity
from ..data import gathered, is_number, listed, spelled_number, text, unreadable, wrong
from ..errors import AmbiguityError, EvaluationError, MissingError
from ..scope import CHARACTERS_PER_FUEL, Scope
from .lists import entries, getter, items, length, no_text
from .registers import ABSENT, FILTERS, Function

_SAY_BY = "say by='number' or by='text'"


def _folded(scope: Scope, value: Any, case_sensitive: Any) -> Any:
    if not isinstance(value, str):
        return value
    scope.spend(len(value) // CHARACTERS_PER_FUEL)
    return value if case_sensitive else value.lower()


def _as_number(value: Any) -> Any:
    found = value if is_number(value) else spelled_number(value)
    if found is None:
        raise unreadable(value, "a number to order it by")
    return Decimal(str(found))


def _reader(by: Any) -> Callable[[Any], Any]:
    if by not in (None, "text", "number"):
        raise wrong("by='text' or by='number'", by)
    return _as_number if by == "number" else text if by == "text" else lambda value: value


def _as_spelled(column: list[Any]) -> list[Any]:
    """Texts as numbers, if all spell one. In lists that goes for each position."""
    if all(isinstance(value, list) for value in column):
        rows = [list(row) for row in column]
        reaching, position = rows, 0
        while reaching := [row for row in reaching if len(row) > position]:
            for row, value in zip(reaching, _as_spelled([row[position] for row in reaching]), strict=True):
                row[position] = value
            position += 1
        return rows
    if all(spelled_number(value) is not None for value in column):
        return list(map(spelled_number, column))
    return column


def _two_orders(advice: str) -> AmbiguityError:
    return AmbiguityError(f"these texts have one order as numbers and another as texts; {advice}")


def _unordered(values: list[Any]) -> EvaluationError:
    if any(map(is_number, values)) and any(spelled_number(value) is not None for value in values):
        return AmbiguityError(f"cannot compare numbers with texts; convert them with `| int`, or {_SAY_BY}")
    return EvaluationError("only all numbers or all texts can be ordered; name an attribute")


def _positions(scope: Scope, columns: list[list[Any]], descending: Any = False) -> list[int]:
    keys = list(zip(*columns, strict=True))
    scope.spend(len(keys) * len(keys).bit_length() // 8)
    try:
        return sorted(range(len(keys)), key=keys.__getitem__, reverse=bool(descending))
    except TypeError:
        raise _unordered([value for column in columns for value in column]) from None


def _sorted(
    scope: Scope, values: list[Any], columns: list[list[Any]], descending: Any, advice: str | None
) -> list[Any]:
    """With `advice`, an order that would be another if the texts were numbers is refused."""
    positions = _positions(scope, columns, descending)
    if advice:
        scope.spend(len(values) * len(columns))
        keys = list(zip(*map(_as_spelled, columns), strict=True))
        out_of_order = operator.lt if descending else operator.gt
        if any(out_of_order(keys[one], keys[other]) for one, other in pairwise(positions)):
            raise _two_orders(advice)
    return [values[position] for position in positions]


@FILTERS.add("sort")
def sort(
    scope: Scope,
    value: Any,
    reverse: Any = False,
    case_sensitive: Any = False,
    attribute: Any = None,
    by: Any = None,
) -> list[Any]:
    values, read = listed(scope, no_text(value)), _reader(by)
    names = [None] if attribute is None else [name.strip() for name in text(attribute).split(",")]
    columns = []
    for name in names:
        column = list(map(getter(scope, name), values))
        # Of several attributes, one that holds only words stays text.
        words = len(names) > 1 and all(isinstance(v, str) and spelled_number(v) is None for v in column)
        columns.append([_folded(scope, each if words else read(each), case_sensitive) for each in column])
    return _sorted(scope, values, columns, reverse, None if by else _SAY_BY)


@FILTERS.add("dictsort")
def dictsort(
    scope: Scope, value: Any, case_sensitive: Any = False, by: Any = "key", reverse: Any = False
) -> list[Any]:
    if by not in ("key", "value"):
        raise wrong("'key' or 'value'", by)
    pairs, position = items(scope, value), int(by == "value")
    column = [_folded(scope, pair[position], case_sensitive) for pair in pairs]
    advice = f"write `| items | sort(attribute={position}, by='number')`, or by='text'"
    return _sorted(scope, pairs, [column], reverse, advice)


def _extreme(beats: Callable[[Any, Any], bool]) -> Function:
    def extreme(
        scope: Scope, value: Any, case_sensitive: Any = False, attribute: Any = None, by: Any = None
    ) -> Any:
        get, read = getter(scope, attribute), _reader(by)
        if not length(scope, no_text(value)):
            raise MissingError("an empty list has no smallest or largest element")
        best = best_key = as_number = ABSENT
        all_spell = True
        for element in entries(scope, value):
            key = _folded(scope, read(get(element)), case_sensitive)
            try:
                if best is ABSENT or beats(key, best_key):
                    best, best_key = element, key
                all_spell = all_spell and not by and (spelled := _wholly_spelled(key)) is not None
                if all_spell and (as_number is ABSENT or beats(spelled, as_number)):
                    as_number = spelled
            except TypeError:
                raise _unordered([key, best_key]) from None
        if all_spell and _wholly_spelled(best_key) != as_number:
            raise _two_orders(_SAY_BY)
        return best

    return extreme


def _wholly_spelled(key: Any) -> Any:
    """The number that a text spells, or the numbers of a list of such texts."""
    if not isinstance(key, list):
        return spelled_number(key)
    numbers = list(map(spelled_number, key))
    return None if None in numbers else numbers


FILTERS.update({"min": _extreme(operator.lt), "max": _extreme(operator.gt)})


@FILTERS.add("unique")
def unique(scope: Scope, value: Any, case_sensitive: Any = True, attribute: Any = None) -> list[Any]:
    get = getter(scope, attribute)
    seen: set[Hashable] = set()

    def firsts() -> Iterator[Any]:
        for element in entries(scope, value):
            mark = identity(scope, _folded(scope, get(element), case_sensitive))
            if mark not in seen:
                seen.add(mark)
                yield element

    return gathered(scope, firsts())


@FILTERS.add("groupby")
def group_by(
    scope: Scope, value: Any, attribute: Any, default: Any = ABSENT, case_sensitive: Any = None
) -> list[Any]:
    """Unless told otherwise, it keeps `a` apart from `A`, and puts both before `B`."""
    get = getter(scope, attribute, default)
    found: dict[Hashable, dict[str, Any]] = {}
    for element in listed(scope, no_text(value)):
        grouper = get(element)
        mark = identity(scope, _folded(scope, grouper, case_sensitive is None or case_sensitive))
        found.setdefault(mark, {"grouper": grouper, "list": []})["list"].append(element)
    groups = list(found.values())
    column = [_folded(scope, group["grouper"], case_sensitive) for group in groups]
    return _sorted(scope, groups, [column], False, None)
