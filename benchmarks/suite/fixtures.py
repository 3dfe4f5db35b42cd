"""Large stores that several benchmarks use. Each is made when first needed, by running real workflows."""

import time
from collections import Counter
from dataclasses import dataclass

from benchmarks.harness import definitions
from benchmarks.harness.bench import Backend, Bench, say
from benchmarks.harness.bystanders import bystanders
from benchmarks.harness.definitions import FROM_WEBHOOK, Json, retries, sequence, step, webhook
from benchmarks.harness.errors import expect
from benchmarks.harness.installation import Installation, installed
from benchmarks.harness.load import drive
from benchmarks.harness.server import IN_FLIGHT, serving
from benchmarks.harness.workloads import CHAIN, SHORT

SMALL, LARGE = 10_000, 100_000
"""The runs of a history, which has about ten events for each; or the bundles of a loop."""

ORDERS = {
    **sequence(
        "orders",
        [
            step(0, FROM_WEBHOOK),
            step(1, failures="${{ 1 if input % 20 == 0 else 0 }}", retry=retries(2)),
            step(2, failures="${{ 1 if input % 100 == 1 else 0 }}", onError="break"),
            step(3, failures="${{ 1 if input % 100 == 2 else 0 }}"),
        ],
        webhook("sync"),
    ),
    "label": "order-${{ trigger.payload.body }}",
}
LOOP = "loop"

_RUNS_A_MISSED_RUN = 100
_BUNDLES_AT_ONCE = 500


def _fate(number: int) -> tuple[str, tuple[int, ...]]:
    """The status of an order's run, and the executions of its steps."""
    if number % 100 == 1:
        return "warning", (1, 1, 1)
    return "failed" if number % 100 == 2 else "succeeded", (1, 2 if number % 20 == 0 else 1, 1, 1)


async def history(bench: Bench, backend: Backend, full_runs: int) -> Installation:
    """Finished runs, of which 5 % have a retry, 1 % a parked step and 1 % have failed; and missed runs."""

    async def make() -> Installation:
        numbers = bench.tally.reserve(bench.sized(full_runs, least=100))
        say(f"Making a history of {len(numbers):,} runs")
        installation = await bench.exits.enter_async_context(installed(bench, backend))
        runs: list[str] = []
        async with serving(installation) as server:
            paused = definitions.of_workload(SHORT, "paused", mode="async")
            await installation.deploy(ORDERS, paused, *map(definitions.of_workload, (CHAIN, SHORT)))
            async with installation.client() as client:
                await client.workflows.deactivate("paused")

            async def order(number: int) -> None:
                _, answer = await server.post("orders", number)
                runs.append(answer["id"])

            await drive(lambda number: server.fire("paused", number), numbers[::_RUNS_A_MISSED_RUN], 10)
            await drive(order, numbers, IN_FLIGHT)
            await installation.projected(runs)
        expect("The runs", await installation.statuses(), Counter(_fate(number)[0] for number in numbers))
        for number in numbers:
            bench.tally.check([number], _fate(number)[1])
        return installation

    return await bench.once(("history", backend, full_runs), make)


async def count_events(installation: Installation) -> int:
    log = installation.store.log
    ends = await log.ends()

    async def count() -> int:
        return sum([len(batch.records) async for batch in log.read(dict.fromkeys(ends, 0), ends)])

    return await installation.bench.once(("events", installation.folder, sum(ends.values())), count)


def loop(failures: int = 0) -> Json:
    """One step for each number in the input. It parks if it fails."""
    config = {"items": "${{ input }}", "concurrency": _BUNDLES_AT_ONCE}
    each = {"id": "each", "nodeSlug": "for-each", "config": config}
    return sequence(LOOP, [each, step(0, "${{ item }}", failures, onError="break")])


@dataclass(frozen=True, slots=True)
class LoopRun:
    installation: Installation
    run: str
    bundles: int
    seconds: float
    peak_megabytes: float
    bystanders_seconds: list[float]


async def loop_run(bench: Bench, backend: Backend, full_bundles: int, repeat: int = 0) -> LoopRun:
    """One finished run with that many bundles, on a store and a server of its own."""

    async def make() -> LoopRun:
        numbers = bench.tally.reserve(bench.sized(full_bundles))
        say(f"Running a loop of {len(numbers):,} bundles")
        installation = await bench.exits.enter_async_context(installed(bench, backend))
        async with serving(installation) as server, installation.client() as client:
            await installation.deploy(loop())
            await client.store()
            async with bystanders(server, LOOP) as latencies, server.sampled(f"loop-{len(numbers)}"):
                began = time.perf_counter()
                run = (await client.runs.start(LOOP, list(numbers)))["id"]
                await installation.projected([run])
                seconds = time.perf_counter() - began
            peak = server.child.peak_megabytes()
        expect("The loop", await installation.statuses(LOOP), {"succeeded": 1})
        bench.tally.check(numbers, [1])
        return LoopRun(installation, run, len(numbers), seconds, peak, latencies)

    return await bench.once(("loop", backend, full_bundles, repeat), make)
