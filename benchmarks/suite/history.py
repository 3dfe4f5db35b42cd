"""Work on a million events, beside the same on a hundred thousand."""

import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from statistics import median

from pyarrow import parquet

from benchmarks.harness.bench import Backend, Bench
from benchmarks.harness.errors import expect
from benchmarks.harness.figures import Baseline, Figure, at_least_times, under, under_times
from benchmarks.harness.installation import Finished, Installation
from benchmarks.harness.load import median_milliseconds, seconds_of
from benchmarks.harness.server import serving
from benchmarks.harness.workloads import CHAIN, SHORT
from benchmarks.suite.fixtures import LARGE, ORDERS, SMALL, count_events, history
from benchmarks.suite.speed import steps_per_second, timed_on
from mulligan.client.filters import RunFilter
from mulligan.schemas.codec import decode_event

_RESTARTS = 3
_PAGE_RUNS = 50


async def _both(bench: Bench, backend: Backend) -> list[tuple[Installation, int]]:
    """The small history and the large one, each with the number of its events."""
    installations = [await history(bench, backend, runs) for runs in (SMALL, LARGE)]
    return [(installation, await count_events(installation)) for installation in installations]


async def _read_and_decode(installation: Installation) -> None:
    log = installation.store.log
    ends = await log.ends()
    async for batch in log.read(dict.fromkeys(ends, 0), ends):
        for record in batch.records:
            decode_event(record.data)


async def rebuild(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """`rebuild`, beside only reading and decoding the log."""
    installation = await history(bench, backend, LARGE)
    events, before = await count_events(installation), await installation.statuses()
    baseline = Baseline("read and decode", await seconds_of(_read_and_decode(installation)))
    finished = await installation.command("rebuild", "--json")
    expect("Events rebuilt", finished.json()["events"], events)
    expect("The runs", await installation.statuses(), before)
    yield Figure(f"{events:,} events", finished.seconds, "s", under_times(5), baseline)


async def _bounded(
    bench: Bench, backend: Backend, name: str, command: Callable[[Installation, int], Awaitable[Finished]]
) -> list[Figure]:
    (small, few), (large, many) = [(await command(*each), each[1]) for each in await _both(bench, backend)]
    memory = Baseline(f"{few:,} events", small.peak_megabytes)
    return [
        Figure(
            f"peak memory of {name}, {many:,} events", large.peak_megabytes, "MB", under_times(1.5), memory
        ),
        Figure(f"time of {name}", large.seconds, "s", None, memory._replace(value=small.seconds)),
    ]


async def verify(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """The memory of `audit verify`."""

    async def command(installation: Installation, events: int) -> Finished:
        finished = await installation.command("audit", "verify", "--json")
        expect("Events verified", finished.json()["events"], events)
        return finished

    for figure in await _bounded(bench, backend, "`audit verify`", command):
        yield figure


async def export(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """The memory of `export` to Parquet."""

    async def command(installation: Installation, events: int) -> Finished:
        folder = bench.folder("export")
        finished = await installation.command("export", "--format", "parquet", "--out", folder, "--json")
        rows = sum(parquet.read_metadata(path).num_rows for path in folder.rglob("*.parquet"))
        expect("Rows exported", rows, events)
        shutil.rmtree(folder)
        return finished

    for figure in await _bounded(bench, backend, "`export`", command):
        yield figure


async def queries(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """The first page of `runs`, and the replay of one run."""
    installation = await history(bench, backend, LARGE)
    async with installation.client() as client:
        [failed] = (await client.runs.list(RunFilter(statuses=("failed",)), limit=1))["items"]
        definition = await client.compile(installation.file(ORDERS))

        async def first_page() -> None:
            expect("Runs listed", len((await client.runs.list(limit=_PAGE_RUNS))["items"]), _PAGE_RUNS)

        async def replay() -> None:
            expect("The replayed status", (await client.replay.at(failed["id"]))["status"], "failed")

        async def trial() -> None:
            expect(
                "Whether it is the same", (await client.replay.trial(failed["id"], definition))["same"], True
            )

        timed = partial(Figure, unit="ms", target=under(100))
        yield timed("first page of `runs`", await median_milliseconds(first_page))
        yield timed("`replay`", await median_milliseconds(replay))
        yield timed("`replay --with`", await median_milliseconds(trial))


async def restart(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """From starting `serve` until a new run has ended."""

    async def seconds(installation: Installation) -> float:
        async with serving(installation) as server:
            numbers = bench.tally.reserve(1)
            await server.run_all([SHORT.name], numbers)
            bench.tally.check(numbers, SHORT.executions)
            return time.perf_counter() - server.spawned_at

    (small, few), (large, many) = await _both(bench, backend)
    tries = [(await seconds(small), await seconds(large)) for _ in range(_RESTARTS)]
    short, long = map(median, zip(*tries, strict=True))
    yield Figure(f"with {many:,} events", long, "s", under_times(1.5), Baseline(f"{few:,} events", short))


async def growth(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """The throughput of `chain` as the history grows tenfold."""

    async def rate(installation: Installation) -> float:
        async with serving(installation) as server:
            return steps_per_second(await timed_on(server, CHAIN, [CHAIN.name], "growth"))

    (small, few), (large, many) = await _both(bench, backend)
    baseline = Baseline(f"{few:,} events", await rate(small))
    yield Figure(
        f"`chain` after {many:,} events", await rate(large), "steps/s", at_least_times(0.8), baseline
    )
