"""The question about one topic. aiokafka lacks version 10, the first whose answer has the topic's id.

Only that id tells a topic from an earlier one of the same name.
"""

from dataclasses import dataclass
from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema

Address = tuple[str, int]

_TEXT = CompactString("utf-8")
_NODES = CompactArray(Int32)
_ID = ("id_high", Int64), ("id_low", Int64)


def _list(*fields: tuple[str, Any]) -> Any:
    return CompactArray(Schema(*fields, tagged_fields=()))


class _Answer(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    _PARTITIONS = _list(
        ("error_code", Int16),
        ("partition", Int32),
        ("leader", Int32),
        ("leader_epoch", Int32),
        ("replicas", _NODES),
        ("isr", _NODES),
        ("offline_replicas", _NODES),
    )
    _TOPICS = _list(
        ("error_code", Int16),
        ("topic", _TEXT),
        *_ID,
        ("is_internal", Boolean),
        ("partitions", _PARTITIONS),
        ("authorized_operations", Int32),
    )
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", _list(("node_id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT))),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
        ("authorized_operations", Int32),
        tagged_fields=(),
    )


class _Question(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, RESPONSE_TYPE = 3, 10, _Answer
    SCHEMA = Schema(
        ("topics", _list(*_ID, ("topic", _TEXT))),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
        tagged_fields=(),
    )


class TopicQuestion(Request[MetadataRequest_v4 | _Question]):  # type: ignore[misc]
    """It never makes the topic."""

    API_KEY = 3

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def build(self, version: Any) -> Any:
        if version is _Question:
            return version([(0, 0, self._topic)], False, False, False)
        return version([self._topic], False)


@dataclass(frozen=True, slots=True)
class Topic:
    name: str
    cluster: str
    id: str | None  # None if it cannot be seen; empty before Kafka 2.8
    leaders: tuple[Address | None, ...]  # by partition
    error_code: int


def topic_in(answer: Any) -> Topic:
    brokers = {node: (host, port) for node, host, port, _ in answer.brokers}
    [(code, name, *rest)] = answer.topics
    if isinstance(answer, _Answer):
        high, low, _, partitions, _ = rest
        topic_id = f"{high % 2**64:016x}{low % 2**64:016x}" if high or low else ""
    else:
        topic_id, partitions = "", rest[1]
    leaders = tuple(brokers.get(each[2]) for each in sorted(partitions, key=lambda each: each[1]))
    return Topic(name, answer.cluster_id or "", None if code else topic_id, leaders, code)
