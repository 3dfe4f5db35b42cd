"""Events and commands as bytes, in Avro's single-object encoding, and the hash that chains events.

A schema is made when it is first needed, so importing this module costs little.
"""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from hashlib import sha256
from io import BytesIO
from typing import Any, NamedTuple

from fastavro import parse_schema, schemaless_reader
from fastavro.schema import fingerprint, to_parsing_canonical_form

from ..core.commands import COMMAND_TYPES, CallChild, Command, Fire, StartRun
from ..core.errors import CorruptLogError
from ..core.events import EVENT_TYPES, Body, Event
from ..core.values import unnoted
from .avro import PREVIOUS_HASH, schema
from .builders import builder, event_builder
from .versions import earlier_schemas, version_of
from .writers import command_writer, event_writer

MARKER = b"\xc3\x01"
HEADER_BYTES = len(MARKER) + 8

_Build = Callable[[dict[str, Any]], Any]


class Link(NamedTuple):
    """An event's place in the chain of its stream."""

    stream: str
    seq: int
    previous: bytes


def digest(data: bytes) -> bytes:
    """The hash of an event's stored bytes, which the next event of its stream carries."""
    return sha256(data).digest()


def encode_event(event: Event, previous: bytes) -> bytes:
    """`previous` is the digest of the stream's last stored bytes, and empty for its first event."""
    kind: type = type(event.body)
    return _event_writer(kind)(event, previous)


def decode_event(data: bytes) -> Event:
    record, build = _events.read(data)
    event: Event = build(record)
    return event


def decode_chained(data: bytes) -> tuple[Event, bytes]:
    """The event, and the digest of the one before it."""
    record, build = _events.read(data)
    return build(record), record[PREVIOUS_HASH.name]


def read_link(data: bytes) -> Link:
    """Reads only the envelope, which is the same in every event, and so is quicker than decoding."""
    source = BytesIO(data)
    source.seek(HEADER_BYTES)
    try:
        record: Any = schemaless_reader(source, _envelope(), None)
    except Exception as error:
        raise CorruptLogError("The envelope of an event is cut short or damaged") from error
    return Link(record["stream"], record["seq"], record[PREVIOUS_HASH.name])


def encode_command(command: Command) -> bytes:
    kind: type = type(command)
    return _command_writer(kind)(command)


def decode_command(data: bytes) -> Command:
    record, build = _commands.read(data)
    command: Command = build(record)
    kind: type = type(command)
    if isinstance(command, Fire | StartRun | CallChild) and data.startswith(_first_header(kind)):
        of_alert = command.alerting and record.get("trigger") is not None
        return replace(command, payload=unnoted(command.payload, of_alert))
    return command


@cache
def header(kind: type) -> bytes:
    """The bytes that every encoded event or command of this class begins with."""
    return _header(_present(kind))


@cache
def _first_header(kind: type) -> bytes:
    return _header(earlier_schemas(kind)["v1"])


def _present(kind: type) -> dict[str, Any]:
    return schema(kind, version_of(kind))


def _header(avro: dict[str, Any]) -> bytes:
    return MARKER + bytes.fromhex(fingerprint(to_parsing_canonical_form(avro), "CRC-64-AVRO"))


def _parsed(avro: dict[str, Any]) -> Any:
    # The canonical form has no logical types, so times stay the integers that the core uses.
    return parse_schema(json.loads(to_parsing_canonical_form(avro)))


@cache
def _envelope() -> Any:
    return _parsed(_present(Body))


@cache
def _event_writer(kind: type) -> Callable[[Event, bytes], bytes]:
    return event_writer(kind, header(kind))


@cache
def _command_writer(kind: type) -> Callable[[Command], bytes]:
    return command_writer(kind, header(kind))


class _Reader:
    """Reads any of a family of classes, which the header tells apart."""

    def __init__(self, noun: str, kinds: Collection[type], builder_for: Callable[[type], _Build]) -> None:
        self._noun = noun
        self._kinds = kinds
        self._builder_for = builder_for
        self._known: dict[bytes, tuple[str, Any, _Build]] = {}

    def read(self, data: bytes) -> tuple[dict[str, Any], _Build]:
        source = BytesIO(data)
        start = source.read(HEADER_BYTES)
        name, parsed, build = self._known.get(start) or self._learn(start)
        try:
            record: Any = schemaless_reader(source, parsed, None, True)
        except Exception as error:  # fastavro raises whatever bad bytes happen to cause
            raise CorruptLogError(f"The bytes of a {name} {self._noun} are cut short or damaged") from error
        if source.tell() != len(data):
            raise CorruptLogError(f"{len(data) - source.tell()} stray bytes follow a {name} {self._noun}")
        return record, build

    def _learn(self, start: bytes) -> tuple[str, Any, _Build]:
        if len(start) < HEADER_BYTES or not start.startswith(MARKER):
            raise CorruptLogError(f"The record is no {self._noun}: it lacks Avro's single-object header")
        for kind, avro in self._schemas_with(start):
            known = self._known[start] = (kind.__name__, _parsed(avro), self._builder_for(kind))
            return known
        raise CorruptLogError(
            f"The {self._noun} has the unknown schema fingerprint {start[len(MARKER) :].hex()}; "
            "a newer version of Mulligan may have written it"
        )

    def _schemas_with(self, start: bytes) -> Iterator[tuple[type, dict[str, Any]]]:
        yield from ((kind, _present(kind)) for kind in self._kinds if header(kind) == start)
        for kind in self._kinds:
            yield from ((kind, old) for old in earlier_schemas(kind).values() if _header(old) == start)


_events = _Reader("event", EVENT_TYPES.values(), event_builder)
_commands = _Reader("command", COMMAND_TYPES.values(), builder)
