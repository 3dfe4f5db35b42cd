"""Orders that were all made up before any was sent, so that only the core can choose between them."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from mulligan.client import Client
from mulligan.core.errors import RefusedError
from tests.support.http_server import Reply
from tests.support.operating import finished, node, post


async def at_once(settings, monkeypatch, orders):
    """Gives each `(verb, run)` from a client of its own. Returns the runs that were set going."""
    all_made_up = asyncio.Barrier(len(orders))

    async def give(client, verb, run):
        log = (await client._session.store()).log
        send = log.send

        async def held_back(messages):
            await all_made_up.wait()
            monkeypatch.setattr(log, "send", send)
            await send(messages)

        monkeypatch.setattr(log, "send", held_back)
        try:
            return await client.runs.wait((await getattr(client.runs, verb)(run))["id"])
        except RefusedError:
            return None

    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(Client(settings)) for _ in orders]
        runs = await asyncio.gather(*(give(one, *order) for one, order in zip(clients, orders, strict=True)))
    return [run for run in runs if run]


@pytest.mark.parametrize(
    "orders",
    ["retry first, retry first", "retry first, resume first", "resume first, resume retry, retry retry"],
)
async def test_a_run_and_its_retries_charge_once_between_them(
    service, settings, define, server, monkeypatch, orders
):
    client = service.client
    stock = node("stock", "http-request", {"method": "PUT", "url": server.route("/stock", Reply(400))})
    await client.workflows.deploy([define(stock, post(server.route("/charge", Reply(201))))])
    runs = {"first": await finished(client, "orders")}
    runs["retry"] = await client.runs.wait((await client.runs.retry(runs["first"]["id"]))["id"])
    server.route("/stock", Reply())

    given = [(verb, runs[name]["id"]) for verb, name in map(str.split, orders.split(","))]
    gone_on = await at_once(settings, monkeypatch, given)

    assert len(server.requests("/charge")) == 1
    assert [run["status"] for run in gone_on] == ["succeeded"]
