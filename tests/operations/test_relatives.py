"""Runs that do the same work as another without being named in its history."""

import asyncio
import threading

import pytest

from mulligan.client import Client
from mulligan.client.filters import IncompleteFilter
from mulligan.core.clock import after
from mulligan.core.commands import StartRun
from mulligan.core.errors import RefusedError
from mulligan.core.run import relatives
from mulligan.log.clock import wall_clock
from tests.support.http_server import Reply
from tests.support.operating import each, finished, node, post, refused
from tests.support.service import Service
from tests.support.waiting import eventually

CALL = node("call", "run-workflow", {"name": "child"})


def stock(server, **more):
    config = {"method": "PUT", "url": server.route("/stock", Reply(400), Reply())}
    return node("stock", "http-request", config, **more)


async def deploy_child(client, define, server):
    pay = post(server.route("/pay", Reply(201)))
    await client.workflows.deploy([define(stock(server), pay, name="child")])


@pytest.fixture
async def family(client, define, server):
    """A parent that has failed, and its child, which failed before its once-only step."""
    await deploy_child(client, define, server)
    parent = await finished(client, define(CALL))
    return parent["id"], parent["reason"]["details"]["child"]["run"]


async def test_a_child_does_not_repeat_the_child_of_its_parents_retry(client, server, family):
    await client.runs.wait((await client.runs.retry(family[0]))["id"])
    for run in family:
        for order in (client.runs.resume, client.runs.retry):
            with refused("needs-force", "runs once"):
                await order(run)
    assert len(server.requests("/pay")) == 1


async def test_a_parent_does_not_repeat_the_retry_of_its_child(client, server, family):
    parent, child = family
    await client.runs.wait((await client.runs.retry(child))["id"])
    with refused("needs-force", "has been retried"):
        await client.runs.retry(parent)
    await client.runs.resume(parent)
    assert "does not go on, as step 'push' runs once" in (await client.runs.wait(parent))["reason"]["message"]
    with refused("needs-force"):
        await client.runs.resume(parent)
    assert len(server.requests("/pay")) == 1


@pytest.mark.parametrize("verb", ["resume", "retry"])
async def test_a_parent_that_is_retried_just_as_its_child_is_taken_up_calls_no_second(
    client, server, family, monkeypatch, verb
):
    parent, child = family
    await client.runs.wait((await getattr(client.runs, verb)(child))["id"])
    # As if the engine had looked a moment too early.
    monkeypatch.setattr(relatives, "_repeat_of_child", lambda *arguments: None)
    retry = await client.runs.wait((await client.runs.retry(parent))["id"])
    assert (retry["reason"]["code"], len(server.requests("/pay"))) == ("DONE_ELSEWHERE", 1)
    forced = await client.runs.wait((await client.runs.retry(parent, force=True))["id"])
    assert (forced["status"], len(server.requests("/pay"))) == ("succeeded", 2)


async def test_of_a_parents_retry_and_its_childs_resume_at_once_one_pays(client, server, family):
    server.route("/stock", Reply(delay_seconds=0.2))
    orders = client.runs.retry(family[0]), client.runs.resume(family[1])
    for run in await asyncio.gather(*orders, return_exceptions=True):
        if not isinstance(run, RefusedError):
            await client.runs.wait(run["id"])
    assert len(server.requests("/pay")) == 1


async def test_a_child_that_is_resumed_while_its_parent_heads_for_a_new_one_keeps_the_work(
    client, define, server
):
    await deploy_child(client, define, server)
    gate = threading.Event()
    first = node("first", "http-request", {"url": server.route("/first", Reply(), Reply(gate=gate))})
    parent = await finished(client, define(first, CALL))
    await client.runs.resume(parent["id"], from_node="first")
    await client.runs.wait((await client.runs.resume(parent["reason"]["details"]["child"]["run"]))["id"])
    gate.set()
    ended = await client.runs.wait(parent["id"])
    assert (ended["reason"]["code"], len(server.requests("/pay"))) == ("DONE_ELSEWHERE", 1)


async def stopped_before_the_call(client, define, server, on_error):
    """A failed child, and a retry of its parent that has not come as far as calling one."""
    await deploy_child(client, define, server)
    config = {"url": server.route("/first", Reply(), Reply(503), Reply())}
    first = node("first", "http-request", config, onError=on_error, retry={"maxAttempts": 1})
    parent = await finished(client, define(first, CALL))
    retry = await client.runs.wait((await client.runs.retry(parent["id"]))["id"])
    return parent["reason"]["details"]["child"]["run"], retry["id"]


@pytest.mark.parametrize("on_error", ["fail", "break"])
async def test_a_retry_does_not_go_on_to_repeat_the_child_of_its_original(client, define, server, on_error):
    child, retry = await stopped_before_the_call(client, define, server, on_error)
    await client.runs.resume(child)
    await client.runs.wait(child)
    with refused("needs-force", f"child run {child} has been resumed"):
        await client.runs.resume(retry)
    await client.runs.resume(retry, force=True)
    await client.runs.wait(retry)
    assert len(server.requests("/pay")) == 2


async def test_a_child_waits_for_a_retry_of_its_parent_that_goes_on_by_a_timer(client, define, server):
    later = {"directive": "break", "autoComplete": {"intervalSeconds": 3600}}
    child, retry = await stopped_before_the_call(client, define, server, later)
    with refused("needs-force", f"may yet run in run {retry}"):
        await client.runs.resume(child)


async def test_a_discard_does_not_release_a_call_that_the_child_of_a_relative_has_done(
    client, define, server
):
    await deploy_child(client, define, server)
    config = {"url": server.route("/first", Reply(), Reply(422))}
    first = node("first", "http-request", config, onError="break")
    edges = [{"from": "each", "port": "item", "to": "first"}, {"from": "each", "port": "done", "to": "call"}]
    parent = await finished(client, define(each(waitForParked=True), first, CALL, edges=edges), [1])
    retry = await client.runs.wait((await client.runs.retry(parent["id"]))["id"])
    await client.runs.wait((await client.runs.resume(parent["reason"]["details"]["child"]["run"]))["id"])
    await client.incomplete.discard(IncompleteFilter())
    assert (await client.runs.show(retry["id"]))["status"] == "cancelled"
    with refused("needs-force"):
        await client.runs.resume(retry["id"])
    assert len(server.requests("/pay")) == 1


async def test_a_record_is_not_completed_by_its_timer_after_a_retry_of_format_version_1(
    settings, define, server
):
    later = {"directive": "break", "autoComplete": {"intervalSeconds": 3600}}
    config = {"method": "PUT", "url": server.route("/stock", Reply(503), Reply())}
    first = node("stock", "http-request", config, onError=later, retry={"maxAttempts": 1})
    async with Service(settings, drain_seconds=1), Client(settings, "ada") as client:
        run = await finished(client, define(first, post(server.route("/pay", Reply(201)))))
        same = {"workflow": run["workflow"], "revision": run["revision"], "retry_of": run["id"]}
        await client.runs._session.orders.give(StartRun(id="retry", run="retry", **same))
        await client.runs.wait("retry")

    async def has_warned():
        return (await client.runs.show(run["id"]))["status"] == "warning"

    service = Service(settings, drain_seconds=1, clock=lambda: after(wall_clock(), 7200))
    async with service, Client(settings, "ada") as client:
        await eventually(has_warned)
        assert [one["status"] for one in (await client.incomplete.list())["items"]] == ["unresolved"]
    assert len(server.requests("/pay")) == 1
