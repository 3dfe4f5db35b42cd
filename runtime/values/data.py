"""Between the core's opaque values and Python data."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...core import values
from ...core.exact_json import ExactFloat
from ...core.values import Elements, Fields, Inline, Items, Masked, Row, Rows, Stored, Value
from ...log.interface import Payloads
from ...nodes.interface import too_large
from ...nodes.jsontext import decode, encode, encoder, simpler, to_text
from ..secrets.masks import Notes, Paths, marked, noted, restored
from ..secrets.seals import Seal
from .reader import Reader, WouldBlock
from .rowsets import RowSet, RowSetWriter, page_keys

Clean = Callable[[Any, str], Inline | Masked]
"""Given some data and its JSON text, gives what may be recorded of it."""

_SHARED_FROM_BYTES = 2048
_SHARED_FROM_MASKS = 64
_PARSED_GROWTH = 6
_SMALL_ROWS_BYTES = 4 * 1024 * 1024
_SCALARS = frozenset({str, int, float, ExactFloat, bool, type(None)})


def load(value: Value, payloads: Payloads) -> Any:
    """The data of a value, as it is shown. Row sets in it are lazy sequences. It blocks."""
    return read(value, Reader(payloads))


def stored_keys(value: Value, payloads: Payloads) -> Iterator[str]:
    """Every key in the payload store that a value needs, those behind trees and manifests too. It blocks."""
    pending, seen = [value], set()
    while pending:
        for part in values.references(pending.pop()):
            if part.key in seen:  # a loop's results may name one row set once for each row
                continue
            seen.add(part.key)
            yield part.key
            if not isinstance(part, Stored):
                yield from page_keys(part, payloads)
            elif part.nested:
                pending.append(values.from_tree(decode(payloads.get(part.key))))


def read(value: Value, reader: Reader, where: str = "") -> Any:
    """The data of a value. `where` names it in the failure if a mask in it cannot be opened."""
    data, notes = read_noted(value, reader)
    return restored(data, notes, reader.unseal, where=where) if notes and reader.unseal else data


class Shared:
    """A value as expressions read it. Other attempts may hold the same objects: nothing may change them."""

    __slots__ = ("_reader", "_value", "notes", "shown")

    def __init__(self, value: Value, reader: Reader) -> None:
        self.shown, self.notes = read_noted(value, reader, shared=True)
        self._value = value
        self._reader = reader

    def at(self, paths: Paths, where: str) -> Any:
        """The data, true along these paths. No other mask is opened, so none other can fail the step."""
        value, unseal, cache = self._value, self._reader.unseal, self._reader.parsed
        if not (self.notes and unseal):
            return self.shown
        if not (cache and isinstance(value, Masked) and isinstance(value.value, Inline | Stored)):
            return restored(self.shown, self.notes, unseal, paths, where)
        # Each bundle of a loop may look something up in one large value. Its secrets are checked each time.
        key = value, frozenset(paths)
        if entry := cache.get(key):
            data, places = entry[0]
            for seal, place in places.items():
                unseal(seal, place)
            return data
        opened: list[tuple[Seal, str]] = []

        def open_one(seal: Seal, place: str) -> Any:
            opened.append((seal, place))
            return unseal(seal, place)

        data = restored(self.shown, self.notes, open_one, paths, where)
        # Whether a mask in a failure opens depends on who reads it.
        if len(opened) >= _SHARED_FROM_MASKS and all(seal.origin != "failure" for seal, _ in opened):
            stored_bytes = sum(part.size for part in values.references(value) if isinstance(part, Stored))
            cache.add(key, (data, dict(opened)), (values.weight(value) + stored_bytes) * _PARSED_GROWTH)
        return data


def read_noted(value: Value, reader: Reader, shared: bool = False) -> tuple[Any, Notes | None]:
    """The data as it is shown, and the notes on its masks. Row sets keep their own.

    If `shared`, other attempts may hold the same objects: nothing may change them.
    """
    if type(value) is Inline and (not shared or len(value.json) < _SHARED_FROM_BYTES):
        return decode(value.json), None
    cache = reader.parsed if shared else None
    size_bytes = 0

    def data_of(part: Value) -> tuple[Any, Notes | None]:
        nonlocal size_bytes
        match part:
            case Fields(fields):
                members = {name: data_of(member) for name, member in fields.items()}
                return {name: member[0] for name, member in members.items()}, _gathered(members.items())
            case Elements(elements):
                parts = list(map(data_of, elements))
                return [element[0] for element in parts], _gathered(enumerate(parts))
            case Masked(shown, masks):
                data, inner = data_of(shown)
                return data, _merged(data_of(masks)[0], inner)
            case Rows():
                reader.gave_rows = True
                return RowSet(part, reader), None
            case Row(key, index):
                return RowSet(Rows(key, index, 1), reader).noted(0)
        size_bytes += part.size if isinstance(part, Stored) else len(part.json)
        if size_bytes > values.VALUE_LIMIT_BYTES:
            raise too_large("the value")
        if isinstance(part, Stored):
            data = reader.read(part.key, decode, cache, _PARSED_GROWTH)
            return data_of(values.from_tree(data)) if part.nested else (data, None)
        if cache is None or len(part.json) < _SHARED_FROM_BYTES:
            return decode(part.json), None
        if entry := reader.pages.get(part.json):
            return entry[0], None
        data = decode(part.json)
        # Among the pages, where a stream of small values cannot push out one that is costly to read.
        reader.pages.add(part.json, data, len(part.json) * _PARSED_GROWTH)
        return data, None

    return data_of(value)


def _gathered(parts: Iterable[tuple[str | int, tuple[Any, Notes | None]]]) -> Notes | None:
    inner = {str(place): notes for place, (_, notes) in parts if notes}
    return {"in": inner} if inner else None


def _merged(notes: Notes, more: Notes | None) -> Notes:
    if not more:
        return notes
    own = notes.get("in", {})
    inner = {place: _merged(own.get(place, {}), part) for place, part in more.get("in", {}).items()}
    return {**notes, **more, "in": {**own, **inner}}


class _HoldsRowsError(Exception):
    pass


def _stop_at_rows(thing: object) -> Any:
    if isinstance(thing, RowSet):
        raise _HoldsRowsError
    return simpler(thing)


_text_without_rows = encoder(_stop_at_rows)


def to_value(data: Any, clean: Clean = noted) -> Value:
    """Data as a value of any size, with row sets by reference."""
    try:
        return clean(data, _text_without_rows(data))
    except _HoldsRowsError:
        pass
    if isinstance(data, RowSet):
        return data.value
    if isinstance(data, list | tuple):
        return Elements(tuple(to_value(element, clean) for element in data))
    if not isinstance(data, dict):
        return to_value(simpler(data), clean)
    blank = dict.fromkeys(data)
    names = clean(blank, to_text(blank))
    shown = names.value if isinstance(names, Masked) else names
    assert isinstance(shown, Inline)
    parts = (to_value(part, clean) for part in data.values())
    fields = Fields(dict(zip(decode(shown.json), parts, strict=True)))
    return Masked(fields, names.masks) if isinstance(names, Masked) else fields


def store(value: Value, run: str, reader: Reader) -> Value:
    """The value in a form that fits in an event."""
    if type(value) is not Inline:
        value = values.joined(value)
    elif len(value.json) <= values.INLINE_LIMIT_BYTES // 4:  # no character takes more than four bytes
        return value
    size_bytes = values.weight(value)
    if size_bytes <= values.INLINE_LIMIT_BYTES:
        return value
    if size_bytes > values.VALUE_LIMIT_BYTES:
        raise too_large("the value")
    if reader.quick:
        raise WouldBlock
    pending: dict[str, bytes] = {}
    value = values.bounded(value, run, pending)
    for key, content in pending.items():
        reader.payloads.put(key, content)
    return value


def to_items(elements: Sequence[Any], run: str, reader: Reader, clean: Clean = noted) -> Items:
    """A list that the core can take apart: in the event if it is small, and otherwise a row set."""
    if isinstance(elements, RowSet):
        return elements.value
    kept: list[Value] = []
    size_bytes = 0
    for element in elements:
        kept.append(to_value(element, clean))
        size_bytes += values.weight(kept[-1]) + 2
        if size_bytes > values.INLINE_LIMIT_BYTES:
            break
    else:
        return Elements(tuple(kept))
    if reader.quick:
        raise WouldBlock
    writer = RowSetWriter(run, reader)
    for element in elements:
        try:
            writer.add_value(clean(element, _text_without_rows(element)))
        except _HoldsRowsError:
            # Recorded data keeps its masks, and any other is searched as it truly is.
            whole = with_rows_as_shown(element) if clean is noted else element
            writer.add_value(clean(whole, encode(whole).decode()))
    return writer.finish().value


def with_rows_as_shown(data: Any) -> Any:
    """The data with lists in place of its row sets, whose texts carry their masks. It blocks."""
    if isinstance(data, dict):
        return {name: with_rows_as_shown(part) for name, part in data.items()}
    if isinstance(data, list):
        return list(map(with_rows_as_shown, data))
    if not isinstance(data, RowSet):
        return data
    if data.size_bytes > values.VALUE_LIMIT_BYTES:
        raise too_large("the list")
    return [marked(row, notes or {}) for row, notes in map(data.noted, range(len(data)))]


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
