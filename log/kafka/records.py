"""How an event sits in a Kafka record: the stream is its key, and the rest is in headers, as text."""

from collections.abc import Sequence

from aiokafka import ConsumerRecord
from aiokafka.producer.message_accumulator import BatchBuilder

from ..interface import Batch, CommitUnknownError, Record

_POSITION = "commands-position"


def fill(builder: BatchBuilder, records: Sequence[Record], commands_position: int | None) -> None:
    last = len(records) - 1
    for index, (stream, seq, kind, data) in enumerate(records):
        headers = [("type", kind.encode()), ("seq", b"%d" % seq)]
        if index == last and commands_position is not None:
            headers.append((_POSITION, b"%d" % commands_position))
        # `send_batch` checks no size, and a full builder only declines.
        if builder.append(timestamp=None, key=stream.encode(), value=data, headers=headers) is None:
            raise CommitUnknownError("A commit does not fit in one Kafka record batch.")


def batch_of(partition: int, fetched: Sequence[ConsumerRecord], next_offset: int) -> Batch:
    """A record that Mulligan did not write is passed on too, with blanks, for its reader to report."""
    records = []
    position = None
    for each in fetched:
        headers = dict(each.headers)
        seq = _number(headers.get("seq")) or 0
        records.append(Record(_text(each.key), seq, _text(headers.get("type")), each.value or b""))
        if _POSITION in headers and (noted := _number(headers[_POSITION])) is not None:
            position = noted
    return Batch(partition, records, [each.offset for each in fetched], next_offset, position)


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")


def _number(text: bytes | None) -> int | None:
    return int(text) if text and len(text) < 19 and text.isdigit() else None
