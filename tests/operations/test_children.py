import pytest

from mulligan.core.errors import RefusedError
from tests.support.http_server import Reply
from tests.support.operating import finished, node, post, refused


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


def charge(server, **keys):
    return post(server.url + "/charge", id="charge", **keys)


def asking(server, path):
    question = {"nodeSlug": "http-request", "config": {"url": server.url + path}}
    return question | {"found": "${{ result.body.has }}", "afterSeconds": 0.05}


async def parent_of_a_child_in_doubt(client, define, server, **keys):
    """The child's question is put right, or added, after it has failed."""
    server.route("/charge", Reply(500))
    server.route("/misspelt", Reply(404))
    server.route("/found", Reply(200, {"has": True}))
    await client.workflows.deploy([define(charge(server, **keys), name="child")])
    parent = await finished(client, define(node("call", "run-workflow", {"name": "child"})))
    await client.workflows.deploy([define(charge(server, reconcile=asking(server, "/found")), name="child")])
    return parent


async def test_a_parent_goes_on_without_force_once_its_child_has_settled_its_doubt(client, define, server):
    parent = await parent_of_a_child_in_doubt(client, define, server)
    child = parent["reason"]["details"]["child"]["run"]
    with refused("needs-force", f"child run {child} of step 'call'"):
        await client.runs.resume(parent["id"])
    await client.runs.resume(child)
    assert (await client.runs.wait(child))["status"] == "succeeded"

    await client.runs.resume(parent["id"])
    assert (await client.runs.wait(parent["id"]))["status"] == "succeeded"
    assert len(server.requests("/charge")) == 1


async def test_a_child_that_its_parent_resumes_asks_its_corrected_question(client, define, server):
    parent = await parent_of_a_child_in_doubt(client, define, server, reconcile=asking(server, "/misspelt"))
    await client.runs.resume(parent["id"])
    assert (await client.runs.wait(parent["id"]))["status"] == "succeeded"
    assert len(server.requests("/charge")) == 1
