"""An order about `ID@SEQ` is refused if its subject has changed since."""

import pytest

from mulligan.client import Client
from mulligan.client.filters import IncompleteFilter
from tests.support.http_server import Reply
from tests.support.operating import each, finished, node, post, refused


def seen(thing):
    return f"{thing.get('id') or thing['name']}@{thing['seq']}"


async def test_orders_about_a_run_that_has_been_resumed_since(client, define, server):
    run = await finished(client, define(post(server.route("/orders", Reply(422)))))
    await client.runs.resume(seen(run))
    again = await client.runs.wait(run["id"])
    for order in (client.runs.resume, client.runs.retry, client.runs.cancel):
        with refused("stale", "has been resumed in the meantime"):
            await order(seen(run))
    assert len(server.requests("/orders")) == 2
    await client.runs.retry(seen(again), force=True)
    with refused("stale", "has been retried"):
        await client.runs.retry(seen(again), force=True)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("resume", "retry"), ("retry", "resume"), ("retry", "retry"), ("cancel", "resume")]
)
async def test_an_order_that_names_no_seq_is_pinned_to_the_state_in_which_it_was_received(
    service, settings, define, server, monkeypatch, ours, theirs
):
    run = await finished(service.client, define(post(server.route("/orders", Reply(422)))))
    async with Client(settings, "ada") as client:
        log = (await client._session.store()).log
        send = log.send

        async def overtaken(messages):
            await service.client.runs.wait((await getattr(service.client.runs, theirs)(run["id"]))["id"])
            await send(messages)

        monkeypatch.setattr(log, "send", overtaken)
        with refused("stale", "in the meantime"):
            await getattr(client.runs, ours)(run["id"])
    assert len(server.requests("/orders")) == 2


async def test_orders_about_records_leave_alone_only_the_one_that_has_changed(client, define, server):
    push = post(server.route("/orders", Reply(422)), "${{ item }}", onError="break")
    await finished(client, define(each(), push), [1, 2])
    first, second = (await client.incomplete.list())["items"]
    await client.incomplete.resume([seen(first)], edit={"item": 10})
    with refused("stale"):
        await client.incomplete.resume([seen(first)], edit={"item": 1})
    report = await client.incomplete.discard(IncompleteFilter(ids=(seen(first), seen(second))))
    assert [(each["status"], bool(each["skipped"])) for each in report["records"]] == [
        ("unresolved", True),
        ("discarded", False),
    ]


async def test_orders_about_a_workflow_that_has_been_deployed_since(client, define):
    [first] = await client.workflows.deploy([define(node("a", "set", {"value": 1}))])
    await finished(client, "orders")
    await client.runs.start(seen(first))  # its runs are no change to it
    [second] = await client.workflows.deploy([define(node("a", "set", {"value": 2}))])
    for order in (client.workflows.deactivate, client.runs.start):
        with refused("stale", "has been deployed"):
            await order(seen(first))
    assert not (await client.workflows.deactivate(seen(second)))["active"]


@pytest.mark.parametrize("settings", ["embedded"], indirect=True)
@pytest.mark.parametrize("suffix", ["@", "@x", "@-1", "@1@2", "@" + "9" * 30])
async def test_what_follows_the_at_sign_is_a_number(client, define, suffix):
    run = await finished(client, define(node("a", "throw", {"message": "no"})))
    with refused("bad-input", "what follows the @"):
        await client.runs.resume(run["id"] + suffix)
