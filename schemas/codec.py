"""Events and commands as bytes, in Avro's single-object encoding, and the hash that chains events.

A schema is made when it is first needed, so importing this module costs little.
"""

from collections.abc import Callable, Collection
from functools import cache
from hashlib import sha256
from io import BytesIO
from typing import Any, NamedTuple

from fastavro.schema import fingerprint, to_parsing_canonical_form

from ..core.commands import COMMAND_TYPES, Command
from ..core.errors import CorruptLogError
from ..core.events import EVENT_TYPES, Body, Event
from .avro import ENVELOPE, FIRST, schema
from .readers import Reader
from .shapes import with_parts
from .upcasting import UPCASTERS
from .versions import earlier_schema, version_of
from .writers import envelope, record_writer

MARKER = b"\xc3\x01"
HEADER_BYTES = len(MARKER) + 8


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
    return header(kind) + envelope(event, previous) + record_writer(kind)(event.body)


def decode_event(data: bytes) -> Event:
    return decode_chained(data)[0]


def decode_chained(data: bytes) -> tuple[Event, bytes]:
    """The event, and the digest of the one before it."""
    chained: tuple[Event, bytes] = _events.decode(data)
    return chained


def read_link(data: bytes) -> Link:
    """Reads only the envelope, which is the same in every event, and so is quicker than decoding."""
    source = BytesIO(data)
    source.seek(HEADER_BYTES)
    try:
        record = _envelope().read(source)
    except Exception as error:
        raise CorruptLogError("The envelope of an event is cut short or damaged") from error
    return Link(record["stream"], record["seq"], record["previous_hash"])


def encode_command(command: Command) -> bytes:
    kind: type = type(command)
    return header(kind) + record_writer(kind)(command)


def decode_command(data: bytes) -> Command:
    command: Command = _commands.decode(data)
    return command


@cache
def header(kind: type) -> bytes:
    """The bytes that every encoded event or command of this class begins with."""
    canonical = to_parsing_canonical_form(schema(kind, version_of(kind)))
    return MARKER + bytes.fromhex(fingerprint(canonical, "CRC-64-AVRO"))


@cache
def _envelope() -> Reader:
    return Reader(schema(Body, FIRST), {"Body": dict})


def _chained(run: str | None, previous_hash: bytes, **fields: Any) -> tuple[Event, bytes]:
    return Event(**fields), previous_hash


def _with_body_apart(avro: dict[str, Any]) -> dict[str, Any]:
    """The same bytes, since a record in a record takes none of its own."""
    envelope, own = avro["fields"][: len(ENVELOPE)], avro["fields"][len(ENVELOPE) :]
    body = {"name": "body", "type": avro | {"fields": own}}
    return {"type": "record", "name": "Event", "fields": [*envelope, body]}


class _Family:
    """Reads any event, or any command. The header tells them apart."""

    def __init__(self, noun: str, kinds: Collection[type]) -> None:
        self._noun = noun
        self._kinds = kinds
        self._known: dict[bytes, tuple[str, Reader]] = {}

    def decode(self, data: bytes) -> Any:
        source = BytesIO(data)
        start = source.read(HEADER_BYTES)
        name, reader = self._known.get(start) or self._learn(start)
        try:
            record = reader.read(source)
        except Exception as error:  # fastavro raises whatever bad bytes happen to cause
            raise CorruptLogError(f"The bytes of a {name} {self._noun} are cut short or damaged") from error
        if source.tell() != len(data):
            raise CorruptLogError(f"{len(data) - source.tell()} stray bytes follow a {name} {self._noun}")
        return reader.build(record)

    def _learn(self, start: bytes) -> tuple[str, Reader]:
        avro = self._schema_with(start)
        _, version, *_, name = avro["name"].split(".")
        makers: dict[str, Callable[..., object]] = {"Event": _chained}
        makers |= {kind.__name__: kind for kind in with_parts(self._kinds)}
        whole = _with_body_apart(avro) if self._noun == "event" else avro
        known = self._known[start] = name, Reader(whole, makers | UPCASTERS if version == FIRST else makers)
        return known

    def _schema_with(self, start: bytes) -> dict[str, Any]:
        if len(start) < HEADER_BYTES or not start.startswith(MARKER):
            raise CorruptLogError(f"The record is no {self._noun}: it lacks Avro's single-object header")
        if (avro := earlier_schema(start)) and (".commands." in avro["name"]) == (self._noun == "command"):
            return avro
        for kind in self._kinds:
            if header(kind) == start:
                return schema(kind, version_of(kind))
        raise CorruptLogError(
            f"The {self._noun} has the unknown schema fingerprint {start[len(MARKER) :].hex()}; "
            "a newer version of Mulligan may have written it"
        )


_events = _Family("event", EVENT_TYPES.values())
_commands = _Family("command", COMMAND_TYPES.values())
