import json

import pytest

from mulligan.client import Client
from mulligan.compiler.problems import DefinitionError
from mulligan.operations.definitions import Text
from tests.support.http_server import Reply
from tests.support.operating import echo, finished, node, refused

FETCH = node("fetch", "http-request", {"url": "/orders"}, connection="shop")


def connections(**urls):
    return Text(json.dumps({"connections": {name: {"url": url} for name, url in urls.items()}}), "c.json")


async def revisions(client, name):
    return [each["revision"] for each in (await client.connections.show(name))["revisions"]]


async def test_one_workflow_calls_wherever_its_connection_points_once_a_deployment_is_answered(
    client, define, shop
):
    for stage in ("staging", "live"):
        shop.route(f"/{stage}/orders", Reply(body=stage))

    workflow, connection = await client.workflows.deploy(
        [define(FETCH), connections(shop=f"{shop.url}/staging")]
    )
    first = await finished(client, "orders")
    await client.workflows.deploy([connections(shop=f"{shop.url}/live")])
    second = await finished(client, "orders")

    assert (workflow["name"], connection["name"], connection["farSide"]) == ("orders", "shop", shop.url)
    assert [run["outputs"]["fetch"]["body"] for run in (first, second)] == ["staging", "live"]
    assert first["revision"] == second["revision"]


async def test_each_connection_has_its_own_revisions_and_one_that_is_left_out_stays(client):
    shop, bank = await client.workflows.deploy(
        [connections(shop="https://a.example", bank="https://b.example")]
    )
    await client.workflows.deploy([connections(shop="https://a.example")])
    [moved] = await client.workflows.deploy([connections(shop="https://c.example")], reason="moved")

    assert await revisions(client, "shop") == [moved["revision"], shop["revision"]]
    assert await revisions(client, "bank") == [bank["revision"]]
    latest = (await client.connections.show("shop"))["revisions"][0]
    assert (latest["actor"], latest["reason"]) == ("ada", "moved")


async def test_nothing_is_deployed_unless_all_the_files_agree_and_compile(client, define):
    good = connections(shop="https://a.example")

    with pytest.raises(DefinitionError, match="no node type"):
        await client.workflows.deploy([good, define(node("x", "sett"))])
    with pytest.raises(DefinitionError, match="must have a scheme"):
        await client.workflows.deploy([define(echo()), connections(shop="a.example")])
    with pytest.raises(DefinitionError, match="did you mean 'shop'"):
        await client.workflows.deploy([good, define(FETCH | {"connection": "shpo"})])
    with refused("refused", "Two of the files define the connection shop"):
        await client.workflows.deploy([good, connections(shop="https://b.example")])

    assert await client.connections.list() == await client.workflows.list() == []
    assert len(await client.workflows.deploy([good, good])) == 1


async def test_an_unknown_connection_is_named_and_refused_before_anything_is_recorded(client, define):
    await client.workflows.deploy([connections(shops="https://a.example")])
    failed = await finished(client, define(node("fetch", "throw")))
    file = define(FETCH)

    found = await client.validate(file)
    for order in (
        client.workflows.deploy([file]),
        client.runs.start(file),
        client.runs.resume(failed["id"], definition=file),
    ):
        with pytest.raises(DefinitionError, match="no connection 'shop' is deployed"):
            await order

    assert not found["valid"]
    assert [each["suggestion"] for each in found["problems"]] == ["did you mean 'shops'?"]
    beside = await client.validate(file, connections=["shop"])
    assert beside["valid"]
    with refused("not-found"):
        await client.workflows.revision(beside["revision"])


async def test_with_no_store_a_connection_is_taken_on_trust_by_validate_alone(embedded, define):
    async with Client(embedded) as client:
        assert (await client.validate(define(FETCH)))["valid"]
        with pytest.raises(DefinitionError, match="deploy the file that defines it"):
            await client.workflows.deploy([define(FETCH)])

    assert not embedded.home.exists()
