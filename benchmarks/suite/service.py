"""The command and the server as such: starting, idling, accepting webhooks and failing over."""

import asyncio
import time
from collections.abc import AsyncIterator
from statistics import median

from benchmarks.harness import definitions
from benchmarks.harness.bench import Backend, Bench
from benchmarks.harness.errors import expect
from benchmarks.harness.figures import Baseline, Figure, at_least_times, under
from benchmarks.harness.installation import installed
from benchmarks.harness.load import drive, seconds_of
from benchmarks.harness.server import fresh_server, serving
from benchmarks.harness.workloads import SHORT

_HELP_TRIES = 9
_WEBHOOKS = 10_000
_CALLERS = 200
_SETTLING_SECONDS = 3
_IDLE_SECONDS = 15


async def help_page(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """The time that `mulligan --help` takes."""
    async with installed(bench, backend) as installation:
        tries = [await installation.command("--help") for _ in range(_HELP_TRIES)]
    expect("Whether the help names a command", "validate" in tries[-1].output, True)
    yield Figure("`mulligan --help`", median(each.seconds for each in tries), "s", under(0.3))


async def webhooks(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """Webhooks accepted a second, beside the rate at which the same server answers /healthz."""
    node = definitions.step(0, definitions.FROM_WEBHOOK)
    definition = definitions.sequence("accept", [node], definitions.webhook("async"))
    count = bench.sized(_WEBHOOKS, least=10)
    runs: list[str] = []
    async with fresh_server(bench, backend, definition) as server:

        async def ask(_: int) -> None:
            async with server.http.get(f"{server.url}/healthz") as response:
                expect("The health", await response.json(), {"status": "ok"})

        async def fire(number: int) -> None:
            runs.append(await server.fire("accept", number))

        for numbers in (bench.tally.reserve(count // 10), bench.tally.reserve(count)):
            health = await drive(ask, numbers, _CALLERS)
            async with server.sampled("webhooks"):
                accepted = await drive(fire, numbers, _CALLERS)
            behind_seconds = await seconds_of(server.installation.projected(runs))
            bench.tally.check(numbers, [1])
        expect("The runs", await server.installation.statuses(), {"succeeded": len(runs)})
    target = at_least_times(1 / 3) if backend == "kafka" else None
    baseline = Baseline("`/healthz`", health.runs_per_second)
    yield Figure("accepted", accepted.runs_per_second, "requests/s", target, baseline)
    yield Figure("accepted and run to the end", count / (accepted.seconds + behind_seconds), "runs/s")


async def failover(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """From `kill -9` of one of two engines until every partition has finished a new run."""
    async with fresh_server(bench, backend) as survivor:
        installation = survivor.installation
        names = [installation.name_in(each, "failover") for each in range(installation.store.log.partitions)]
        await installation.deploy(*(definitions.of_workload(SHORT, name) for name in names))
        before, after = (bench.tally.reserve(len(names)) for _ in range(2))
        # An engine is ready only once it has joined the group and recovered its share of the partitions.
        async with serving(installation) as victim:
            await survivor.run_all(names, before)
            await victim.child.kill()
            timing = await survivor.run_all(names, after)
        bench.tally.check([*before, *after], SHORT.executions)
    yield Figure("until all partitions run again", timing.seconds, "s", under(15))


async def idle(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """The processor time of a server that has nothing to do."""
    definition = definitions.of_workload(SHORT)
    definition["triggers"].append({"id": "leap-day", "type": "schedule", "cron": "0 0 29 2 *"})
    async with fresh_server(bench, backend, definition) as server:
        await server.run_all([SHORT.name], bench.tally.reserve(10))
        await asyncio.sleep(_SETTLING_SECONDS)
        async with server.sampled("idle"):
            began, used = time.monotonic(), server.child.cpu_seconds()
            await asyncio.sleep(bench.sized(_IDLE_SECONDS, least=2))
            share = (server.child.cpu_seconds() - used) / (time.monotonic() - began)
        expect("Whether the server is still ready", await server.ready(), True)
    yield Figure("processor time of serve", share * 100, "% of a core", under(2))
