"""From a row of a projection to its shape, whose keys name the row's attributes in camel case.

The type of a key says how its attribute is shown. `Any` stands for a value of the user's.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, cast, get_args, get_origin

from typing_extensions import is_typeddict

from ...core.clock import rfc3339
from ...core.values import Value
from ...log.interface import Payloads
from ...projections.paging import Page
from .failures import Failure, shown_failure
from .values import Values, shown

_Shape = TypeVar("_Shape")
Convert = Callable[[Any, Values], Any]

_INLINE = Values(None, 0)


@dataclass(frozen=True, eq=False)
class Made:
    """Marks a type that is made from the attribute in a way of its own."""

    convert: Convert


def shown_outputs(value: Value, values: Values) -> dict[str, Any]:
    return values.data(value) or {}


Outputs = Annotated[dict[str, Any], Made(shown_outputs)]
Time = Annotated[str, Made(lambda instant, _: rfc3339(instant))]
"""RFC 3339 in UTC."""


def view(shape: type[_Shape], row: object, values: Values = _INLINE, **given: Any) -> _Shape:
    """`given` has the keys that are no attribute of the row."""
    found = {}
    for key, attribute, convert in _keys(cast(type, shape)):
        if key in given:
            found[key] = given[key]
        else:
            value = getattr(row, attribute)
            found[key] = value if convert is None or value is None else convert(value, values)
    return cast(_Shape, found)


async def page(
    show: Callable[[Any, Values], _Shape], rows: Page[Any], payloads: Payloads, **reading: bool
) -> Page[_Shape]:
    """`reading` is for `shown`."""
    items = await shown(payloads, lambda values: [show(row, values) for row in rows["items"]], **reading)
    return {"items": items, "cursor": rows["cursor"]}


@cache
def _keys(shape: Any) -> list[tuple[str, str, Convert | None]]:
    return [
        (key, re.sub("(?=[A-Z])", "_", key).lower(), _converter(kind))
        for key, kind in shape.__annotations__.items()
        if key in shape.__required_keys__
    ]


def _converter(kind: Any) -> Convert | None:
    """None for what is shown as it is."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return parts[1].convert if isinstance(parts[1], Made) else None
    if origin in (Union, UnionType):
        return _converter(parts[0])
    if origin is list:
        each = _converter(parts[0])
        return lambda items, values: [each(item, values) for item in items] if each else list(items)
    if kind is Any:
        return lambda value, values: values.data(value)
    if kind is Failure:
        return shown_failure
    if is_typeddict(kind):  # a projection may have given it its shape already
        return lambda row, values: row if isinstance(row, dict) else view(kind, row, values)
    return None
