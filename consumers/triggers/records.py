"""A Kafka record as a run's payload: `{key, value, headers, topic, partition, offset}`, less credentials."""

from base64 import b64encode
from collections import defaultdict
from typing import Any

from ...core.events import MissedReason
from ...core.values import INPUT_LIMIT_BYTES, VALUE_LIMIT_BYTES
from ...expressions.withheld import is_credential
from ...log.kafka.batches import Entry
from ...nodes.jsontext import UnfitJsonError, decode_received
from ...triggers.kafka import KafkaShape

_KEPT_BYTES = VALUE_LIMIT_BYTES // 2


def payload_of(
    entry: Entry, partition: int, trigger: KafkaShape
) -> tuple[dict[str, Any], MissedReason | None]:
    """One that cannot be decoded has `problem` and `base64`, and no `value`, as null would be a tombstone."""
    headers: defaultdict[str, list[Any]] = defaultdict(list)
    for name, content in entry.headers:
        headers[name].append(_text_or_bytes(content))
    withheld = [name for name in headers if is_credential(name) and name.lower() not in trigger.keep]
    kept = {name: each if each[1:] else each[0] for name, each in headers.items() if name not in withheld}
    key = {"key": _text_or_bytes(entry.key)}
    rest = {"headers": kept, "topic": trigger.topic, "partition": partition, "offset": entry.offset}
    if withheld:
        rest["withheld"] = {"headers": withheld}
    try:
        return key | {"value": _value(entry, trigger)} | rest, None
    except ValueError as error:
        data = entry.value or b""
        copy = b64encode(data).decode() if len(data) <= _KEPT_BYTES else None
        return key | rest | {"problem": str(error), "base64": copy}, "undecodable"


def _value(entry: Entry, trigger: KafkaShape) -> Any:
    if entry.kind == "unreadable":
        last = entry.next_offset - 1
        raise ValueError(f"The batch cannot be unpacked from here to offset {last}. These are its bytes.")
    parts = entry.key, entry.value, *(content for _, content in entry.headers)
    if sum(len(part or b"") for part in parts) > INPUT_LIMIT_BYTES:
        raise ValueError("The record is larger than 10 MB, the limit for a run.")
    if entry.value is None:
        return None
    try:
        text = entry.value.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"The value is not UTF-8 text, from byte {error.start} on.") from None
    if trigger.format == "text":
        return text
    try:
        return decode_received(text)
    except UnfitJsonError as error:
        raise ValueError(f"The value {error}.") from None
    except ValueError as error:
        raise ValueError(f"The value is not JSON: {error}.") from None


def _text_or_bytes(content: bytes | None) -> Any:
    try:
        return None if content is None else content.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(content or b"").decode()}
