"""Races that few seeds meet, played on purpose."""

import asyncio
from itertools import count

import pytest

from mulligan.compiler.workflow import compile_source
from mulligan.consumers.projector.projector import Projector
from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.values import literal
from mulligan.log.messages import message_for
from mulligan.schemas.codec import decode_command
from tests.simulation.broker import Broker, Lease
from tests.simulation.nodes import CATALOG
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

    async def losing_messages(lease, pending):
        pending.messages.clear()
        await asyncio.sleep(1)
        return await commit(lease, pending)

    async def scene(simulation):
        monkeypatch.setattr(Lease, "commit", losing_messages)
        for order in (
            c.CancelRun(id="a", workflow="import", run="run"),
            c.Fire(id="b", workflow="import", run="run"),
        ):
            await simulation.broker.send([message_for(order)])
            await asyncio.sleep(0.5)
        await asyncio.sleep(5)

    assert "run" in play(scene).replay.runs


def test_another_engine_holds_the_descendants_of_a_cancelled_run_until_it_has_ended(monkeypatch):
    send, starts = Broker.send, []

    async def losing_cancels(broker, messages):
        await send(
            broker, [each for each in messages if not getattr(decode_command(each.data), "cancel", False)]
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
            await broker.send([message_for(record), message_for(deploy)])

        async def watch(order):
            await broker.send([message_for(order)])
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


async def a_second_call(simulation, monkeypatch):
    """A cancelled child, and the call for a new one in its place, which is kept from the log."""
    send, calls = Broker.send, []

    async def keeping_calls(broker, messages):
        commands = [decode_command(each.data) for each in messages]
        calls.extend(each for each in commands if isinstance(each, c.CallChild))
        await send(broker, [message_for(each) for each in commands if each not in calls])

    async def give(*commands, seconds=2):
        await send(simulation.broker, list(map(message_for, commands)))
        await asyncio.sleep(seconds)

    child = {"pause": {"nodeSlug": "wait", "config": {"seconds": 8}}, "pay": {"nodeSlug": "sim:once"}}
    call = {"nodeSlug": "run-workflow", "config": {"name": "leaf"}}
    for source in (definition(child, "pause > pay", "leaf"), definition({"call": call}, name="root")):
        plan = compile_source(source, "flow.json", CATALOG).plan
        about = {"workflow": plan.workflow}
        await give(
            c.RecordRevision(id=f"record {plan.workflow}", source=source, plan=plan, **about),
            c.Deploy(id=f"deploy {plan.workflow}", revision=plan.revision, **about),
        )
    await give(c.Fire(id="fire", workflow="root", run="run"))
    await give(c.CancelRun(id="cancel", workflow="root", run="run"))
    [old] = (name for name, run in simulation.replay.runs.items() if run.workflow == "leaf")
    with monkeypatch.context() as patch:
        patch.setattr(Broker, "send", keeping_calls)
        await give(c.ResumeRun(id="again", workflow="root", run="run", input=literal("other")))
    return give, c.ResumeRun(id="resume", workflow="leaf", run=old), calls[0]


@pytest.mark.parametrize("batches", [1, 2])
def test_a_child_is_not_resumed_once_a_new_one_has_started_though_that_is_not_durable(monkeypatch, batches):
    commit = Lease.commit

    async def slowly(lease, pending):
        await asyncio.sleep(1)
        return await commit(lease, pending)

    async def scene(simulation):
        give, resume, call = await a_second_call(simulation, monkeypatch)
        monkeypatch.setattr(Lease, "commit", slowly)
        monkeypatch.setattr(simulation.world.chance, "choice", lambda options: options[-1])  # whole reads
        if batches == 2:
            await give(call, seconds=0.3)
        await give(*([call, resume] if batches == 1 else [resume]), seconds=30)

    replay = play(scene).replay
    assert [entry.body.code for entry in replay.of(e.CommandRejected)] == ["needs-force"]
    assert sum(entry.body.node == "pay" for entry in replay.of(e.AttemptStarted)) == 1


def test_a_retry_of_a_child_is_not_resumed_beside_a_new_child_that_the_tables_do_not_show_yet(monkeypatch):
    project = Projector._project

    async def only_on_demand(projector, starts, until):
        await (project(projector, starts, until) if until else asyncio.Event().wait())

    async def scene(simulation):
        give, resume, call = await a_second_call(simulation, monkeypatch)
        await give(c.RetryRun(id="retry", workflow="leaf", run=resume.run, retry="retry"))
        await give(c.CancelRun(id="stop", workflow="leaf", run="retry"))
        await give(call, seconds=5)
        await give(c.ResumeRun(id="resume", workflow="leaf", run="retry"), seconds=30)

    monkeypatch.setattr(Projector, "_project", only_on_demand)
    replay = play(scene).replay
    assert [entry.body.code for entry in replay.of(e.CommandRejected)] == ["needs-force"]
    assert sum(entry.body.node == "pay" for entry in replay.of(e.AttemptStarted)) == 1


def test_a_late_repeat_of_a_call_that_was_declined_starts_no_child(monkeypatch):
    async def scene(simulation):
        give, resume, call = await a_second_call(simulation, monkeypatch)
        await give(resume, call)
        await give(c.CancelRun(id="give up", workflow="leaf", run=resume.run))
        await give(call)

    runs = play(scene).replay.runs
    assert runs["run"].error.code == "DONE_ELSEWHERE"
    assert [run.status for run in runs.values() if run.workflow == "leaf"] == ["cancelled"]


def test_what_a_run_tells_its_workflow_overtakes_nothing_that_it_has_sent_through_the_log():
    """Embedded, a process has a workflow only now and then."""

    async def scene(simulation):
        nodes = {"pause": {"nodeSlug": "wait", "config": {"seconds": 600}}}
        source = definition(nodes, name="line", settings={"sequential": True})
        plan = compile_source(source, "flow.json", CATALOG).plan
        starts = [c.StartRun(id=run, workflow="line", run=run, revision=plan.revision) for run in ("a", "b")]
        record = c.RecordRevision(id="record", workflow="line", source=source, plan=plan)
        deploy = c.Deploy(id="deploy", workflow="line", revision=plan.revision)
        for order in (record, deploy, *starts):
            await simulation.operators.deliver([order])
            await asyncio.sleep(1)
        [host] = simulation.cluster.hosts
        [owner] = host.owners()

        async def cancel_while_the_workflow_comes_back():
            workflow, run = owner.streams["workflow:line"], owner.streams["b"]
            workflow.released = True
            owner.recover(run, None)
            workflow.released = False
            owner.apply(run, c.CancelRun(id="cancel", workflow="line", run="b"), owner.journal.open())

        host.process.spawn(cancel_while_the_workflow_comes_back())
        await asyncio.sleep(5)

    replay = play(scene, hosts=1).replay
    assert replay.runs["b"].status == "cancelled"
    assert [seat.run for seat in replay.states["workflow:line"].seats] == ["a"]
