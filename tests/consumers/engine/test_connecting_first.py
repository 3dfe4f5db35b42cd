"""A step that runs once is recorded as started only when it can be sent at once."""

import asyncio
from dataclasses import replace
from threading import Event

import pytest

from mulligan.client import Client
from mulligan.log.embedded.lease import EmbeddedLease
from mulligan.nodes import Config, Context
from mulligan.nodes import node as declare
from mulligan.nodes.builtin.http import connections
from mulligan.nodes.builtin.sql import query
from tests.support.http_server import HttpServer, Reply
from tests.support.operating import each, echo, finished, node, post


@declare("connecting:quick")
async def quick(config: Config, context: Context):
    return 1


@declare("connecting:stuck", connects_first=True)
async def stuck(config: Config, context: Context):
    await asyncio.Future()


def before_each_commit(monkeypatch, look):
    real = EmbeddedLease.commit

    async def commit(lease, pending):
        await look([record.type for record in pending.records])
        return await real(lease, pending)

    monkeypatch.setattr(EmbeddedLease, "commit", commit)


@pytest.fixture
def open_after(monkeypatch):
    """How many attempts are open after each commit."""
    counts = [0]

    async def count(types):
        counts.append(counts[-1] + types.count("AttemptStarted") - types.count("AttemptSucceeded"))

    before_each_commit(monkeypatch, count)
    return counts


async def test_a_statement_is_started_only_once_it_has_its_connection(embedded, define, services, open_after):
    config = {"database": services.database, "query": "select pg_sleep(0.1)", "readOnly": False}
    async with Client(embedded) as client:
        run = await finished(client, define(each(concurrency=40), node("s", "sql", config)), [0] * 40)
    assert run["status"] == "succeeded"
    assert 0 < max(open_after) < 2 * query.CONNECTIONS_PER_DATABASE


async def test_no_commit_leaves_more_than_64_quick_attempts_open(embedded, define, open_after):
    async with Client(replace(embedded, nodes=(__name__,))) as client:
        run = await finished(client, define(each(concurrency=500), node("q", "connecting:quick")), [0] * 500)
    assert (run["status"], open_after[-1]) == ("succeeded", 0)
    assert 0 < max(open_after) <= 64


async def test_the_wait_for_a_connection_is_no_part_of_an_attempt_or_its_timeout(
    embedded, define, server, monkeypatch
):
    monkeypatch.setattr(connections, "CONNECTIONS_PER_ORIGIN", 1)
    url = server.route("/charge", Reply(201, delay_seconds=0.1))
    async with Client(embedded) as client:
        run = await finished(client, define(each(concurrency=50), post(url, timeoutSeconds=4)), [0] * 50)
    assert (run["status"], len(server.requests())) == ("succeeded", 50)


async def test_a_cancel_sends_none_of_those_that_wait_for_a_connection(embedded, define, server, monkeypatch):
    monkeypatch.setattr(connections, "CONNECTIONS_PER_ORIGIN", 2)
    url = server.route("/charge", Reply(gate=Event()))
    async with Client(embedded) as client:
        run = (await client.runs.start(define(each(concurrency=10), post(url)), [0] * 10))["id"]
        waiting = asyncio.create_task(client.runs.wait(run))
        await asyncio.to_thread(server.wait_for, count=2)
        await client.runs.cancel(run)
        assert (await waiting)["status"] == "cancelled"
        history = await client.runs.history(run, node="push", types=["AttemptStarted"])
    assert (len(history["items"]), len(server.requests())) == (2, 2)


async def test_a_connection_that_is_closed_while_the_start_is_recorded_is_replaced(
    embedded, define, monkeypatch
):
    servers = [HttpServer()]
    url = servers[0].route("/charge", Reply(201))

    async def restart(types):
        if len(servers) == 1 and servers[0].requests() and types[-1:] == ["AttemptStarted"]:
            servers[0].stop()
            servers.append(HttpServer(port=servers[0].port))
            servers[1].route("/charge", Reply(201))

    before_each_commit(monkeypatch, restart)
    try:
        async with Client(embedded) as client:
            run = await finished(client, define(post(url, id="first"), echo(1), post(url)))
        assert (run["status"], [len(server.requests()) for server in servers]) == ("succeeded", [1, 1])
    finally:
        servers[-1].stop()


async def test_a_node_that_never_gets_ready_fails_with_no_effect(embedded, define):
    async with Client(replace(embedded, nodes=(__name__,))) as client:
        run = await finished(client, define(node("s", "connecting:stuck", timeoutSeconds=1)))
    assert [run["reason"][field] for field in ("kind", "code", "effect")] == ["timeout", "NOT_SENT", "none"]
