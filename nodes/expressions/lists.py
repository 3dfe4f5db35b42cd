"""Filters and methods on lists and objects. Arguments have Jinja's names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from .data import (
    elements,
    gathered,
    integer,
    is_list,
    joined,
    listed,
    mapping,
    member,
    number,
    representable,
    sliced,
    text,
    written,
    wrong,
)
from .errors import EvaluationError, MissingError
from .library import FILTERS, METHODS, TESTS, Function, Register
from .scope import CHARACTERS_PER_FUEL, ELEMENT_BYTES, Scope

_ABSENT: Any = object()
RANGE_LIMIT = 1_000_000


def _getter(scope: Scope, attribute: Any, default: Any = _ABSENT) -> Callable[[Any], Any]:
    """Reads a dotted path such as `address.lines.0` from an element."""
    if attribute is None:
        return lambda element: element
    names = text(attribute).split(".")
    keys = [int(name) if name.isdecimal() and str(int(name)) == name else name for name in names]

    def get(element: Any) -> Any:
        scope.spend(len(keys))
        if type(element) is dict and attribute in element:
            return element[attribute]
        try:
            for key in keys:
                element = member(scope, element, key, "an element")
        except MissingError:
            if default is _ABSENT:
                raise
            return default
        return element

    return get


def _sort_key(scope: Scope, attribute: Any, case_sensitive: Any, default: Any = _ABSENT) -> Function:
    get = _getter(scope, attribute, default)

    def key(element: Any) -> Any:
        value = get(element)
        if isinstance(value, str):
            scope.spend(len(value) // CHARACTERS_PER_FUEL)
            return value if case_sensitive else value.lower()
        return value

    return key


def _named(register: Register, name: Any) -> Function:
    if text(name) not in register:
        raise EvaluationError("; ".join(filter(None, register.unknown(name))))
    return register[name]


@FILTERS.add("default", "d")
def default(_: Scope, value: Any, default_value: Any = "", boolean: Any = False) -> Any:
    """For a value that is there. Whoever looks it up answers for one that is missing."""
    return default_value if boolean and not value else value


@FILTERS.add("length", "count")
def length(_: Scope, value: Any) -> int:
    if not isinstance(value, (Sequence, Mapping)):
        raise wrong("a list, an object or text", value)
    return len(value)


def _end(scope: Scope, value: Any, position: int) -> Any:
    if not length(scope, value):
        raise MissingError(f"an empty list has no {'last' if position else 'first'} element")
    return member(scope, listed(scope, value) if isinstance(value, Mapping) else value, position, "the list")


FILTERS["first"] = lambda scope, value: _end(scope, value, 0)
FILTERS["last"] = lambda scope, value: _end(scope, value, -1)


@FILTERS.add("list")
def as_list(scope: Scope, value: Any) -> Any:
    return value if is_list(value) else listed(scope, value)


@FILTERS.add("reverse")
def reverse(scope: Scope, value: Any) -> Any:
    return sliced(scope, value, None, None, -1) if isinstance(value, str) else listed(scope, value)[::-1]


@FILTERS.add("join")
def join(scope: Scope, value: Any, d: Any = "", attribute: Any = None) -> str:
    get = _getter(scope, attribute)
    return joined(scope, (written(scope, get(element)) for element in elements(scope, value)), text(d))


METHODS["join"] = lambda scope, separator, values: join(scope, values, separator)


@FILTERS.add("map")
def map_elements(scope: Scope, value: Any, /, *arguments: Any, **named: Any) -> list[Any]:
    if arguments:
        apply, rest = _named(FILTERS, arguments[0]), arguments[1:]
        return gathered(scope, (apply(scope, part, *rest, **named) for part in elements(scope, value)))
    if "attribute" not in named or named.keys() - {"attribute", "default"}:
        raise EvaluationError("map takes the name of a filter, or attribute= and perhaps default=")
    get = _getter(scope, named["attribute"], named.get("default", _ABSENT))
    return gathered(scope, map(get, elements(scope, value)))


def _chosen(scope: Scope, value: Any, attribute: Any, test: Sequence[Any], wanted: bool) -> list[Any]:
    get = _getter(scope, attribute)
    passes = _named(TESTS, test[0]) if test else None
    arguments = test[1:]

    def verdict(element: Any) -> bool:
        try:
            subject = get(element)
        except MissingError:
            if test and test[0] in ("defined", "undefined"):
                return bool(test[0] == "undefined")
            raise
        return bool(passes(scope, subject, *arguments) if passes else subject)

    return gathered(scope, (element for element in elements(scope, value) if verdict(element) is wanted))


FILTERS["select"] = lambda scope, value, *test: _chosen(scope, value, None, test, True)
FILTERS["reject"] = lambda scope, value, *test: _chosen(scope, value, None, test, False)
FILTERS["selectattr"] = lambda scope, value, attribute, *test: _chosen(scope, value, attribute, test, True)
FILTERS["rejectattr"] = lambda scope, value, attribute, *test: _chosen(scope, value, attribute, test, False)


@FILTERS.add("sum")
def total(scope: Scope, value: Any, attribute: Any = None, start: Any = 0) -> Any:
    get = _getter(scope, attribute)
    return representable(sum((number(get(element)) for element in elements(scope, value)), number(start)))


def _extreme(choose: Function) -> Function:
    def extreme(scope: Scope, value: Any, case_sensitive: Any = False, attribute: Any = None) -> Any:
        if not length(scope, value):
            raise MissingError("an empty list has no smallest or largest element")
        return choose(elements(scope, value), key=_sort_key(scope, attribute, case_sensitive))

    return extreme


FILTERS.update({"min": _extreme(min), "max": _extreme(max)})


def _sorted(scope: Scope, value: Any, key: Function, descending: Any = False) -> list[Any]:
    values = listed(scope, value)
    scope.spend(len(values) * len(values).bit_length() // 8)
    try:
        return sorted(values, key=key, reverse=bool(descending))
    except TypeError:
        raise EvaluationError("only all numbers or all texts can be sorted; name an attribute") from None


@FILTERS.add("sort")
def sort(
    scope: Scope, value: Any, reverse: Any = False, case_sensitive: Any = False, attribute: Any = None
) -> list[Any]:
    names = [None] if attribute is None else [name.strip() for name in text(attribute).split(",")]
    keys = [_sort_key(scope, name, case_sensitive) for name in names]
    return _sorted(scope, value, lambda element: [key(element) for key in keys], reverse)


@FILTERS.add("unique")
def unique(scope: Scope, value: Any, case_sensitive: Any = False, attribute: Any = None) -> list[Any]:
    key = _sort_key(scope, attribute, case_sensitive)
    seen: set[Any] = set()

    def firsts() -> Iterator[Any]:
        for element in elements(scope, value):
            mark = key(element)
            if isinstance(mark, dict) or is_list(mark):
                mark = (FILTERS["tojson"](scope, mark, sort_keys=True),)
            if mark not in seen:
                seen.add(mark)
                yield element

    return gathered(scope, firsts())


@FILTERS.add("groupby")
def group_by(
    scope: Scope, value: Any, attribute: Any, default: Any = _ABSENT, case_sensitive: Any = False
) -> list[Any]:
    key, get = _sort_key(scope, attribute, case_sensitive, default), _getter(scope, attribute, default)
    groups = (list(group) for _, group in groupby(_sorted(scope, value, key), key))
    return [{"grouper": get(group[0]), "list": group} for group in groups]


@FILTERS.add("batch")
def batch(scope: Scope, value: Any, linecount: Any, fill_with: Any = None) -> list[Any]:
    if integer(linecount) < 1:
        raise wrong("a size of at least 1", linecount)
    values = listed(scope, value)
    if fill_with is not None:
        lacking = -len(values) % linecount
        scope.allocate(lacking * ELEMENT_BYTES)
        values += gathered(scope, [fill_with] * lacking)
    return [values[start : start + linecount] for start in range(0, len(values), linecount)]


@FILTERS.add("flatten")
def flatten(scope: Scope, value: Any) -> list[Any]:
    lists = (element if is_list(element) else [element] for element in elements(scope, value))
    return gathered(scope, (part for parts in lists for part in elements(scope, parts)))


@FILTERS.add("items")
@METHODS.add("items")
def items(scope: Scope, value: Any) -> list[Any]:
    return [[key, value[key]] for key in elements(scope, mapping(value))]


@FILTERS.add("keys")
@METHODS.add("keys")
def keys(scope: Scope, value: Any) -> list[Any]:
    return listed(scope, mapping(value))


@FILTERS.add("values")
@METHODS.add("values")
def values(scope: Scope, value: Any) -> list[Any]:
    return [value[key] for key in elements(scope, mapping(value))]


@METHODS.add("get")
def get(_: Scope, value: Any, key: Any, default: Any = None) -> Any:
    return default if key is None else mapping(value).get(text(key), default)


@FILTERS.add("dictsort")
def dictsort(
    scope: Scope, value: Any, case_sensitive: Any = False, by: Any = "key", reverse: Any = False
) -> list[Any]:
    if by not in ("key", "value"):
        raise wrong("'key' or 'value'", by)
    return sort(scope, items(scope, value), reverse, case_sensitive, int(by == "value"))


@FILTERS.add("from_items")
def from_items(scope: Scope, value: Any) -> dict[str, Any]:
    pairs = listed(scope, value)
    for pair in pairs:
        if not isinstance(pair, list) or len(pair) != 2:
            raise wrong("a [key, value] pair", pair)
    return {text(key): part for key, part in pairs}


@FILTERS.add("combine")
def combine(scope: Scope, value: Any, *others: Any) -> dict[str, Any]:
    result = {key: source[key] for source in (value, *others) for key in elements(scope, mapping(source))}
    gathered(scope, result.values())
    return result


@FILTERS.add("pick")
def pick(scope: Scope, value: Any, *names: Any) -> dict[str, Any]:
    return {text(name): member(scope, mapping(value), name, "the object") for name in names}


@FILTERS.add("omit")
def omit(scope: Scope, value: Any, *names: Any) -> dict[str, Any]:
    omitted = set(map(text, names))
    return {key: value[key] for key in elements(scope, mapping(value)) if key not in omitted}


def whole_numbers(scope: Scope, first: Any, second: Any = None, step: Any = 1) -> list[int]:
    """`range(…)`."""
    start, stop = (0, first) if second is None else (first, second)
    numbers = range(integer(start), integer(stop), integer(step))
    if numbers[RANGE_LIMIT:]:
        raise EvaluationError(f"a range is limited to {RANGE_LIMIT:,} numbers", "EXPRESSION_LIMIT")
    scope.allocate(len(numbers) * (ELEMENT_BYTES + max(abs(start), abs(stop)).bit_length() // 4))
    return list(numbers)
