"""Sharing partitions among processes through a consumer group, which itself reads nothing."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient

from ...core.errors import RefusedError
from .cluster import Cluster, stop

_SESSION_TIMEOUT_MS = 6000  # the least that a broker allows by default
_HEARTBEAT_MS = 1000
_JOIN_SECONDS = 60.0
_ERROR_CHECK_SECONDS = 2.0
# Joining again would not mend these.
_REFUSALS = (
    errors.GroupAuthorizationFailedError,
    errors.TopicAuthorizationFailedError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidGroupIdError,
    errors.InvalidSessionTimeoutError,
)


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Only takes note: inside a listener heartbeats stop and exceptions are swallowed."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer
        self.partitions: frozenset[int] = frozenset()
        self.rebalanced = asyncio.Event()

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Every rebalance revokes every partition, also those that come back. Fencing covers the gap."""

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self.partitions = frozenset(each.partition for each in assigned)
        self.rebalanced.set()


async def take_part(
    cluster: Cluster, group: str, topic: str, assigned: Callable[[frozenset[int]], Awaitable[None]]
) -> None:
    consumer = await cluster.consumer(
        group_id=group,
        auto_offset_reset="latest",
        session_timeout_ms=_SESSION_TIMEOUT_MS,
        heartbeat_interval_ms=_HEARTBEAT_MS,
        max_poll_interval_ms=2**31 - 1,  # `assigned` may take as long as a recovery does
    )
    listener = _Listener(consumer)
    consumer.subscribe([topic], listener=listener)
    try:
        async with cluster.call(f"join the group {group}", _JOIN_SECONDS), _admitted(group):
            await consumer.start()
        reported = None
        while True:
            try:
                async with asyncio.timeout(_ERROR_CHECK_SECONDS):
                    await listener.rebalanced.wait()
            except TimeoutError:
                await _raise_group_errors(cluster, group, consumer)
                continue
            listener.rebalanced.clear()
            if listener.partitions != reported:
                reported = listener.partitions
                await assigned(reported)
    finally:
        await stop(consumer)


@asynccontextmanager
async def _admitted(group: str) -> AsyncIterator[None]:
    try:
        yield
    except _REFUSALS as error:
        advice = f"Check this user's rights, and that brokers allow sessions of {_SESSION_TIMEOUT_MS} ms."
        message = f"Kafka does not admit this process to the group {group}: {error}. {advice}"
        raise RefusedError(message) from error


async def _raise_group_errors(cluster: Cluster, group: str, consumer: AIOKafkaConsumer) -> None:
    """A member that has met an error stands still until a poll collects it."""
    async with cluster.call(f"stay in the group {group}"), _admitted(group):
        with suppress(TimeoutError):  # a poll waits out a rebalance
            async with asyncio.timeout(0.1):
                await consumer.getmany()


async def has_members(admin: AIOKafkaAdminClient, group: str) -> bool:
    while True:
        try:
            [answer] = await admin.describe_consumer_groups([group])
            [(code, _, _, _, _, members, *_)] = answer.groups
            if code:
                raise errors.for_code(code)()
            return bool(members)
        except errors.KafkaError as error:
            # The first question about any group makes a new cluster set up its coordinator.
            if not error.retriable:
                raise
        await asyncio.sleep(0.1)
