"""Sending commands to Kafka, and reading its events."""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Self
from zlib import crc32

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from ...core.errors import CorruptLogError, RefusedError, UnreachableError
from ...core.values import payload_key
from ..interface import Batch, Message, Payloads, Subscription
from ..limits import check_messages
from .cluster import (
    CALL_SECONDS,
    DEFAULT_MESSAGE_BYTES,
    Cluster,
    KafkaOptions,
    abandon,
    on_failure,
    stop,
    within,
)
from .commands import enqueue
from .commits import WholeCommits
from .group import has_members, take_part
from .lease import KafkaLease
from .records import batch_of
from .restores import Restores
from .subscription import subscription
from .topics import Topics

SEND_SECONDS = 10.0
_LEASE_SECONDS = 60.0
_MARKER_WAIT_SECONDS = 1.0


class KafkaLog:
    _topics_kind = Topics

    def __init__(
        self, cluster: Cluster, topics: Topics, admin: AIOKafkaAdminClient, namespace: str, partitions: int
    ) -> None:
        self.partitions = partitions
        self.options = cluster.options
        self.restores = Restores(cluster, topics, partitions)
        self._cluster = cluster
        self._topics = topics
        self._admin = admin
        self._namespace = namespace
        # Only Mulligan reads commands, so nothing is gained by a larger record where a topic would take it.
        self._command_bytes = min(topics.batch_bytes[topics.commands], within(DEFAULT_MESSAGE_BYTES))
        self._starting = asyncio.Lock()
        self._producer: AIOKafkaProducer | None = None
        self._gauges: dict[str, AIOKafkaConsumer] = {}  # by isolation level; they only ask for ends
        self._leases: list[KafkaLease] = []

    @classmethod
    async def open(cls, options: KafkaOptions) -> Self:
        """Connect, create the topics if there are none, and check them."""
        cluster = Cluster(options)
        topics = cls._topics_kind(cluster, options.namespace)
        async with cluster.call("prepare the topics"):
            admin = await cluster.admin()
            async with on_failure(admin.close):
                partitions = await topics.prepare(admin, options.partitions)
        return cls(cluster, topics, admin, options.namespace, partitions)

    async def check_payloads(self, payloads: Payloads) -> None:
        """Refuse a payload store other than the one that this namespace was first used with.

        The first store gets a random value, whose key is kept in Kafka. A store is the same if it has it.
        """
        async with self._cluster.call("look up the payload store"):
            key = await self._topics.fact("payloads")
        if key is None:
            mark = secrets.token_hex(16).encode()
            await asyncio.to_thread(payloads.put, payload_key("identity", mark), mark)
            async with self._cluster.call("register the payload store"):
                key = await self._topics.fix("payloads", payload_key("identity", mark))
        try:
            await asyncio.to_thread(payloads.get, key)
        except CorruptLogError:
            raise RefusedError(
                f"{payloads} is not the payload store of the namespace {self._namespace}: it lacks {key}. "
                "Every engine and command must use the same store. To move it, copy all of it.",
                "payload-store",
            ) from None

    def partition_of(self, workflow: str) -> int:
        # Part of the stored format: a workflow's history is found where this says.
        return crc32(workflow.encode(errors="surrogatepass")) % self.partitions

    async def send(self, messages: Sequence[Message]) -> None:
        check_messages(messages)
        producer, topic = None, self._topics.commands
        try:
            async with self._cluster.call("send a command", SEND_SECONDS):
                producer = self._producer or await self._start_producer()
                sent = [
                    await enqueue(
                        producer, topic, self.partition_of(each.workflow), each, self._command_bytes
                    )
                    for each in messages
                ]
                await asyncio.gather(*sent)
        except UnreachableError:
            # It would keep the commands, and deliver them whenever the broker is back.
            if producer is not None and producer is self._producer:
                self._producer = None
                await abandon(producer)
            raise

    async def _start_producer(self) -> AIOKafkaProducer:
        async with self._starting:
            if self._producer is None:
                self._producer = await self._cluster.producer(batch_bytes=self._command_bytes)
            return self._producer

    async def ends(self) -> dict[int, int]:
        # A commit returns before its marker is written, and until then the committed end is still before it.
        # So wait for that end to pass all that was written; but not for long, as a dead writer's never will.
        async with self._cluster.call(f"find the end of {self._topics.events}"):
            written = await self._ends("read_uncommitted")
            started = time.monotonic()
            while True:
                committed = await self._ends("read_committed")
                waited = time.monotonic() - started
                if waited > _MARKER_WAIT_SECONDS or all(committed[each] >= written[each] for each in written):
                    return committed
                await asyncio.sleep(max(0.001, waited / 4))

    async def _ends(self, isolation: str) -> dict[int, int]:
        async with self._starting:
            if isolation not in self._gauges:
                gauge = await self._cluster.consumer(isolation_level=isolation)
                async with on_failure(stop, gauge):
                    await gauge.start()
                self._gauges[isolation] = gauge
        partitions = [TopicPartition(self._topics.events, each) for each in range(self.partitions)]
        ends = await self._gauges[isolation].end_offsets(partitions)
        return {each.partition: ends[each] for each in partitions}

    async def read(
        self, starts: Mapping[int, int], until: Mapping[int, int] | None = None
    ) -> AsyncGenerator[Batch, None]:
        topic, purpose = self._topics.events, f"read {self._topics.events}"
        positions = {each: start for each, start in starts.items() if until is None or start < until[each]}
        if not positions:
            return
        async with self._cluster.call(purpose):
            consumer = await self._cluster.reader(topic, positions)
        try:
            commits, moved_at = WholeCommits(self._cluster, consumer), time.monotonic()
            while positions:
                async with self._cluster.call(purpose):
                    # A poll that finds only markers moves the position, but waits out its time.
                    fetched = await commits.getmany(timeout_ms=1000 if until is None else 10)
                    reached = {
                        each: await commits.position(TopicPartition(topic, each), waiting=until is None)
                        for each in positions
                    }
                if fetched:
                    moved_at = time.monotonic()
                for partition, position in reached.items():
                    if position == positions[partition]:
                        continue
                    positions[partition] = position
                    records = fetched.get(TopicPartition(topic, partition), [])
                    if until is not None and position >= until[partition]:
                        position = until[partition]
                        records = [record for record in records if record.offset < position]
                        consumer.pause(TopicPartition(topic, partition))
                        del positions[partition]
                    yield batch_of(partition, records, position)
                    moved_at = time.monotonic()
                if until is not None and positions and time.monotonic() - moved_at > CALL_SECONDS:
                    raise UnreachableError(f"Cannot {purpose}: Kafka sent nothing for {CALL_SECONDS:g} s.")
        finally:
            await stop(consumer)

    async def lease(self, partition: int, *, serving: bool) -> KafkaLease:
        async with self._cluster.call(f"take partition {partition}", _LEASE_SECONDS):
            if self._topics.outdated:
                await self._topics.check(self._admin)
            producer = await self._cluster.producer(f"{self._namespace}.engine.{partition}")
        lease = KafkaLease(self._cluster, self._topics, partition, producer, self.send)
        self._leases = [*(each for each in self._leases if not each.closed), lease]
        if serving:  # only now, since a restore that begins later fences this lease
            async with on_failure(lease.close):
                lease.restored_position = await self.restores.position(partition)
        return lease

    async def share(self, group: str, assigned: Callable[[frozenset[int]], Awaitable[None]]) -> None:
        async def checked(partitions: frozenset[int]) -> None:
            if any(partition >= self.partitions for partition in partitions):
                raise RefusedError(
                    f"Partitions have been added to {self._topics.commands}; that must not be."
                )
            await assigned(partitions)

        if group == "engines":
            await self.restores.position(0)  # or its leases would fence a restore
        await take_part(self._cluster, f"{self._namespace}.{group}", self._topics.commands, checked)

    def subscription(self, group: str) -> AbstractAsyncContextManager[Subscription]:
        return subscription(self._cluster, self._topics.events, f"{self._namespace}.subscribers.{group}")

    async def served(self) -> bool:
        async with self._cluster.call("look for an engine", SEND_SECONDS):
            return await has_members(self._admin, f"{self._namespace}.engines")

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        await asyncio.gather(
            *(lease.close() for lease in self._leases),
            *(stop(gauge) for gauge in self._gauges.values()),
            *([abandon(producer)] if producer is not None else []),
            self._admin.close(),
        )
