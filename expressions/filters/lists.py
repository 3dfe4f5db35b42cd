"""Filters and methods on lists and objects. Arguments have Jinja's names."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from ..arithmetic import add
from ..comparisons import identity, truth
from ..data import (
    described,
    elements,
    gathered,
    has_field,
    integer,
    is_list,
    joined,
    listed,
    mapping,
    member,
    number,
    sliced,
    text,
    written,
    wrong,
)
from ..errors import AmbiguityError, EvaluationError, MissingError
from ..scope import ELEMENT_BYTES, Scope
from ..withheld import PARTS, refuse_partial
from .registers import ABSENT, FILTERS, METHODS, TESTS, Function, Register

RANGE_LIMIT = 1_000_000


def getter(scope: Scope, attribute: Any, default: Any = ABSENT) -> Callable[[Any], Any]:
    """Reads a dotted path such as `address.lines.0` from an element."""
    if attribute is None:
        return lambda element: element
    names = text(attribute).split(".")
    keys = [int(name) if name.isdecimal() and str(int(name)) == name else name for name in names]

    def get(element: Any) -> Any:
        scope.spend(len(keys))
        if type(element) is dict and attribute in element and attribute not in PARTS:
            return element[attribute]
        try:
            for key in keys:
                element = member(scope, element, key, "an element")
        except MissingError:
            if default is ABSENT:
                raise
            return default
        return element

    return get


def no_text(value: Any) -> Any:
    """One value where a list was expected must not be taken apart: '123' joined with commas is '1,2,3'."""
    if isinstance(value, str) and value:
        raise wrong("a list", value, "write `[value]`, `| split(…)`, or `| list` for its characters")
    return value


def entries(scope: Scope, value: Any) -> Iterator[Any]:
    return elements(scope, no_text(value))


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
    get = getter(scope, attribute)
    return joined(scope, (written(scope, get(element)) for element in entries(scope, value)), text(d))


METHODS["join"] = lambda scope, separator, values: join(scope, values, separator)


@FILTERS.add("map")
def map_elements(scope: Scope, value: Any, /, *arguments: Any, **named: Any) -> list[Any]:
    if arguments:
        apply, rest = _named(FILTERS, arguments[0]), arguments[1:]
        return gathered(scope, (apply(scope, part, *rest, **named) for part in entries(scope, value)))
    if "attribute" not in named or named.keys() - {"attribute", "default"}:
        raise EvaluationError("map takes the name of a filter, or attribute= and perhaps default=")
    get = getter(scope, named["attribute"], named.get("default", ABSENT))
    return gathered(scope, map(get, entries(scope, value)))


def _chosen(scope: Scope, value: Any, attribute: Any, test: Sequence[Any], wanted: bool) -> list[Any]:
    get = getter(scope, attribute)
    passes = _named(TESTS, test[0]) if test else None
    arguments = test[1:]

    def verdict(element: Any) -> bool:
        try:
            subject = get(element)
        except MissingError:
            if test and test[0] in ("defined", "undefined"):
                return bool(test[0] == "undefined")
            raise
        return bool(passes(scope, subject, *arguments)) if passes else truth(subject)

    return gathered(scope, (element for element in entries(scope, value) if verdict(element) is wanted))


FILTERS["select"] = lambda scope, value, *test: _chosen(scope, value, None, test, True)
FILTERS["reject"] = lambda scope, value, *test: _chosen(scope, value, None, test, False)
FILTERS["selectattr"] = lambda scope, value, attribute, *test: _chosen(scope, value, attribute, test, True)
FILTERS["rejectattr"] = lambda scope, value, attribute, *test: _chosen(scope, value, attribute, test, False)


@FILTERS.add("sum")
def total(scope: Scope, value: Any, attribute: Any = None, start: Any = 0) -> Any:
    get = getter(scope, attribute)
    return reduce(partial(add, scope), map(get, entries(scope, value)), number(start))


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
    lists = (element if is_list(element) else [element] for element in entries(scope, value))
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
def get(scope: Scope, value: Any, key: Any, default: Any = None) -> Any:
    return value[text(key)] if key is not None and has_field(scope, mapping(value), text(key)) else default


@FILTERS.add("from_items")
def from_items(scope: Scope, value: Any) -> dict[str, Any]:
    pairs = listed(scope, value)
    for pair in pairs:
        if not isinstance(pair, list) or len(pair) != 2:
            raise wrong("a [key, value] pair", pair)
    return object_of(scope, ((text(key), part) for key, part in pairs))


def object_of(scope: Scope, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, part in pairs:
        first = result.setdefault(key, part)
        if first is not part and identity(scope, first) != identity(scope, part):
            raise AmbiguityError(
                f"{described(key)} is the key of two values, and one would be lost; "
                "keep the first with `| unique(attribute=0)`, or all with `| groupby(0)`"
            )
    return result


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
    refuse_partial(scope, value, omitted)
    scope.spend(len(mapping(value)))
    return {key: part for key, part in value.items() if key not in omitted}


def whole_numbers(scope: Scope, first: Any, second: Any = None, step: Any = 1) -> list[int]:
    """`range(…)`."""
    start, stop = (0, first) if second is None else (first, second)
    numbers = range(integer(start), integer(stop), integer(step))
    if numbers[RANGE_LIMIT:]:
        raise EvaluationError(f"a range is limited to {RANGE_LIMIT:,} numbers", "EXPRESSION_LIMIT")
    scope.allocate(len(numbers) * (ELEMENT_BYTES + max(abs(start), abs(stop)).bit_length() // 4))
    return list(numbers)
