"""Kafka and Postgres by themselves: bare transactions, and removing what a benchmark has made."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import asyncpg
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient

from benchmarks.harness.load import drive
from mulligan.log.kafka.cluster import KafkaOptions
from mulligan.log.kafka.log import KafkaLog

_EVENT = bytes(200)
_WARMING_PRODUCERS = 4


@dataclass(frozen=True, slots=True)
class Services:
    kafka: str
    database: str

    @asynccontextmanager
    async def namespace(self) -> AsyncIterator[str]:
        """A new name, whose topics and schema go with the block."""
        name = f"bench_{secrets.token_hex(4)}"
        try:
            yield name
        finally:
            connection = await asyncpg.connect(self.database)
            try:
                await connection.execute(f"DROP SCHEMA IF EXISTS {name} CASCADE")
            finally:
                await connection.close()
            admin = AIOKafkaAdminClient(bootstrap_servers=self.kafka)
            await admin.start()
            try:
                if topics := [each for each in await admin.list_topics() if each.startswith(f"{name}.")]:
                    await admin.delete_topics(topics)
            finally:
                await admin.close()

    @asynccontextmanager
    async def transactions(self) -> AsyncIterator[Callable[[], Awaitable[None]]]:
        """A call that commits two events, with nothing of Mulligan but its topic and its aiokafka backoff."""
        async with self.namespace() as name:
            await (await KafkaLog.open(KafkaOptions(self.kafka, name, partitions=1))).close()
            async with AIOKafkaProducer(bootstrap_servers=self.kafka, transactional_id=name) as producer:

                async def transact() -> None:
                    async with producer.transaction():
                        await asyncio.gather(
                            *[await producer.send(f"{name}.events", _EVENT) for _ in range(2)]
                        )

                yield transact

    async def warm(self, transactions: int) -> None:
        """A broker is slow until Java has compiled its hot paths."""

        async def share() -> None:
            async with self.transactions() as transact:
                await drive(lambda _: transact(), range(transactions // _WARMING_PRODUCERS), 1)

        await asyncio.gather(*(share() for _ in range(_WARMING_PRODUCERS)))
