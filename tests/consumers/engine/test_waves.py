"""Attempts that the engine launches together."""

import asyncio
import time
from dataclasses import replace

from mulligan.client import Client
from mulligan.consumers.engine import launcher
from mulligan.nodes import Config, Context
from mulligan.nodes import node as declare
from tests.support.far_sides import cancel
from tests.support.operating import each, finished, node


class Nap(Config):
    blocking: float = 0
    awaiting: float = 0


@declare("waves:nap")
async def nap(config: Nap, context: Context):
    time.sleep(config.blocking)
    await asyncio.sleep(config.awaiting)


def napping(config, **rest):
    return node("nap", "waves:nap", config, retry={"maxAttempts": 1}, **rest)


async def test_a_timeout_counts_from_before_the_nodes_first_await(embedded, define):
    path = define(napping({"blocking": 1.1, "awaiting": 0.8}, timeoutSeconds=1))
    async with Client(replace(embedded, nodes=(__name__,))) as client:
        run = await finished(client, path)
    assert (run["status"], run["reason"]["code"]) == ("failed", "TIMEOUT")


async def test_of_attempts_that_share_a_deadline_only_the_late_ones_time_out(embedded, define):
    path = define(
        each(concurrency=200), napping({"awaiting": "${{ item }}"}, timeoutSeconds=2, onError="ignore")
    )
    async with Client(replace(embedded, nodes=(__name__,))) as client:
        run = await finished(client, path, [0, 0.01, 3600] * 60)
        history = await client.runs.history(run["id"], node="nap", limit=1000)

    endings = ("AttemptSucceeded", "AttemptTimedOut")
    found = [(event["bundle"][0], event["type"]) for event in history["items"] if event["type"] in endings]
    assert sorted(found) == [(index, endings[index % 3 == 2]) for index in range(180)]


executions_by_turn = []


@declare("waves:count")
async def count(config: Config, context: Context):
    executions_by_turn[-1] += 1


async def test_a_stalled_loop_does_not_launch_its_whole_backlog_at_once(embedded, define, monkeypatch):
    monkeypatch.setattr(launcher, "WAVE", 4)
    executions_by_turn.clear()

    async def stall():
        waves = 0
        while True:
            executions_by_turn.append(0)
            if waves in (1, 2):
                time.sleep(0.2)
            await asyncio.sleep(0)
            waves += executions_by_turn[-1] > 0

    async with Client(replace(embedded, nodes=(__name__,))) as client:
        stalling = asyncio.create_task(stall())
        await finished(client, define(each(concurrency=400), node("count", "waves:count")), [0] * 400)
        await cancel(stalling)
    assert sum(executions_by_turn) == 400
    assert max(executions_by_turn) <= 32
