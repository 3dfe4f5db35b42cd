"""Runs with very many bundles, and resuming many at once."""

from collections.abc import AsyncIterator

from benchmarks.harness.bench import Backend, Bench
from benchmarks.harness.bystanders import bystanders
from benchmarks.harness.errors import expect
from benchmarks.harness.figures import Baseline, Figure, under, under_times
from benchmarks.harness.server import fresh_server
from benchmarks.suite.fixtures import LARGE, LOOP, SMALL, loop, loop_run

_PARKED = 5000
_WARNING_STATUS = 3


def _slowest(latencies_seconds: list[float]) -> Figure:
    return Figure("slowest small run beside it", max(latencies_seconds) * 1000, "ms", under(1000))


async def bundles(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """One run of 100,000 bundles, beside one of 10,000."""
    small, large = [await loop_run(bench, backend, count, bench.round) for count in (SMALL, LARGE)]
    name, other = f"{large.bundles:,} bundles", f"{small.bundles:,} bundles"
    yield Figure(name, large.seconds, "s", under_times(12), Baseline(other, small.seconds))
    memory = Baseline(other, small.peak_megabytes)
    yield Figure("peak memory of serve", large.peak_megabytes, "MB", under(300), memory)
    yield _slowest(large.bystanders_seconds)


async def resume(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """5,000 parked bundles resumed by one command, beside running as many that do not fail."""
    healthy, parked = (bench.tally.reserve(bench.sized(_PARKED)) for _ in range(2))
    async with fresh_server(bench, backend) as server:
        installation = server.installation

        async def run(numbers: range, failures: int, status: int) -> float:
            definition, items = installation.file(loop(failures)), installation.file(list(numbers))
            arguments = ("run", definition, "--input", f"@{items}", "--json")
            finished = await installation.command(*arguments, status=status)
            expect("Parked bundles", finished.json()["incomplete"], len(numbers) * failures)
            bench.tally.check(numbers, [1])
            return finished.seconds

        await run(parked, 1, _WARNING_STATUS)
        async with bystanders(server, LOOP):
            at_first = Baseline("running them at first", await run(healthy, 0, 0))
        async with bystanders(server, LOOP) as latencies, server.sampled("resume"):
            resumed = await installation.command("incomplete", "resume", "--all", "--json")
        expect("The runs", await installation.statuses(LOOP), {"succeeded": 2})
        bench.tally.check(parked, [2])
    yield Figure(f"{len(parked):,} parked bundles", resumed.seconds, "s", under_times(2), at_first)
    yield _slowest(latencies)
