"""The faults. Each harms only what this run has started, and mends it before it returns."""

import asyncio
import errno
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import asyncpg
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from tests.chaos.stage import NAMESPACE


async def kill_engine(stage, engine, random):
    await engine.end(signal.SIGKILL)


async def stop_engine(stage, engine, random):
    await engine.end(signal.SIGTERM)


async def freeze_engine(stage, engine, random):
    """On either side of the 6 s after which its group gives it up."""
    await _freeze(engine, random.uniform(1, 9))


async def depose_engine(stage, engine, random):
    """Frozen past the handover too, so that it wakes believing in partitions that another has taken."""
    await _freeze(engine, random.uniform(32, 36))


async def _freeze(engine, seconds):
    engine.send(signal.SIGSTOP)
    try:
        await asyncio.sleep(seconds)
    finally:
        engine.send(signal.SIGCONT)


async def kill_leading_broker(stage, kafka, random):
    leader = random.choice(await _leaders(kafka))
    [broker] = [broker for broker in kafka.brokers if broker.node == leader]
    await asyncio.to_thread(broker.kill)
    await asyncio.sleep(random.uniform(0, 10))
    await asyncio.to_thread(broker.start)


async def _leaders(kafka):
    """Of the events' partitions, once every replica is in sync: the cluster tolerates one loss at a time."""
    while True:
        admin = AIOKafkaAdminClient(bootstrap_servers=kafka.bootstrap, request_timeout_ms=5000)
        with suppress(KafkaError, OSError):
            try:
                await admin.start()
                [topic] = await admin.describe_topics([f"{NAMESPACE}.events"])
            finally:
                await admin.close()
            partitions = sorted(topic["partitions"], key=lambda each: each["partition"])
            if partitions and all(len(each["isr"]) == len(kafka.brokers) for each in partitions):
                return [each["leader"] for each in partitions]
        await asyncio.sleep(0.5)


async def crash_postgres(stage, postgres, random):
    await _restart(postgres, postgres.kill, random)


async def restart_postgres(stage, postgres, random):
    await _restart(postgres, postgres.stop, random)


async def _restart(postgres, end, random):
    await asyncio.to_thread(end)
    await asyncio.sleep(random.uniform(0, 3))
    await asyncio.to_thread(postgres.start)


async def drop_projections(stage, postgres, random):
    connection = await asyncpg.connect(postgres.url)
    try:
        while True:
            # A frozen engine may hold a lock, and everyone else would queue behind a DROP that waits for it.
            with suppress(asyncpg.DeadlockDetectedError, asyncpg.LockNotAvailableError):
                await connection.execute(
                    f"SET lock_timeout = '3s'; DROP SCHEMA IF EXISTS {NAMESPACE} CASCADE"
                )
                return
            await asyncio.sleep(1)
    finally:
        await connection.close()


async def fill_disk(stage, engine, random):
    filler = stage.disk / "filler"
    try:
        with filler.open("wb", buffering=0) as file:
            # What the engine frees meanwhile is taken too.
            for _ in range(random.randint(20, 50)):
                await asyncio.to_thread(_fill, file)
                await asyncio.sleep(0.1)
    finally:
        filler.unlink()


def _fill(file):
    try:
        while True:
            file.write(bytes(2**20))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise


async def refuse_writes(stage, engine, random):
    """Writes fail beyond some offset of any file. Unlike a disk of its own, this needs no privilege."""
    pid, (_, most) = engine.process.pid, resource.getrlimit(resource.RLIMIT_FSIZE)
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE, (random.randrange(2**16), most))
    await asyncio.sleep(random.uniform(1, 4))
    with suppress(ProcessLookupError):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


class Kind(NamedTuple):
    strike: Callable
    weight: int
    targets: list  # each bears one fault at a time

    @property
    def name(self):
        return self.strike.__name__.replace("_", "-")


def kinds_for(stage):
    engines = stage.engines
    kinds = [Kind(kill_engine, 28, engines), Kind(stop_engine, 10, engines), Kind(freeze_engine, 18, engines)]
    if stage.kafka is None:
        disk = [Kind(fill_disk, 28, engines)] if stage.disk else []
        return [*kinds, Kind(refuse_writes, 16, engines), *disk]
    return [
        *kinds,
        Kind(depose_engine, 4, engines),
        Kind(kill_leading_broker, 12, [stage.kafka]),
        Kind(crash_postgres, 14, [stage.postgres]),
        Kind(restart_postgres, 10, [stage.postgres]),
        Kind(drop_projections, 4, [stage.postgres]),
    ]


def draw(kinds, count, random):
    """Every kind once if `count` allows, and the rest by weight."""
    rest = random.choices(kinds, [kind.weight for kind in kinds], k=max(0, count - len(kinds)))
    return random.sample([*kinds, *rest], count)
