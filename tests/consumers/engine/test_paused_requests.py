"""A step that is safe to repeat starts before it has its connection. A cancel must reach it there too."""

import asyncio
from threading import Event

from mulligan.client.filters import RunFilter
from mulligan.consumers.engine.outbox import Outbox
from mulligan.nodes.builtin.http import connections
from tests.support.http_server import Reply
from tests.support.operating import each, node, post
from tests.support.waiting import eventually


async def test_a_descendant_sends_no_waiting_request_while_its_cancel_is_on_the_way(
    service, define, server, monkeypatch
):
    monkeypatch.setattr(connections, "CONNECTIONS_PER_ORIGIN", 1)
    client, answer, delayed = service.client, Event(), []
    charge = post(server.route("/charge", Reply(201, gate=answer)), idempotencyKey="${{ run.id }}")
    await client.workflows.deploy([define(charge, name="leaf")])
    call = node("call", "run-workflow", {"name": "leaf"})
    run = (await client.runs.start(define(each(concurrency=5), call), [0] * 5))["id"]

    async def events_of_leaves(kind):
        leaves = (await client.runs.list(RunFilter(workflow="leaf")))["items"]
        return sum([len((await client.runs.history(leaf["id"], types=[kind]))["items"]) for leaf in leaves])

    async def all_have_started():
        return await events_of_leaves("AttemptStarted") == 5

    async def one_is_answered():
        return await events_of_leaves("AttemptSucceeded")

    await eventually(all_have_started)
    await asyncio.to_thread(server.wait_for, count=1)
    with monkeypatch.context() as slow_post:
        slow_post.setattr(Outbox, "add", lambda outbox, message: delayed.append((outbox, message)))
        await client.runs.cancel(run, detach=True)
        answer.set()
        await eventually(one_is_answered)
    for outbox, message in delayed:
        outbox.add(message)

    assert (await client.runs.wait(run))["status"] == "cancelled"
    assert len(server.requests()) == 1
