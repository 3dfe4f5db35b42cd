import pytest

from mulligan.core.errors import RefusedError
from tests.support.http_server import Reply


async def test_a_child_that_was_resumed_directly_is_not_done_over_without_force(client, define, server):
    post = {"method": "POST", "url": server.route("/charge", Reply(422), Reply(201))}
    await client.workflows.deploy(
        [define({"id": "charge", "nodeSlug": "http-request", "config": post}, name="child")]
    )
    started = await client.runs.start(
        define({"id": "call", "nodeSlug": "run-workflow", "config": {"name": "child"}})
    )
    parent = await client.runs.wait(started["id"])
    child = parent["reason"]["details"]["child"]["run"]
    await client.runs.resume(child)
    assert (await client.runs.wait(child))["status"] == "succeeded"

    with pytest.raises(RefusedError, match="'charge' runs once"):
        await client.runs.retry(parent["id"])
    with pytest.raises(RefusedError, match="'charge' runs once"):
        await client.runs.resume(parent["id"], edit={"input": "another"})
    await client.runs.resume(parent["id"])
    assert (await client.runs.wait(parent["id"]))["status"] == "succeeded"
    assert len(server.requests("/charge")) == 2
