"""Answers that take long or come in parts, from a server in this process."""

import asyncio
from functools import partial

import pytest

from mulligan.client import Client, Settings
from mulligan.client.remote import Text
from mulligan.consumers.export.folder import export
from mulligan.core.errors import MulliganError, RefusedError, Remedy
from mulligan.operations.nouns import OPERATIONS
from mulligan.web.turns import MAX_HEAVY_OPERATIONS
from tests.operations.test_declarations import DEFINITION, both_clients, server  # noqa: F401
from tests.support.waiting import eventually


@pytest.fixture
async def remote(server, monkeypatch):  # noqa: F811
    monkeypatch.setattr("mulligan.web.api.progress.SILENCE_SECONDS", 0)
    async with both_clients(server, "operator") as (_, client):
        yield client


@pytest.mark.parametrize(
    ("error", "words"),
    [(RefusedError("No.", "closed", Remedy("force")), "^No.$"), (KeyError("hush"), "has made a mistake")],
)
async def test_an_error_that_comes_after_progress_is_raised_as_any_other(remote, monkeypatch, error, words):
    heard = asyncio.Queue()

    async def rebuild(noun, progress):
        progress(1, 2)
        assert await heard.get() == (1, 2)
        raise error

    assert OPERATIONS["rebuild_projections"].parameters
    monkeypatch.setattr(OPERATIONS["rebuild_projections"], "handler", rebuild)
    with pytest.raises(MulliganError, match=words) as caught:
        await remote.audit.rebuild(progress=lambda *counts: heard.put_nowait(counts))
    assert getattr(caught.value, "remedy", None) == getattr(error, "remedy", None)


@pytest.mark.parametrize(("name", "ending"), [("rebuild_projections", "done"), ("take_checkpoint", "ended")])
async def test_when_its_caller_leaves_an_order_goes_on_and_a_look_ends(remote, monkeypatch, name, ending):
    operation, begun, endings = OPERATIONS[name], asyncio.Event(), []

    async def slow(noun, progress):
        progress(1, 2)
        try:
            await asyncio.sleep(1 if ending == "done" else 3600)
        except asyncio.CancelledError:
            endings.append("ended")
            raise
        endings.append("done")

    method = getattr(remote.audit, operation.handler.__name__)
    assert operation.parameters
    monkeypatch.setattr(operation, "handler", slow)
    asking = asyncio.create_task(method(progress=lambda *_: begun.set()))
    await begun.wait()
    asking.cancel()

    async def ended():
        return endings

    assert await eventually(ended) == [ending]


async def test_more_audits_than_a_server_does_at_once_take_turns(remote):
    await remote.workflows.deploy([DEFINITION])
    found = await asyncio.gather(*(remote.audit.verify() for _ in range(MAX_HEAVY_OPERATIONS + 2)))
    assert all(each["ok"] for each in found)


async def test_an_export_in_many_parts_has_each_event_once_and_keeps_to_its_log(remote, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    await remote.runs.wait((await remote.runs.start(DEFINITION))["id"])
    logged = [event async for event in remote.analytics.tail(from_start=True, follow=False)]

    async def while_the_log_grows(*position):
        part = await partial(remote.analytics.export_part, limit=2)(*position)
        await remote.runs.start(Text(DEFINITION.text))
        return part

    added = await export(while_the_log_grows, out, "jsonl")

    assert (added.events, len(added.files) > 1) == (len(logged), True)
    async with Client(Settings(home=tmp_path_factory.mktemp("other"))) as other:
        await other.workflows.deploy([DEFINITION])
        await other.analytics.export(out / "other", "jsonl")
    with pytest.raises(RefusedError, match="export of another log"):
        await remote.analytics.export(out / "other", "jsonl")
