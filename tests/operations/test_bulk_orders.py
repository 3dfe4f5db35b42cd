"""Once any of a bulk order is in the log all of it is, so its sender may die at any moment."""

import asyncio

import pytest

from mulligan.client import Client
from mulligan.client.filters import IncompleteFilter, MissedFilter
from mulligan.web.webhooks import firing
from tests.support.http_server import Reply
from tests.support.operating import echo, finished, post
from tests.support.waiting import eventually

COUNT = 20


async def die_after_one_write(settings, monkeypatch, order):
    async with Client(settings, "ada") as sender:
        log = (await sender._session.store()).log
        send, writes, written = log.send, [], asyncio.Event()

        async def last_words(messages):
            writes.append(messages)
            if len(writes) == 1:
                await send(messages)
                written.set()
            await asyncio.Future()

        monkeypatch.setattr(log, "send", last_words)
        ordering = asyncio.create_task(order(sender))
        await eventually(lambda: written.is_set() or (ordering.done() and ordering.result()))
        ordering.cancel()
        await asyncio.wait([ordering])


async def all_become(listing, only, status):
    async def have_become():
        return [each["status"] for each in (await listing(only))["items"]] == [status] * COUNT

    await eventually(have_become)


@pytest.mark.parametrize(("verb", "status"), [("resume", "resolved"), ("discard", "discarded")])
async def test_an_order_for_the_records_of_many_runs_outlives_its_sender(
    service, settings, define, server, monkeypatch, verb, status
):
    client, url = service.client, server.route("/book", *[Reply(422)] * COUNT, Reply(201))
    await client.workflows.deploy([define(post(url, [1], onError="break"))])
    await asyncio.gather(*(finished(client, "orders") for _ in range(COUNT)))

    await die_after_one_write(
        settings, monkeypatch, lambda sender: getattr(sender.incomplete, verb)(IncompleteFilter())
    )

    await all_become(client.incomplete.list, IncompleteFilter(statuses=()), status)
    assert len(server.requests()) == (2 * COUNT if verb == "resume" else COUNT)


@pytest.mark.parametrize(("verb", "status"), [("start", "started"), ("discard", "discarded")])
async def test_an_order_for_many_missed_runs_outlives_its_sender(
    service, settings, define, monkeypatch, verb, status
):
    client = service.client
    await client.workflows.deploy(
        [define(echo(), triggers=[{"id": "in", "type": "webhook", "public": True}])]
    )
    await client.workflows.deactivate("orders")
    await asyncio.gather(*(firing.call(service, "orders", "in", number) for number in range(COUNT)))
    await all_become(client.missed.list, MissedFilter(), "missed")

    await die_after_one_write(
        settings, monkeypatch, lambda sender: getattr(sender.missed, verb)(MissedFilter())
    )

    await all_become(client.missed.list, MissedFilter(statuses=()), status)
