"""JSON data as expressions see it. A list is a `list`, or a lazy `Sequence` that reads its rows on demand."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

from ..core.exact_json import ExactEncoder, ExactFloat, number_text
from .errors import EvaluationError, MissingError
from .scope import ELEMENT_BYTES, Scope, check_size
from .withheld import PARTS, note_withheld, refuse_partial, refuse_withheld

NUMBER_CHARACTERS = 4_100  # no text so long is read as a number

_DECIMAL = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,4})?", re.ASCII)
_FIELDS_NAMED = 30
_SHOWN_CHARACTERS = 60
_as_json = ExactEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=list).encode


def is_list(value: object) -> bool:
    return type(value) is list or is_lazy(value)


def is_lazy(value: object) -> bool:
    return not isinstance(value, (str, list, dict, int, float)) and isinstance(value, Sequence)


def is_number(value: object) -> bool:
    return type(value) is int or isinstance(value, float)


def spelled_number(value: Any) -> Decimal | None:
    """The number that a text spells, as `int` and `float` read it."""
    digits = value.strip() if isinstance(value, str) and len(value) < NUMBER_CHARACTERS else ""
    return Decimal(digits) if _DECIMAL.fullmatch(digits) else None


def described(value: Any) -> str:
    """A value as a message names it."""
    if isinstance(value, str):
        cut = "…" if len(value) > _SHOWN_CHARACTERS else ""
        return f"the text {value[:_SHOWN_CHARACTERS] + cut!r}"
    if is_number(value):
        return f"the number {number_text(value)[:_SHOWN_CHARACTERS]}"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return "a list" if is_list(value) else "an object"


def wrong(expected: str, value: object, hint: str = "") -> EvaluationError:
    return EvaluationError(f"expected {expected}, got {described(value)}{hint and '; '}{hint}")


def unreadable(value: object, wanted: str) -> EvaluationError:
    return EvaluationError(f"cannot read {described(value)} as {wanted}", "BAD_CONVERSION")


def text(value: Any) -> str:
    """The argument of something that works on text. A number passes as its digits; null does not pass."""
    if isinstance(value, str):
        return value
    if is_number(value):
        return number_text(value)
    raise wrong("text", value)


def number(value: Any) -> Any:
    if isinstance(value, (int, float)):
        return value
    raise wrong("a number", value, "convert it with `| int` or `| float`" if isinstance(value, str) else "")


def integer(value: object) -> int:
    if type(value) is int:
        return value
    raise wrong("a whole number", value)


def mapping(value: object) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return value
    raise wrong("an object", value)


def member(scope: Scope, value: Any, key: Any, where: str) -> Any:
    """A field or an element. This is the only way into a value, and it never reads a Python attribute."""
    if isinstance(value, Mapping):
        if (name := text(key)) in PARTS:
            note_withheld(scope, value, name)
        try:
            return value[name]
        except KeyError:
            refuse_withheld(scope, value, name)
            raise MissingError(f"{where} has no field {key!r}; {_present(value)}", key, where) from None
    if type(key) is int and isinstance(value, Sequence):
        if not -len(value) <= key < len(value):
            raise MissingError(f"{where} has no element {key}; its length is {len(value)}", key, where)
        if is_lazy(value):
            scope.expect_long_work()
        return value[key + len(value) if key < 0 else key]
    hint = "; use `| length`" if key == "length" and isinstance(value, Sequence) else ""
    raise MissingError(f"{where} has no field {text(key)!r}: it is {described(value)}{hint}", key, where)


def has_field(scope: Scope, value: Mapping[str, Any], name: str) -> bool:
    if name not in value:
        refuse_withheld(scope, value, name)
        return False
    return True


def _present(value: Mapping[str, Any]) -> str:
    if not value:
        return "it is empty"
    more = f" and {len(value) - _FIELDS_NAMED} more" if len(value) > _FIELDS_NAMED else ""
    return "it has " + ", ".join(name[:_SHOWN_CHARACTERS] for name in islice(value, _FIELDS_NAMED)) + more


def sliced(scope: Scope, value: Any, *bounds: Any) -> Any:
    if not isinstance(value, Sequence):
        raise wrong("a list or text", value)
    cut = slice(*(None if bound is None else integer(bound) for bound in bounds))
    positions = range(len(value))[cut]
    if not is_lazy(value):
        scope.allocate(len(positions) * (1 if isinstance(value, str) else ELEMENT_BYTES))
        return value[cut]
    if positions.step == 1:
        return value[positions.start : max(positions.start, positions.stop)]
    scope.expect_long_work()
    return gathered(scope, (value[position] for position in positions))


def elements(scope: Scope, value: Any) -> Iterator[Any]:
    """A list's elements, an object's keys or a text's characters, paid for in advance."""
    if not isinstance(value, (Sequence, Mapping)):
        raise wrong("a list", value)
    if is_lazy(value):
        scope.expect_long_work()
    elif scope.lacking:
        refuse_partial(scope, value)
    scope.spend(len(value))
    return iter(value)


def listed(scope: Scope, value: Any) -> list[Any]:
    """All of `elements` at once."""
    if is_lazy(value):
        return gathered(scope, elements(scope, value))
    if isinstance(value, str):
        check_size(len(value) * ELEMENT_BYTES)
    return list(elements(scope, value))


def gathered(scope: Scope, values: Iterable[Any]) -> list[Any]:
    """A new list, refused as soon as it is too large. A value that is in it twice counts twice."""
    result, size_bytes = [], 0
    for value in values:
        if scope.lacking:
            refuse_partial(scope, value)
        size_bytes += weight(scope, value)
        check_size(size_bytes)
        result.append(value)
    return result


def weight(scope: Scope, value: Any) -> int:
    """About how many bytes a value takes. A lazy list goes by reference, so it takes none."""
    if isinstance(value, str):
        return len(value) + ELEMENT_BYTES
    if isinstance(value, dict):
        scope.spend(len(value) // 4 + 1)
        return sum([len(key) + weight(scope, part) for key, part in value.items()]) + ELEMENT_BYTES
    if isinstance(value, list):
        scope.spend(len(value) // 4 + 1)
        return sum([weight(scope, part) for part in value]) + ELEMENT_BYTES
    if isinstance(value, ExactFloat):
        return ELEMENT_BYTES + len(str(value))
    return ELEMENT_BYTES + (value.bit_length() // 4 if type(value) is int and value >> 64 else 0)


def as_text(value: object) -> str:
    """A value inside a longer string: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else _as_json(value)


def written(scope: Scope, value: Any) -> str:
    """`as_text`, within the bounds."""
    if isinstance(value, str):
        return value
    return str(value) if type(value) is int else as_text(loaded(scope, value))


def loaded(scope: Scope, value: Any) -> Any:
    """The value with its lazy lists read in, refused if that is too large."""
    refuse_partial(scope, value)
    result = _loaded(scope, value)
    scope.allocate(weight(scope, result))
    return result


def _loaded(scope: Scope, value: Any) -> Any:
    if isinstance(value, dict):
        scope.spend(len(value))
        return {key: _loaded(scope, part) for key, part in value.items()}
    if isinstance(value, list):
        return [_loaded(scope, part) for part in elements(scope, value)]
    if is_lazy(value):
        rows = listed(scope, value)
        scope.allocate(weight(scope, rows))
        return rows
    return value


def joined(scope: Scope, texts: Iterable[str], separator: str = "") -> str:
    pieces, size_bytes = [], 0
    for piece in texts:
        size_bytes += len(piece) + len(separator)
        check_size(size_bytes)
        pieces.append(piece)
    scope.allocate(size_bytes)
    return separator.join(pieces)
