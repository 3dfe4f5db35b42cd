"""Steps are also prepared outside an engine, where no connection is at hand: by a trial, and for a resume."""

import json

import pytest

from mulligan.client.remote import Text
from tests.support.http_server import Reply
from tests.support.operating import each, finished, node, post, refused

embedded_only = pytest.mark.parametrize("settings", ["embedded"], indirect=True)


async def connect(client, url, **keys):
    await client.workflows.deploy([Text(json.dumps({"connections": {"shop": {"url": url, **keys}}}))])


def question(**rest):
    asking = {"nodeSlug": "http-request", "connection": "shop", "config": {"url": "/found"}}
    return asking | {"found": "${{ result.body.has }}", "afterSeconds": 0.1, **rest}


async def test_a_trial_sends_nothing_and_takes_no_notice_of_what_became_of_the_connection(
    client, define, server
):
    server.route("/api/orders", Reply(503), Reply(503), Reply(201))
    server.route("/api/found", Reply(200, {"has": False}), Reply(200, {"has": True}))
    server.route("/api/stock", Reply(503), Reply(200))
    server.route("/api/health", Reply(200))
    await connect(client, f"{server.url}/api", probe="/health")
    stock = node("stock", "http-request", {"url": "/stock"}, connection="shop", retry={"maxAttempts": 1})
    workflow = define(stock, post("/orders", connection="shop", reconcile=question()))
    run = await finished(client, workflow)
    [held] = (await client.runs.history(run["id"], types=["StepHeld"]))["items"][:1]
    assert (run["status"], len(server.requests("/api/found"))) == ("succeeded", 2)

    await connect(client, f"{server.url}/v2", probe="/health")
    await client.connections.hold("shop")
    sent = len(server.requests())
    assert (await client.replay.trial(run["id"], workflow))["same"]
    [step] = (await client.replay.at(run["id"], held["seq"]))["steps"]
    assert (step["status"], step["held"]["connection"]) == ("held", "shop")
    assert len(server.requests()) == sent


@embedded_only
async def test_moving_an_address_and_its_secret_to_a_connection_is_no_change(
    client, define, server, monkeypatch
):
    monkeypatch.setenv("MULLIGAN_SECRET_SHOP", "a-made-up-token")
    auth = {"bearer": "${{ secrets.SHOP }}"}
    before = node("get", "http-request", {"url": server.route("/api/stock"), "auth": auth})
    run = await finished(client, define(before))
    assert run["status"] == "succeeded"
    moved = define(node("get", "http-request", {"url": "/stock"}, connection="shop"))
    await connect(client, f"{server.url}/api", auth=auth)
    assert (await client.replay.trial(run["id"], moved))["same"]
    await connect(client, f"{server.url}/api", auth={"bearer": "${{ secrets.OTHER }}"})
    assert (await client.replay.trial(run["id"], moved))["differences"][0]["changed"] == ["credentials"]


@embedded_only
async def test_an_edit_that_keeps_the_key_of_a_step_on_a_connection_takes_no_force(client, define, server):
    server.route("/orders", Reply(500), Reply(201))
    await connect(client, server.url)
    keyed = {"idempotencyKey": "${{ input.id }}", "retry": {"maxAttempts": 1}, "onError": "break"}
    await finished(client, define(post("/orders", connection="shop", **keyed)), {"id": "a", "note": 1})
    records = [record["id"] for record in (await client.incomplete.list())["items"]]
    for dry_run in (True, False):
        with refused("needs-force", "another idempotency key"):
            await client.incomplete.resume(records, edit={"input": {"id": "b"}}, dry_run=dry_run)
        report = await client.incomplete.resume(records, edit={"input": {"id": "a"}}, dry_run=dry_run)
        assert report["accepted"] == 1
    assert [request.headers["Idempotency-Key"] for request in server.requests()] == ["a", "a"]


@embedded_only
async def test_a_new_item_takes_force_if_the_question_would_be_about_the_old_one(client, define, server):
    server.route("/quotes", Reply(201, {"id": 1}))
    server.route("/orders", Reply(422))
    await connect(client, server.url)
    quote = node(
        "quote", "http-request", {"method": "POST", "url": f"{server.url}/quotes?of=${{{{ item }}}}"}
    )
    asks = question(config={"url": "/found?quote=${{ nodes.quote.body.id }}"})
    send = post("/orders", "${{ item }}", connection="shop", reconcile=asks, onError="break")
    await finished(client, define(each(), quote, send), ["old"])
    records = [record["id"] for record in (await client.incomplete.list())["items"]]
    for dry_run in (True, False):
        with refused("needs-force", "'quote' was done with the old item"):
            await client.incomplete.resume(records, edit={"item": "new"}, dry_run=dry_run)
