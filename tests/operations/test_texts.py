"""A deployment keeps its own text."""

import asyncio
from dataclasses import replace

from mulligan.client import Client
from mulligan.compiler.document import SIZE_LIMIT_BYTES
from mulligan.core.errors import RefusedError
from mulligan.operations.definitions import Text
from mulligan.operations.workflows import deploying
from tests.support.operating import finished, refused

PLAIN = "name: orders\nnodes:\n  - {id: echo, nodeSlug: set, config: {value: one}}\n"
COMMENTED = f"# Ask Ada before you change this \u2603\n{PLAIN}"
QUOTED = PLAIN.replace("one", "'one'")
OTHER = PLAIN.replace("one", "two")


async def deploy(client, text, **options):
    return (await client.workflows.deploy([Text(text)], **options))[0]


async def source(client):
    return (await client.workflows.show("orders"))["source"]


async def texts(client):
    """Of its deployments, oldest first."""
    entries = [each for each in await client.workflows.revisions("orders") if each["revision"]]
    return [(await client.workflows.text("orders", each["seq"]))["source"] for each in reversed(entries)]


async def same_text(client, text, **options):
    return (await client.workflows.diff([Text(text)], **options))["workflows"][0]["sameText"]


async def test_a_new_text_of_the_same_revision_is_a_deployment_and_the_same_text_is_none(client):
    first = await deploy(client, PLAIN)
    for text in (PLAIN.replace("\n", "\r\n"), COMMENTED, COMMENTED, COMMENTED.replace("\n", "\r\n")):
        assert (await deploy(client, text, reason="a warning"))["revision"] == first["revision"]
    assert await source(client) == COMMENTED
    assert [await same_text(client, text) for text in (COMMENTED, PLAIN)] == [True, False]
    entries = await client.workflows.revisions("orders")
    assert [(each["seq"], each["current"], each["actor"], each["reason"]) for each in entries] == [
        (2, True, "ada", "a warning"),
        (1, False, "ada", None),
    ]
    with refused("stale", "deployed by ada"):
        await deploy(client, QUOTED, seen=[f"orders@{first['seq']}"])
    await deploy(client, PLAIN)
    assert await texts(client) == [PLAIN, COMMENTED, PLAIN]


async def test_a_revision_comes_back_with_the_text_that_it_was_last_deployed_with(client):
    revision = (await finished(client, Text(PLAIN)))["revision"]
    assert (await client.workflows.revision(revision))["source"] == PLAIN
    for text in (COMMENTED, OTHER, QUOTED, OTHER):
        await deploy(client, text)
    assert (await client.workflows.revision(revision))["source"] == QUOTED
    assert await same_text(client, QUOTED, against=revision)
    for _ in range(2):
        await client.workflows.deploy([f"orders@{revision}"])
    await client.workflows.undeploy("orders")
    assert await source(client) == QUOTED
    await client.workflows.deploy([f"orders@{revision}"])
    assert await texts(client) == [COMMENTED, OTHER, QUOTED, OTHER, QUOTED, QUOTED]


async def test_a_text_is_that_of_the_last_deployment_up_to_a_seq(client):
    revision = (await deploy(client, COMMENTED))["revision"]
    await client.workflows.deactivate("orders")
    undeployed = await client.workflows.undeploy("orders")
    await deploy(client, OTHER)
    found = await client.workflows.text("orders", undeployed["seq"])
    assert found == {"name": "orders", "seq": 1, "revision": revision, "source": COMMENTED}
    assert (await client.workflows.text("orders", 10**30))["source"] == OTHER
    for name, seq in (("orders", 0), ("orders", -1), ("ordres", 1)):
        with refused("not-found"):
            await client.workflows.text(name, seq)


async def test_the_largest_text_is_kept_through_a_rebuild(client):
    await deploy(client, PLAIN)
    largest = f"{PLAIN}# ".ljust(SIZE_LIMIT_BYTES, "x")
    await deploy(client, largest)
    await client.audit.rebuild()
    assert await texts(client) == [PLAIN, largest]


async def test_a_restored_store_has_the_texts_and_its_engine_knows_the_last(embedded, tmp_path):
    async with Client(embedded) as client:
        for text in (PLAIN, COMMENTED):
            await deploy(client, text)
        await client.backups.take(tmp_path / "monday")
    async with Client(anew := replace(embedded, home=tmp_path / "anew")) as client:
        await client.backups.restore(tmp_path / "monday")
    async with Client(anew) as client:
        await deploy(client, COMMENTED)
        assert await texts(client) == [PLAIN, COMMENTED]


async def test_of_two_who_create_one_workflow_just_one_does(client, monkeypatch):
    await client._session.open(create=True)
    both, own_text = asyncio.Barrier(2), deploying.own_text

    async def together(*arguments):
        await both.wait()
        return await own_text(*arguments)

    monkeypatch.setattr(deploying, "own_text", together)
    racing = {text: deploy(client, text, seen=["orders@0"]) for text in (COMMENTED, QUOTED)}
    answers = dict(zip(racing, await asyncio.gather(*racing.values(), return_exceptions=True), strict=True))
    assert [each.code for each in answers.values() if isinstance(each, RefusedError)] == ["stale"]
    [winner] = [text for text, answer in answers.items() if isinstance(answer, dict)]
    for text in (winner, OTHER):
        with refused("stale"):
            await deploy(client, text, seen=["orders@0"])
    assert await texts(client) == [winner]


async def test_what_was_seen_outlasts_runs_and_switching_even_at_the_last_moment(client, monkeypatch):
    queued = "settings: {sequential: true}\n"  # so that its runs add to the workflow's stream
    await deploy(client, PLAIN + queued)
    seen = (await client.workflows.show("orders"))["seq"]
    await finished(client, "orders")
    await client.workflows.deactivate("orders")
    await client.workflows.activate("orders")
    own_text = deploying.own_text

    async def overtaken(*arguments):
        await client.workflows.deactivate("orders")
        return await own_text(*arguments)

    monkeypatch.setattr(deploying, "own_text", overtaken)
    assert not (await deploy(client, COMMENTED + queued, seen=[f"orders@{seen}"]))["active"]
    assert await source(client) == COMMENTED + queued
