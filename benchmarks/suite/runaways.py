"""Runs with very many descendants: stopping one, and one that stops by itself."""

import asyncio
import time
from collections.abc import AsyncIterator

from benchmarks.harness import definitions
from benchmarks.harness.bench import Backend, Bench
from benchmarks.harness.bystanders import bystanders
from benchmarks.harness.definitions import Json
from benchmarks.harness.errors import expect
from benchmarks.harness.figures import Figure, under
from benchmarks.harness.processes import until
from benchmarks.harness.server import fresh_server
from mulligan.core import events as e
from mulligan.core.clock import SECOND, Instant
from mulligan.schemas.codec import decode_event
from mulligan.service.store import Store

_WIDTH = 200


def _call(name: str, workflow: str) -> Json:
    return {"id": name, "nodeSlug": "run-workflow", "config": {"name": workflow}}


def _fan(name: str, callee: str, width: int) -> Json:
    each = {"id": "each", "nodeSlug": "for-each", "config": {"items": [0] * width, "concurrency": width}}
    return definitions.sequence(name, [each, _call("call", callee)])


async def _last_start(store: Store, workflows: tuple[str, ...]) -> Instant:
    ends, last = await store.log.ends(), 0
    async for batch in store.log.read(dict.fromkeys(ends, 0), ends):
        starts = (decode_event(each.data) for each in batch.records if each.type == e.AttemptStarted.__name__)
        last = max([last, *(event.at for event in starts if event.workflow in workflows)])
    return last


async def cancel(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """Cancelling a loop of 200 children, each with a loop of 200 children."""
    width = bench.sized(_WIDTH, least=5)
    nap = {"id": "nap", "nodeSlug": "wait", "config": {"seconds": 3600}}
    leaf = definitions.sequence("leaf", [{"id": "clock", "nodeSlug": "bench:clock"}, nap])
    tree = leaf, _fan("middle", "leaf", width), _fan("root", "middle", width)
    async with fresh_server(bench, backend, *tree) as server, server.installation.client() as client:
        installation = server.installation

        async def has_leaves() -> bool:
            return sum((await installation.statuses("leaf")).values()) >= width * width // 20

        async def is_taken() -> bool:
            return bool((await client.runs.history(run, types=[e.CancelRequested.__name__]))["items"])

        async with bystanders(server, "leaf") as latencies:
            run = (await client.runs.start("root"))["id"]
            await until(has_leaves, "leaves to run")
            ordered_at = time.time()
            cancelling = asyncio.create_task(client.runs.cancel(run))
            await until(is_taken, "the cancel to be taken")
            answered_at = time.time()
            expect("The run", (await cancelling)["status"], "cancelled")
            ended_at = time.time()
        last_start = await _last_start(installation.store, ("leaf", "middle")) / SECOND
    yield Figure("until the order is taken", answered_at - ordered_at, "s", under(2))
    yield Figure("from then to the last start of a step", max(0, last_start - answered_at), "s", under(2))
    yield Figure("until every descendant has ended", ended_at - ordered_at, "s")
    yield Figure("slowest small run beside it", max(latencies), "s", under(2))


async def recursion(bench: Bench, backend: Backend) -> AsyncIterator[Figure]:
    """A workflow that calls itself twice over, until it has failed."""
    again = {"id": "again", "nodeSlug": "check", "config": {"condition": "${{ input }}"}}
    sides = "left", "right"
    definition = {
        "name": "twice",
        "nodes": [again, *(_call(side, "twice") for side in sides)],
        "edges": [{"from": "again", "port": "match", "to": side} for side in sides],
    }
    async with fresh_server(bench, backend, definition) as server:
        finished = await server.installation.command("run", "twice", "--input", "true", "--json", status=1)
        expect("The cause", finished.json()["reason"]["code"], "TOO_MANY_CHILD_RUNS")
        peak_megabytes = server.child.peak_megabytes()
    yield Figure("until it has failed", finished.seconds, "s", under(30))
    yield Figure("peak memory of serve", peak_megabytes, "MB", under(300))
