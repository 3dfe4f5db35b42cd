"""The topics of a namespace: creating them, and refusing any that would lose or misplace history."""

import asyncio
import re
from typing import Any

from aiokafka import TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from ...core.errors import RefusedError
from .cluster import BATCH_LIMIT_BYTES, Cluster, abandon, stop

DEFAULT_PARTITIONS = 8
SUFFIXES = ("events", "commands", "facts")
FIRST_FACT = "partitions"
_KEEP_EVERYTHING = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_RETRY_SECONDS = 0.05


class Topics:
    """`facts` holds what was fixed when the namespace was first used. Of each key the first record counts."""

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,200}", namespace):
            raise RefusedError("A namespace is up to 200 letters, digits, dots, dashes and underscores.")
        self._names = tuple(f"{namespace}.{suffix}" for suffix in SUFFIXES)
        self.events, self.commands, self.facts = self._names
        self._cluster = cluster
        self._known: dict[bytes, bytes] = {}

    async def prepare(self, admin: AIOKafkaAdminClient, wanted: int | None) -> int:
        """Create what is missing, check the rest, and return the number of partitions."""
        if wanted is not None and wanted < 1:
            raise RefusedError("The number of partitions must be at least 1.")
        replicas = await self._replicas(admin)
        if len(replicas) < len(self._names):
            counts = {name: len(each) for name, each in replicas.items()}
            await self._refuse_deleted(admin, counts)
            partitions = counts.get(self.events) or counts.get(self.commands) or wanted or DEFAULT_PARTITIONS
            await self._create(admin, [name for name in self._names if name not in counts], partitions)
            while len(replicas := await self._replicas(admin)) < len(self._names):
                await asyncio.sleep(_RETRY_SECONDS)
        await self._check_settings(admin, replicas)
        counts = {name: len(each) for name, each in replicas.items()}
        if counts[self.events] != counts[self.commands]:
            raise RefusedError(
                f"The topic {self.events} has {counts[self.events]} partitions and {self.commands} has "
                f"{counts[self.commands]}. They must have the same number, and it must never change."
            )
        first = int(await self.fact(FIRST_FACT) or await self.fix(FIRST_FACT, str(counts[self.events])))
        if counts[self.events] != first:
            raise RefusedError(
                f"The topic {self.events} began with {first} partitions and now has {counts[self.events]}, "
                "which would part workflows from their histories. Use a new namespace."
            )
        if wanted not in (None, first):
            raise RefusedError(
                f"The topic {self.events} has {first} partitions, which cannot become {wanted}."
            )
        return first

    async def _replicas(self, admin: AIOKafkaAdminClient) -> dict[str, list[int]]:
        """For each topic that exists, how many replicas each of its partitions has."""
        # All topics: asking for one by name lets some brokers create it, with settings that expire history.
        return {
            topic["topic"]: [len(partition["replicas"]) for partition in topic["partitions"]]
            for topic in await admin.describe_topics()
            if topic["topic"] in self._names and topic["partitions"]
        }

    async def _refuse_deleted(self, admin: AIOKafkaAdminClient, counts: dict[str, int]) -> None:
        if self.facts in counts and await self.fact(FIRST_FACT):
            # Another process may have finished creating them since the first look.
            missing = set(self._names) - (await self._replicas(admin)).keys()
            if missing:
                raise RefusedError(
                    f"The topic {min(missing)} has been deleted. Restore it or use a new namespace."
                )

    async def _create(self, admin: AIOKafkaAdminClient, names: list[str], partitions: int) -> None:
        replicas = min(3, len((await admin.describe_cluster())["brokers"]))
        settings = _KEEP_EVERYTHING | {
            "max.message.bytes": str(BATCH_LIMIT_BYTES),
            "min.insync.replicas": "2" if replicas == 3 else "1",
            "unclean.leader.election.enable": "false",
        }
        if replicas < 3:
            settings["flush.messages"] = "1"  # a write may be acknowledged when only one machine has it
        topics = [
            NewTopic(name, 1 if name == self.facts else partitions, replicas, topic_configs=settings)
            for name in names
        ]
        # Failures come as codes in the answer.
        for name, code, *detail in (await admin.create_topics(topics)).topic_errors:
            if code not in (0, errors.TopicAlreadyExistsError.errno):
                raise RefusedError(f"Kafka refused to create the topic {name}: {_reason(code, *detail)}")

    async def _check_settings(self, admin: AIOKafkaAdminClient, replicas: dict[str, list[int]]) -> None:
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in self._names]
        while True:
            answers = [
                each for answer in await admin.describe_configs(resources) for each in answer.resources
            ]
            # A new topic reaches the brokers one by one.
            if all(code != errors.UnknownTopicOrPartitionError.errno for code, *_ in answers):
                break
            await asyncio.sleep(_RETRY_SECONDS)
        for code, detail, _, name, entries in answers:
            if code:
                raise RefusedError(f"Kafka refused to describe the topic {name}: {_reason(code, detail)}")
            settings = {key: value for key, value, *_ in entries}
            for key, value in _KEEP_EVERYTHING.items():
                if settings[key] != value:
                    raise RefusedError(
                        f"The topic {name} has {key}={settings[key]}, so it would lose history. "
                        f"Set {key}={value}."
                    )
            if name != self.facts and int(settings["max.message.bytes"]) < BATCH_LIMIT_BYTES:
                raise RefusedError(
                    f"The topic {name} would refuse large writes. Set max.message.bytes={BATCH_LIMIT_BYTES}."
                )
            for count in set(replicas[name]):
                _check_durable(name, count, settings)

    async def fact(self, key: str) -> str | None:
        if key.encode() not in self._known:
            await self._read_facts()
        value = self._known.get(key.encode())
        return None if value is None else value.decode()

    async def fix(self, key: str, proposal: str) -> str:
        """Propose a value, and return the one that counts: another process may have been first."""
        producer = await self._cluster.producer()
        try:
            await producer.send_and_wait(self.facts, proposal.encode(), key=key.encode(), partition=0)
        finally:
            await abandon(producer)
        await self._read_facts()
        return self._known[key.encode()].decode()

    async def _read_facts(self) -> None:
        partition = TopicPartition(self.facts, 0)
        # The question about the end shares a connection with fetches, so those must not linger.
        consumer = await self._cluster.reader(self.facts, {0: 0}, fetch_max_wait_ms=10)
        try:
            end = (await consumer.end_offsets([partition]))[partition]
            while await consumer.position(partition) < end:
                for record in (await consumer.getmany(timeout_ms=100)).get(partition, ()):
                    self._known.setdefault(record.key, record.value)
        finally:
            await stop(consumer)


def _check_durable(name: str, replicas: int, settings: dict[str, str]) -> None:
    """A write must be on two brokers when it is acknowledged or, with few replicas, on a disk."""
    in_sync = min(replicas, int(settings["min.insync.replicas"]))
    if replicas > 1 and settings["unclean.leader.election.enable"] == "true":
        remedy = "Set unclean.leader.election.enable=false"
    elif in_sync < 2 and replicas >= 3:
        remedy = "Set min.insync.replicas=2"
    elif in_sync < 2 and settings["flush.messages"] != "1":
        remedy = "Set flush.messages=1, or give it three replicas and min.insync.replicas=2"
    else:
        return
    raise RefusedError(f"The topic {name} could lose an acknowledged write if one broker fails. {remedy}.")


def _reason(code: int, detail: Any = None) -> str:
    return str(detail or errors.for_code(code).__name__)
