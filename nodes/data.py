"""Between the core's opaque values and Python data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..core.exact_json import ExactFloat
from ..core.values import (
    INLINE_LIMIT_BYTES,
    Elements,
    Fields,
    Inline,
    Items,
    Row,
    Rows,
    Stored,
    Value,
    bounded,
    from_tree,
    joined,
    references,
    weight,
)
from ..log.interface import Payloads
from .interface import VALUE_LIMIT_BYTES, too_large
from .jsontext import decode, encoder, simpler, to_text
from .reader import Reader, WouldBlock
from .rowsets import RowSet, RowSetWriter, page_keys

_SHARED_FROM_BYTES = 2048
_PARSED_GROWTH = 6
_SMALL_ROWS_BYTES = 4 * 1024 * 1024
_SCALARS = frozenset({str, int, float, ExactFloat, bool, type(None)})


def load(value: Value, payloads: Payloads) -> Any:
    """The data of a value. Row sets in it are lazy sequences. It blocks."""
    return read(value, Reader(payloads))


def pack(data: Any, run: str, payloads: Payloads) -> Value:
    """A value that fits in an event, with whatever it refers to durably stored. It blocks."""
    return store(to_value(data), run, Reader(payloads))


def encode(data: Any) -> bytes:
    """The whole JSON text of some data, with its row sets written out. It blocks if there are any."""
    size_bytes = 0

    def written_out(thing: object) -> Any:
        nonlocal size_bytes
        if not isinstance(thing, RowSet):
            return simpler(thing)
        size_bytes += thing.size_bytes
        if size_bytes > VALUE_LIMIT_BYTES:
            raise too_large("the list")
        return list(thing)

    content = encoder(written_out)(data).encode()
    if len(content) > VALUE_LIMIT_BYTES:
        raise too_large("the value")
    return content


def stored_keys(value: Value, payloads: Payloads) -> Iterator[str]:
    """Every key in the payload store that a value needs, those behind trees and manifests too. It blocks."""
    pending, seen = [value], set()
    while pending:
        for part in references(pending.pop()):
            if part.key in seen:  # a loop's results may name one row set once for each row
                continue
            seen.add(part.key)
            yield part.key
            if not isinstance(part, Stored):
                yield from page_keys(part, payloads)
            elif part.nested:
                pending.append(from_tree(decode(payloads.get(part.key))))


def read(value: Value, reader: Reader, shared: bool = False) -> Any:
    """The data of a value. If `shared`, other attempts may hold the same objects: nothing may change them."""
    if type(value) is Inline and (not shared or len(value.json) < _SHARED_FROM_BYTES):
        return decode(value.json)
    cache = reader.parsed if shared else None
    size_bytes = 0

    def data_of(part: Value) -> Any:
        nonlocal size_bytes
        match part:
            case Fields(fields):
                return {name: data_of(member) for name, member in fields.items()}
            case Elements(elements):
                return [data_of(element) for element in elements]
            case Rows():
                reader.gave_rows = True
                return RowSet(part, reader)
            case Row(key, index):
                return RowSet(Rows(key, index, 1), reader)[0]
        size_bytes += part.size if isinstance(part, Stored) else len(part.json)
        if size_bytes > VALUE_LIMIT_BYTES:
            raise too_large("the value")
        if isinstance(part, Stored):
            data = reader.read(part.key, decode, cache, _PARSED_GROWTH)
            return data_of(from_tree(data)) if part.nested else data
        if cache is None or len(part.json) < _SHARED_FROM_BYTES:
            return decode(part.json)
        if entry := reader.pages.get(part.json):
            return entry[0]
        data = decode(part.json)
        # Among the pages, where a stream of small values cannot push out one that is costly to read.
        reader.pages.add(part.json, data, len(part.json) * _PARSED_GROWTH)
        return data

    return data_of(value)


class _HoldsRowsError(Exception):
    pass


def _stop_at_rows(thing: object) -> Any:
    if isinstance(thing, RowSet):
        raise _HoldsRowsError
    return simpler(thing)


_text_without_rows = encoder(_stop_at_rows)


def to_value(data: Any, clean: Callable[[str], str] = str) -> Value:
    """Data as a value of any size, with row sets by reference. `clean` takes secrets out of a JSON text."""
    try:
        return Inline(clean(_text_without_rows(data)))
    except _HoldsRowsError:
        pass
    if isinstance(data, RowSet):
        return data.value
    if isinstance(data, list | tuple):
        return Elements(tuple(to_value(element, clean) for element in data))
    if not isinstance(data, dict):
        return to_value(simpler(data), clean)
    return Fields({decode(clean(to_text(str(name)))): to_value(part, clean) for name, part in data.items()})


def store(value: Value, run: str, reader: Reader) -> Value:
    """The value in a form that fits in an event."""
    if type(value) is not Inline:
        value = joined(value)
    elif len(value.json) <= INLINE_LIMIT_BYTES // 4:  # no character takes more than four bytes
        return value
    size_bytes = weight(value)
    if size_bytes <= INLINE_LIMIT_BYTES:
        return value
    if size_bytes > VALUE_LIMIT_BYTES:
        raise too_large("the value")
    if reader.quick:
        raise WouldBlock
    pending: dict[str, bytes] = {}
    value = bounded(value, run, pending)
    for key, content in pending.items():
        reader.payloads.put(key, content)
    return value


def to_items(elements: Sequence[Any], run: str, reader: Reader, clean: Callable[[str], str] = str) -> Items:
    """A list that the core can take apart: in the event if it is small, and otherwise a row set."""
    if isinstance(elements, RowSet):
        return elements.value
    values: list[Value] = []
    size_bytes = 0
    for element in elements:
        values.append(to_value(element, clean))
        size_bytes += weight(values[-1]) + 2
        if size_bytes > INLINE_LIMIT_BYTES:
            break
    else:
        return Elements(tuple(values))
    if reader.quick:
        raise WouldBlock
    writer = RowSetWriter(run, reader, clean)
    for element in elements:
        try:
            writer.add_text(_text_without_rows(element))
        except _HoldsRowsError:
            writer.add_text(encode(element).decode())
    return writer.finish().value


def with_lists(data: Any, reader: Reader) -> Any:
    """A copy of the data, with small row sets as plain lists so that a node can use a batch like any list."""
    return _listed(data, reader, [_SMALL_ROWS_BYTES])


def _listed(part: Any, reader: Reader, room_bytes: list[int]) -> Any:
    if isinstance(part, (dict, Mapping)):
        members = dict(part)
        for name, member in members.items():
            if type(member) not in _SCALARS:
                members[name] = _listed(member, reader, room_bytes)
        return members
    if isinstance(part, (list, tuple)):
        return [each if type(each) in _SCALARS else _listed(each, reader, room_bytes) for each in part]
    if not isinstance(part, RowSet):
        return part
    if reader.quick and part.size_bytes > _SMALL_ROWS_BYTES // 4:
        raise WouldBlock
    if part.size_bytes > room_bytes[0]:
        return part
    room_bytes[0] -= part.size_bytes
    return list(part)
