"""Races that few seeds meet, played on purpose."""

import asyncio

from mulligan.consumers.letters import letter_for
from mulligan.core import commands as c
from tests.simulation.broker import Lease
from tests.simulation.simulation import Simulation


def play(scene):
    simulation = Simulation(seed=0, verbose=False)

    async def acts():
        for host in simulation.cluster.hosts:
            host.start()
        await simulation.operators.set_up()
        await scene(simulation)

    loop = simulation.world.loop
    try:
        loop.run_until_complete(acts())
    finally:
        loop.run_until_complete(simulation.end())
        loop.close()
    return simulation


def test_a_run_starts_in_the_commit_of_its_firing_though_it_has_just_been_asked_for(monkeypatch):
    commit = Lease.commit

    async def losing_letters(lease, pending):
        pending.letters.clear()
        await asyncio.sleep(1)
        return await commit(lease, pending)

    async def scene(simulation):
        monkeypatch.setattr(Lease, "commit", losing_letters)
        for order in (
            c.CancelRun(id="a", workflow="import", run="run"),
            c.Fire(id="b", workflow="import", run="run"),
        ):
            await simulation.broker.send([letter_for(order)])
            await asyncio.sleep(0.5)
        await asyncio.sleep(5)

    assert "run" in play(scene).replay.runs
