"""An order is answered through the projections, so the engine leaves them no backlog to work through."""

import asyncio

import pytest

from mulligan.consumers.engine import projector_lag
from mulligan.consumers.projector import projector
from tests.support.operating import each, echo, finished, node
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def short_lead(monkeypatch):
    monkeypatch.setattr(projector_lag, "MAX_LAG_EVENTS", 300)


def before_each_projection(monkeypatch, wait):
    async def advance(database, starts, batches, changes, real=projector.advance):
        await wait(starts, batches)
        await real(database, starts, batches, changes)

    monkeypatch.setattr(projector, "advance", advance)


async def test_many_wide_loops_do_not_outrun_a_slow_projector(service, define, monkeypatch):
    monkeypatch.setattr(projector_lag, "_STALLED_SECONDS", 600)
    lags = []

    async def slowly(starts, batches):
        await asyncio.sleep(sum(len(batch.records) for batch in batches) / 10_000)
        ends = await service.store.log.ends()
        lags.extend(ends[partition] - start for partition, start in starts.items())

    before_each_projection(monkeypatch, slowly)
    nap = node("nap", "wait", {"seconds": 600})
    await service.client.workflows.deploy([define(each(items=[0] * 100, concurrency=100), nap, name="wide")])
    call = node("call", "run-workflow", {"name": "wide"})
    await service.client.runs.start(define(each(concurrency=40), call), [0] * 40)

    async def all_are_projected():
        return sum(service.store.projector.positions.values()) > 40 * 100 * 3

    await eventually(all_are_projected)
    assert max(lags) < 4000


async def test_runs_go_on_while_the_projector_stands_still(service, define, monkeypatch):
    monkeypatch.setattr(projector_lag, "_STALLED_SECONDS", 0.1)
    mended = asyncio.Event()

    async def break_down(starts, batches):
        if any(record.type == "BundleFinished" for batch in batches for record in batch.records):
            await mended.wait()

    async def is_in_the_log():
        return sum((await service.store.log.ends()).values()) > 2000 * 4

    before_each_projection(monkeypatch, break_down)
    running = asyncio.create_task(finished(service.client, define(each(), echo()), [0] * 2000))
    await eventually(is_in_the_log)
    mended.set()
    assert (await running)["status"] == "succeeded"
