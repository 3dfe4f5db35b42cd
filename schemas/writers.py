"""Avro writers, compiled for each class, that go straight from a dataclass to bytes.

Every event passes here, and making dicts for fastavro to inspect costs several times as much.
A property test holds these bytes equal to fastavro's.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from struct import Struct
from typing import Any

from ..core.events import Event
from ..core.ids import is_run
from .avro import ENVELOPE, PREVIOUS_HASH, RUN
from .shapes import Array, Either, Map, Part, Scalar, Shape, members

_TABLE_SIZE = 1024


def _long(number: int) -> bytes:
    if not -(1 << 63) <= number < 1 << 63:
        raise OverflowError(f"{number} does not fit in 64 bits")
    number = (number << 1) ^ (number >> 63)
    if number < 1 << 14:
        return _digits(number)
    # Times that are close together share all but their last two digits.
    return bytes((number & 0x7F | 0x80, number >> 7 & 0x7F | 0x80)) + _digits(number >> 14)


@lru_cache(maxsize=256)
def _digits(number: int) -> bytes:
    """In base 128, lowest first, with the high bit set on all but the last."""
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number)
    return bytes(out)


# What the compiled code can name, besides the classes of its parts.
_scope: dict[str, Any] = {
    "long": _long,
    "SMALL": tuple(map(_long, range(_TABLE_SIZE))),
    "double": Struct("<d").pack,
    "is_run": is_run,
}


def event_writer(kind: type, header: bytes) -> Callable[[Event, bytes], bytes]:
    """A function from an event with this kind of body, and the hash before it, to its stored bytes."""
    sources = {RUN: "event.stream if is_run(event.stream) else None", PREVIOUS_HASH: "previous"}
    fields = [(member.shape, sources.get(member, f"event.{member.attribute}")) for member in ENVELOPE]
    fields += [(member.shape, f"body.{member.attribute}") for member in members(kind)]
    return _compile("event, previous", ["body = event.body"], fields, header)


def command_writer(kind: type, header: bytes) -> Callable[[Any], bytes]:
    fields = [(member.shape, f"command.{member.attribute}") for member in members(kind)]
    return _compile("command", [], fields, header)


def _compile(
    parameters: str, opening: list[str], fields: list[tuple[Shape, str]], header: bytes
) -> Callable[..., bytes]:
    parts: list[type] = []
    body = [*opening, f"out = bytearray({header!r})", *_fields(fields, parts), "return bytes(out)"]
    lines = [f"def write({parameters}):", *_indented(body)]
    for kind in parts:  # grows as parts turn out to have parts
        own = [(member.shape, f"part.{member.attribute}") for member in members(kind)]
        lines += [f"def write_{kind.__name__}(out, part):", *_indented(list(_fields(own, parts)))]
    scope = _scope | {kind.__name__: kind for kind in parts}
    exec("\n".join(lines), scope)
    writer: Callable[..., bytes] = scope["write"]
    return writer


def _fields(fields: list[tuple[Shape, str]], parts: list[type]) -> Iterator[str]:
    for shape, source in fields:
        yield f"value = {source}"
        yield from _statements(shape, "value", parts)


def _statements(shape: Shape, name: str, parts: list[type]) -> list[str]:
    """Code that appends the variable `name` to `out`."""
    match shape:
        case Scalar("string"):
            # UTF-8 has no lone surrogates. Escaped, one still means the same in JSON text.
            text = f"text = {name}.encode('utf-8', 'backslashreplace')"
            return [text, *_statements(Scalar("bytes"), "text", parts)]
        case Scalar("bytes"):
            return [*_size(name), f"out += {name}"]
        case Scalar("long"):
            return [f"out += SMALL[{name}] if 0 <= {name} < {_TABLE_SIZE} else long({name})"]
        case Scalar("double"):
            return [f"out += double({name})"]
        case Scalar():
            return [f"out.append(1 if {name} else 0)"]
        case Array(item) | Map(item):
            each = f"{name}_item"
            loop, block = f"for {each} in {name}:", _statements(item, each, parts)
            if isinstance(shape, Map):
                loop = f"for key, {each} in {name}.items():"
                block = _statements(Scalar("string"), "key", parts) + block
            return [f"if {name}:", *_indented([*_size(name), loop, *_indented(block)]), "out.append(0)"]
        case Part(kind):
            if kind not in parts:
                parts.append(kind)
            return [f"write_{kind.__name__}(out, {name})"]
        case Either(branches, nullable):
            lines = [f"if {name} is None:", "    out.append(0)"] if nullable else []
            for position, branch in enumerate(branches, start=nullable):
                test = f"type({name}) is {branch.kind.__name__}" if isinstance(branch, Part) else "True"
                block = [f"out += {_long(position)!r}", *_statements(branch, name, parts)]
                lines += [f"{'elif' if lines else 'if'} {test}:", *_indented(block)]
            return [*lines, "else:", f"    raise TypeError(f'{{type({name})}} is not in the schema')"]


def _size(name: str) -> list[str]:
    return [f"size = len({name})", f"out += SMALL[size] if size < {_TABLE_SIZE} else long(size)"]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
