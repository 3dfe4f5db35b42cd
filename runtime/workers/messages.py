"""What an engine and its worker processes send each other: pickles of plain data, each after its length."""

import pickle
import struct
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Any

from ...nodes.interface import NodeError
from ..failures import plain_details
from ..values.reader import Reader
from ..values.rowsets import RowSet

HEADER = struct.Struct("!Q")


@dataclass(frozen=True, slots=True)
class Job:
    search_path: list[str]
    module: str
    slug: str
    config: Any
    run_id: str
    step_id: int
    node_id: str
    attempt: int
    idempotency_key: str | None
    timeout_seconds: float
    connection_url: str | None
    stops_at: float  # by the machine's clock, in seconds


class _Pickler(pickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, RowSet):
            return RowSet, (thing.value,)
        if isinstance(thing, NodeError):
            fields = (
                "status",
                "effect",
                "retry_after_seconds",
                "expected",
                "final",
                "unavailable",
                "far_side",
            )
            state = {name: getattr(thing, name) for name in fields}
            arguments = thing.kind, str(thing.code), str(thing.message)
            return NodeError, arguments, {**state, "details": plain_details(thing.details)}
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    reader: Reader

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return partial(RowSet, reader=self.reader) if found is RowSet else found


def dumps(message: object) -> bytes:
    buffer = BytesIO()
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(message)
    return buffer.getvalue()


def loads(content: bytes, reader: Reader) -> Any:
    """Row sets travel by reference, and are read through the receiver's `reader`."""
    unpickler = _Unpickler(BytesIO(content))
    unpickler.reader = reader
    return unpickler.load()
