"""Every page of the console, on large stores."""

from collections.abc import AsyncIterator, Mapping
from functools import partial

from benchmarks.harness.bench import Backend, Bench
from benchmarks.harness.errors import expect
from benchmarks.harness.figures import Figure, under
from benchmarks.harness.installation import Installation
from benchmarks.harness.load import median_milliseconds
from benchmarks.harness.server import serving
from benchmarks.suite.fixtures import LARGE, LOOP, history, loop_run
from mulligan.client.filters import IncompleteFilter, RunFilter

Pages = Mapping[str, tuple[str, str]]
"""By name, each page's path and a text that it must show."""


async def _timed(installation: Installation, store: str, pages: Pages) -> list[Figure]:
    async with serving(installation) as server:

        async def fetch(path: str, text: str) -> None:
            async with server.http.get(server.url + path, allow_redirects=False) as response:
                found = response.status, text in await response.text()
            expect(f"The status of {path}, and whether it shows {text}", found, (200, True))

        login = {"token": installation.environment["MULLIGAN_TOKEN"]}
        async with server.http.get(f"{server.url}/login", params=login, allow_redirects=False) as response:
            expect("The status of signing in", response.status, 303)
        async with server.sampled("console"):
            return [
                Figure(f"{name}, {store}", await median_milliseconds(partial(fetch, *page)), "ms", under(300))
                for name, page in pages.items()
            ]


async def _pages_of_history(installation: Installation) -> Pages:
    async with installation.client() as client:
        [newest] = (await client.runs.list(limit=1))["items"]
        [failed] = (await client.runs.list(RunFilter(statuses=("failed",)), limit=1))["items"]
        [record] = (await client.incomplete.list(IncompleteFilter(), limit=1))["items"]
    run = failed["id"]
    return {
        "overview": ("/", "orders"),
        "runs": ("/runs", newest["id"]),
        "failed runs": ("/runs?status=failed", run),
        "search for a label": (f"/runs?q={failed['label']}", run),
        "a run": (f"/runs/{run}", "PLANNED"),
        "a run's audit report": (f"/runs/{run}/report", "PLANNED"),
        "resuming a run": (f"/runs/{run}/resume", "step3"),
        "incomplete executions": ("/incomplete", "PLANNED"),
        "an incomplete execution": (f"/incomplete/{record['id']}", "PLANNED"),
        "preview of a bulk resume": ("/incomplete/resume?all=1", "orders"),
        "missed runs": ("/missed", "paused"),
        "workflows": ("/workflows", "orders"),
        "a workflow": ("/workflows/orders", "step3"),
    }


async def pages(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """Every page of the console with 100,000 runs stored, and for a run of 100,000 bundles."""
    installation = await history(bench, backend, LARGE)
    runs = sum((await installation.statuses()).values())
    for figure in await _timed(installation, f"{runs:,} runs", await _pages_of_history(installation)):
        yield figure
    loop = await loop_run(bench, backend, LARGE)
    middle = await loop.installation.store.projections.events.last_seq(loop.run) // 2
    of_loop = {
        "overview": ("/", "Overview"),
        "the run": (f"/runs/{loop.run}", "step0"),
        "the run at its middle event": (f"/runs/{loop.run}?at={middle}", "step0"),
        "a node of the run": (f"/runs/{loop.run}?node=step0", "step0"),
        "its history": (f"/runs/{loop.run}?tab=history", "step0"),
        "its workflow": (f"/workflows/{LOOP}", "step0"),
    }
    for figure in await _timed(loop.installation, f"{loop.bundles:,} bundles", of_loop):
        yield figure
