"""Runs that outgrow everything else: they can be stopped, they are bounded, and they starve nobody."""

import asyncio
import json

import pytest

from mulligan.client import Client
from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.run import growth
from mulligan.log.embedded.lease import EmbeddedLease
from mulligan.log.kafka.lease import KafkaLease
from mulligan.log.messages import message_for
from mulligan.schemas.codec import decode_event
from tests.support.operating import each, echo, finished, node
from tests.support.waiting import eventually


def call(name, id="call", **rest):
    return node(id, "run-workflow", {"name": name}, **rest)


def loop(count):
    return each(items=list(range(count)), concurrency=count)


async def logged(service):
    """All events, each partition's in their order."""
    log = service.store.log
    ends = await log.ends()
    batches = [batch async for batch in log.read(dict.fromkeys(ends, 0), ends)]
    return [decode_event(record.data) for batch in batches for record in batch.records]


def before_each_commit(monkeypatch, look):
    for kind in (EmbeddedLease, KafkaLease):

        async def commit(lease, pending, real=kind.commit):
            await look([decode_event(record.data) for record in pending.records])
            return await real(lease, pending)

        monkeypatch.setattr(kind, "commit", commit)


def beside(service, name, prefix):
    """A workflow's name in the same partition."""
    partition_of = service.store.log.partition_of
    return next(f"{prefix}{n}" for n in range(100) if partition_of(f"{prefix}{n}") == partition_of(name))


async def test_a_cancel_and_another_workflows_firing_overtake_a_backlog_in_the_log(
    service, define, monkeypatch
):
    client, other = service.client, beside(service, "flood", "other")
    await client.workflows.deploy([define(echo(), name="flood")])
    await client.workflows.deploy([define(echo(), name=other)])
    run = (await client.runs.start(define(node("nap", "wait", {"seconds": 600}), name="flood")))["id"]
    commands = [c.Fire(id=f"flood{n}", workflow="flood", run=f"flood{n}") for n in range(3000)]
    commands += (
        c.Fire(id="other", workflow=other, run="other"),
        c.CancelRun(id="stop", workflow="flood", run=run),
    )
    streams, sent = [], asyncio.Event()

    async def note_new_streams(events):
        await sent.wait()  # or a quick engine could be through with the flood before its end is sent
        streams.extend(event.stream for event in events if event.seq == 1)

    before_each_commit(monkeypatch, note_new_streams)
    await service.store.log.send(list(map(message_for, commands)))
    sent.set()

    await eventually(lambda: {"flood2999", "command:stop", "other"} <= set(streams))
    assert max(streams.index("command:stop"), streams.index("other")) < streams.index("flood2000")
    assert [stream for stream in streams if stream.startswith("flood")] == [f"flood{n}" for n in range(3000)]


async def test_no_descendant_starts_a_step_after_a_cancel(service, define, monkeypatch):
    client = service.client
    await client.workflows.deploy([define(echo(), echo(id="more"), name="leaf")])
    await client.workflows.deploy([define(loop(50), call("leaf"), name="middle")])
    await client.workflows.deploy([define(loop(50), call("middle"), name="root")])
    run, calling, ordered = "tree", asyncio.Event(), asyncio.Event()

    async def hold_the_first_calls_of_leaves(events):
        if any(event.workflow == "middle" and isinstance(event.body, e.LoopStarted) for event in events):
            calling.set()
            await ordered.wait()

    before_each_commit(monkeypatch, hold_the_first_calls_of_leaves)
    await service.store.log.send([message_for(c.Fire(id="start", workflow="root", run=run))])
    await eventually(calling.is_set)
    await service.store.log.send([message_for(c.CancelRun(id="stop", workflow="root", run=run))])
    ordered.set()
    assert (await client.runs.wait(run))["status"] == "cancelled"

    events = await logged(service)
    [cancel] = (
        event for event in events if event.stream == run and isinstance(event.body, e.CancelRequested)
    )
    starts = [event for event in events if isinstance(event.body, e.AttemptStarted)]
    assert max(event.at for event in starts) <= cancel.at
    assert len({event.stream for event in starts if event.workflow == "leaf"}) < 50 * 50 / 2
    started = {event.stream for event in events if isinstance(event.body, e.RunStarted)}
    assert started == {event.stream for event in events if isinstance(event.body, e.RunFinished)}


@pytest.mark.parametrize("on_error", ["fail", "ignore"])
async def test_a_workflow_that_calls_itself_twice_over_ends_at_the_limit(
    service, define, monkeypatch, on_error
):
    monkeypatch.setattr(growth, "MAX_LIVE_RECURSIVE_CALLS", 100)
    again = node("again", "check", {"condition": "${{ input }}"})
    path = define(again, *(call("orders", side, onError=on_error) for side in ("left", "right")))
    definition = json.loads(path.read_text())
    definition["edges"] = [{"from": "again", "port": "match", "to": side} for side in ("left", "right")]
    path.write_text(json.dumps(definition))
    await service.client.workflows.deploy([path])

    root = (await service.client.runs.start("orders", True))["id"]

    async def ended():
        run, events = await service.client.runs.show(root), await logged(service)
        started = sum(isinstance(event.body, e.RunStarted) for event in events)
        assert started <= 100 + 2 * 64  # at each look, as a run that has no limit never ends
        return run["finishedAt"] and (run, events, started)

    run, events, started = await eventually(ended)
    assert started >= 100
    codes = {event.body.error.code for event in events if isinstance(event.body, e.AttemptFailed)}
    assert codes == {"TOO_MANY_CHILD_RUNS"}
    if on_error == "fail":
        assert "'orders' keeps calling itself" in run["reason"]["message"]


async def test_the_limit_counts_live_descendants_and_not_those_that_have_ended(embedded, define, monkeypatch):
    monkeypatch.setattr(growth, "MAX_LIVE_CALLS", 10)
    async with Client(embedded) as client:
        await client.workflows.deploy([define(echo(), name="leaf")])
        runs = [
            await finished(client, define(each(concurrency=concurrency), call("leaf")), [0] * 30)
            for concurrency in (9, 30)
        ]
    assert [run["status"] for run in runs] == ["succeeded", "failed"]
    assert runs[1]["reason"]["code"] == "TOO_MANY_CHILD_RUNS"
