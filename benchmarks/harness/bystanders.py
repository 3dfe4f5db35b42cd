"""Small runs beside a large job, to see whether it starves them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.harness import definitions
from benchmarks.harness.load import seconds_of
from benchmarks.harness.server import Server
from benchmarks.harness.workloads import SHORT

_PAUSE_SECONDS = 0.1


@asynccontextmanager
async def bystanders(server: Server, beside: str) -> AsyncIterator[list[float]]:
    """Yields a list that fills with their latencies in seconds. They share the partition of that workflow."""
    installation, tally = server.installation, server.installation.bench.tally
    name = installation.name_in(installation.store.log.partition_of(beside), "bystander")
    await installation.deploy(definitions.of_workload(SHORT, name))
    latencies: list[float] = []
    over = asyncio.Event()

    async def call() -> float:
        [number] = tally.reserve(1)
        seconds = await seconds_of(server.call(name, number))
        tally.check([number], SHORT.executions)
        return seconds

    async def keep_calling() -> None:
        while not over.is_set():
            latencies.append(await call())
            await asyncio.sleep(_PAUSE_SECONDS)

    await call()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(keep_calling())
        yield latencies
        over.set()
