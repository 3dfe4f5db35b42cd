"""Avro writers, compiled for each class, that go straight from a dataclass to bytes.

Every event passes here, and making dicts for fastavro to inspect costs several times as much.
A property test holds these bytes equal to fastavro's.
"""

from collections.abc import Callable, Iterable
from functools import cache
from struct import Struct
from typing import Any

from ..core.events import Event
from ..core.ids import is_run
from ..core.values import Inline
from .avro import ENVELOPE, PREVIOUS_HASH, RUN
from .shapes import Array, Either, Map, Member, Part, Scalar, Shape, members

_KEPT = 8192
_KEPT_BYTES = 80


class _Encodings(dict[Any, bytes]):
    """Ids, names, counts and times recur from one event to the next, so the short ones are looked up."""

    def __init__(self, encode: Callable[[Any], bytes]) -> None:
        self._encode = encode

    def __missing__(self, value: Any) -> bytes:
        data = self._encode(value)
        if len(data) <= _KEPT_BYTES:
            if len(self) >= _KEPT:
                self.clear()
            self[value] = data
        return data


def _long(number: int) -> bytes:
    """Zigzag, then base 128: lowest digit first, with the high bit set on all but the last."""
    if not -(1 << 63) <= number < 1 << 63:
        raise OverflowError(f"{number} does not fit in 64 bits")
    number = (number << 1) ^ (number >> 63)
    digits = []
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes((*digits, number))


def _string(text: str) -> bytes:
    # UTF-8 has no lone surrogates. Escaped, one still means the same in JSON text.
    data = text.encode("utf-8", "backslashreplace")
    return _longs[len(data)] + data


def _run(stream: str) -> bytes:
    return b"\2" + _strings[stream] if is_run(stream) else b"\0"


def _block(items: list[bytes]) -> bytes:
    return b"".join((_longs[len(items)], *items, b"\0"))


def _misfit(value: object) -> bytes:
    raise TypeError(f"{type(value)} is not in the schema")


_longs, _strings = _Encodings(_long), _Encodings(_string)

# What the compiled code can name. The classes of parts, and their writers, join as they are needed.
_scope: dict[str, Any] = {
    "longs": _longs,
    "strings": _strings,
    "runs": _Encodings(_run),
    "string": _string,
    "double": Struct("<d").pack,
    "join": b"".join,
    "block": _block,
    "misfit": _misfit,
    "Inline": Inline,
}


def event_writer(kind: type, header: bytes) -> Callable[[Event, bytes], bytes]:
    """A function from an event with this kind of body, and the hash before it, to its stored bytes."""
    special = {RUN: "runs[event.stream]", PREVIOUS_HASH: "longs[len(previous)], previous"}
    envelope = [special.get(member) or _field(member, "event") for member in ENVELOPE]
    own = [_field(member, "event.body") for member in members(kind)]
    return _compile("event, previous", [repr(header), *envelope, *own])


def command_writer(kind: type, header: bytes) -> Callable[[Any], bytes]:
    return _compile("command", [repr(header), *(_field(member, "command") for member in members(kind))])


def _compile(parameters: str, pieces: Iterable[str]) -> Callable[..., bytes]:
    writer: Callable[..., bytes] = eval(f"lambda {parameters}: join(({', '.join(pieces)},))", _scope)
    return writer


@cache
def _part_writer(kind: type) -> str:
    """The name of its writer, which is compiled at its first call, since parts recur."""
    name = f"write_{kind.__name__}"

    def first(part: object) -> bytes:
        writer = _scope[name] = _compile("part", (_field(member, "part") for member in members(kind)))
        return writer(part)

    _scope[kind.__name__], _scope[name] = kind, first
    return name


def _field(member: Member, owner: str) -> str:
    return _expression(member.shape, f"{owner}.{member.attribute}")


def _expression(shape: Shape, source: str) -> str:
    """Code that gives the bytes of `source`."""
    match shape:
        case Scalar("string"):
            return f"strings[{source}]"
        case Scalar("long"):
            return f"longs[{source}]"
        case Scalar("double"):
            return f"double({source})"
        case Scalar("boolean"):
            return rf"(b'\1' if {source} else b'\0')"
        case Array(item):
            return rf"(block([{_expression(item, 'item')} for item in {source}]) if {source} else b'\0')"
        case Map(item):
            pairs = f"[strings[key] + {_expression(item, 'item')} for key, item in {source}.items()]"
            return rf"(block({pairs}) if {source} else b'\0')"
        case Part(kind) if kind is Inline:  # users' data, which seldom recurs
            return f"string({source}.json)"
        case Part(kind):
            return f"{_part_writer(kind)}({source})"
        case Either(branches, nullable):
            cases = [rf"b'\0' if {source} is None"] if nullable else []
            for position, branch in enumerate(branches, start=nullable):
                test = f"type({source}) is {branch.kind.__name__}" if isinstance(branch, Part) else "True"
                cases.append(f"{_long(position)!r} + {_expression(branch, source)} if {test}")
            return f"({' else '.join(cases)} else misfit({source}))"
    raise TypeError(f"{shape} has no writer")
