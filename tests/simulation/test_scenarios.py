"""Races that few seeds meet, played on purpose."""

import asyncio
from itertools import count

from mulligan.consumers.letters import letter_for
from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.nodes.compiler import compile_source
from mulligan.schemas.codec import decode_command
from tests.simulation.broker import Broker, Lease
from tests.simulation.far_side import CATALOG
from tests.simulation.simulation import Simulation
from tests.support.story import definition


def play(scene, hosts=None):
    """With `hosts`, so many share as many partitions."""
    simulations = (Simulation(seed, verbose=False) for seed in count())
    for simulation in simulations:
        if hosts is None or hosts == len(simulation.cluster.hosts) == simulation.broker.partitions:
            break
        simulation.world.loop.close()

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


def test_another_engine_holds_the_descendants_of_a_cancelled_run_until_it_has_ended(monkeypatch):
    send, starts = Broker.send, []

    async def losing_cancels(broker, letters):
        await send(
            broker, [each for each in letters if not getattr(decode_command(each.data), "cancel", False)]
        )

    async def scene(simulation):
        broker, replay = simulation.broker, simulation.replay
        leaf = next(
            name for n in count() if broker.partition_of(name := f"leaf{n}") != broker.partition_of("root")
        )
        loop = {"nodeSlug": "for-each", "config": {"items": list(range(1000))}}
        for source in (
            definition({"each": loop, "work": {"nodeSlug": "sim:work"}}, "each.item > work", leaf),
            definition({"call": {"nodeSlug": "run-workflow", "config": {"name": leaf}}}, name="root"),
        ):
            plan = compile_source(source, "flow.json", CATALOG).plan
            record = c.RecordRevision(
                id=f"record {plan.workflow}", workflow=plan.workflow, source=source, plan=plan
            )
            deploy = c.Deploy(id=f"deploy {plan.workflow}", workflow=plan.workflow, revision=plan.revision)
            await broker.send([letter_for(record), letter_for(deploy)])

        async def watch(order):
            await broker.send([letter_for(order)])
            await asyncio.sleep(2)
            before = len(replay.of(e.AttemptStarted))
            await asyncio.sleep(20)
            starts.append(sum(entry.event.workflow == leaf for entry in replay.of(e.AttemptStarted)[before:]))

        await watch(c.Fire(id="fire", workflow="root", run="run"))
        with monkeypatch.context() as patch:
            patch.setattr(Broker, "send", losing_cancels)
            await watch(c.CancelRun(id="cancel", workflow="root", run="run"))
        await asyncio.sleep(5)
        assert replay.runs["run"].status == "cancelled"
        await watch(c.ResumeRun(id="resume", workflow="root", run="run"))

    play(scene, hosts=2)
    assert [started > 0 for started in starts] == [True, False, True]
