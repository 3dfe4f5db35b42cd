"""Writing a record to a Kafka topic, in one request that is never sent twice."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import Annotated, Any, Literal

from aiokafka import errors
from aiokafka.partitioner import DefaultPartitioner
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from pydantic import AfterValidator, Base64Bytes, Field

from ...core.errors import MulliganError, RefusedError
from ...core.failure import Effect, Kind
from ...log.kafka.brokers import Brokers, fault_of, name_of
from ...log.kafka.cluster import REQUEST_TIMEOUT_MS, KafkaOptions
from ...log.kafka.metadata import Topic, TopicQuestion
from ...log.kafka.names import NO_CLUSTER, OWN_CLUSTER, checked_topic
from ..interface import Config, Context, Finding, NodeError, RawConfig, Url, node
from ..jsontext import encode
from .kafka_urls import options_of
from .logins import url_from_connection
from .network import connection_failure

_CONNECTIONS = 16
_INVALID_RECORD = 87  # as one with no key is for a compacted topic; aiokafka has no name for it
_REFUSALS: dict[str, tuple[Kind, str]] = {
    "own-topic": ("config", "OWN_TOPIC"),
    "no-topic": ("config", "UNKNOWN_TOPIC"),
    "forbidden": ("auth", "TOPIC_FORBIDDEN"),
    "login": ("auth", "LOGIN_REFUSED"),
}
# What a broker answers before it appends. With any other error the record may be in its log: even a leader
# that says it is none may have lost its place only while it waited for the replicas.
_BEFORE_APPENDING: dict[int, tuple[Kind, str]] = {
    errors.CorruptRecordException.errno: ("data", "RECORD_REFUSED"),
    errors.MessageSizeTooLargeError.errno: ("data", "RECORD_TOO_LARGE"),
    errors.RecordListTooLargeError.errno: ("data", "RECORD_TOO_LARGE"),
    errors.InvalidTimestampError.errno: ("config", "RECORD_REFUSED"),
    _INVALID_RECORD: ("data", "RECORD_REFUSED"),
    errors.NotEnoughReplicasError.errno: ("connection", "NOT_ENOUGH_REPLICAS"),
    errors.TopicAuthorizationFailedError.errno: _REFUSALS["forbidden"],
}


class Binary(Config):
    base64: Base64Bytes
    """The bytes."""


class PublishConfig(Config):
    topic: Annotated[str, AfterValidator(checked_topic)]
    """The topic, which must exist."""
    value: Any
    """The record's value. Null makes a tombstone."""
    key: str | Binary | None = None
    """Text, or `{base64}`. Records with one key go to one partition, the same as with Kafka's Java client."""
    headers: dict[str, str | Binary | list[str | Binary | None] | None] = Field(default_factory=dict)
    """Each is text, `{base64}` or null, or a list of those to repeat the name."""
    format: Literal["json", "text"] = "json"
    """How the value is written."""
    cluster: Url | None = None
    """`kafka://HOST:PORT`, which a connection gives. Without either, Mulligan's own cluster."""


def _check(config: RawConfig) -> Iterator[Finding]:
    if isinstance(url := config.get("cluster"), str) and "${{" not in url:
        try:
            options_of(url)
        except NodeError as error:
            yield Finding(("cluster",), error.message)


@asynccontextmanager
async def _no_cluster() -> AsyncIterator[KafkaOptions | None]:
    yield None


@asynccontextmanager
async def _pool(
    options: KafkaOptions, own: KafkaOptions | None
) -> AsyncIterator[tuple[Brokers, asyncio.Semaphore]]:
    with closing(await asyncio.to_thread(Brokers, options, own.namespace if own else None)) as brokers:
        yield brokers, asyncio.Semaphore(_CONNECTIONS)


@node(
    "kafka-publish",
    timeout_seconds=60,
    repeatable=False,
    passes_key=False,
    connects_first=True,
    check=_check,
    far_side=lambda config: config.cluster,
    on_connection=url_from_connection("cluster"),
)
async def kafka_publish(config: PublishConfig, context: Context) -> dict[str, Any]:
    """Write one record, and emit `{topic, partition, offset}` once all replicas that are in sync have it."""
    own = await context.shared(OWN_CLUSTER, _no_cluster)
    if (options := own if config.cluster is None else options_of(config.cluster)) is None:
        raise NodeError("config", "NO_CLUSTER", NO_CLUSTER)
    batch = await asyncio.to_thread(_batch, config, int(context.now().timestamp() * 1000))
    where = f"Kafka at {options.bootstrap}"
    effect: Effect = "none"
    try:
        brokers, places = await context.shared((_pool, options), partial(_pool, options, own))
        # For all that precedes the effect, since the attempt's own timeout would leave that in doubt.
        give_up_at = asyncio.get_running_loop().time() + 0.9 * context.timeout_seconds
        async with context.in_line(f"all {_CONNECTIONS} connections to {where}"):
            await places.acquire()
        try:
            async with asyncio.timeout_at(give_up_at if context.started else None) as limit:
                topic = await brokers.topic(config.topic)
                partition = _partition(topic, _bytes(config.key))
                async with brokers.connection(topic.leaders[partition]) as connection:
                    await connection.send(TopicQuestion(topic.name))  # an idle one may have died unnoticed
                    limit.reschedule(None)
                    await context.sending()
                    effect = "unknown"
                    records = [(topic.name, [(partition, batch)])]
                    answer = await connection.send(ProduceRequest(None, -1, REQUEST_TIMEOUT_MS, records))
        finally:
            places.release()
    except NodeError:
        raise
    except (MulliganError, errors.KafkaError, OSError) as error:
        raise _failure(error, where, effect) from error
    [(_, [(_, code, offset, *_)])] = answer.topics
    if code:
        raise _rejection(code, f"{where} did not confirm the record for the topic {topic.name}")
    return {"topic": topic.name, "partition": partition, "offset": offset}


def _bytes(part: str | Binary | None) -> bytes | None:
    return part.base64 if isinstance(part, Binary) else None if part is None else part.encode()


def _batch(config: PublishConfig, milliseconds: int) -> bytes:
    value = config.value
    if config.format == "text" and (
        isinstance(value, bool) or not isinstance(value, str | int | float | None)
    ):
        raise NodeError("data", "NOT_TEXT", "with `format: text`, the value must be text", effect="none")
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**31 - 1)
    try:
        is_text = value is None or (config.format == "text" and isinstance(value, str))
        headers = [
            (name, _bytes(each))
            for name, given in config.headers.items()
            for each in (given if isinstance(given, list) else [given])
        ]
        builder.append(
            0, milliseconds, _bytes(config.key), _bytes(value) if is_text else encode(value), headers
        )
    except UnicodeEncodeError:
        raise NodeError("data", "NOT_TEXT", "a text holds half a surrogate pair", effect="none") from None
    return bytes(builder.build())


def _partition(topic: Topic, key: bytes | None) -> int:
    led = [partition for partition, leader in enumerate(topic.leaders) if leader]
    partition: int = DefaultPartitioner()(key, range(len(topic.leaders)), led)
    if partition not in led:
        raise fault_of(errors.LeaderNotAvailableError.errno, topic.name)
    return partition


def _failure(error: Exception, where: str, effect: Effect) -> NodeError:
    if isinstance(error, RefusedError):
        return NodeError(*_REFUSALS.get(error.code, ("config", "BAD_CONNECTION")), str(error), effect=effect)
    if isinstance(error, TimeoutError) and effect == "unknown":
        return NodeError("timeout", "NOT_CONFIRMED", f"{where} did not answer in time", effect=effect)
    failure = connection_failure(error, where, effect)
    if isinstance(error, MulliganError):
        failure = NodeError(
            failure.kind, failure.code, str(error), effect=effect, unavailable=failure.unavailable
        )
    return failure


def _rejection(code: int, what: str) -> NodeError:
    message = f"{what}: {'INVALID_RECORD' if code == _INVALID_RECORD else name_of(code)}"
    if code in _BEFORE_APPENDING:
        return NodeError(*_BEFORE_APPENDING[code], message, effect="none")
    return NodeError("connection", "NOT_CONFIRMED", message, effect="unknown")
