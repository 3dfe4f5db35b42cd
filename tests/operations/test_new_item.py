"""A corrected item reaches the step through the steps before it, or the order is refused."""

from dataclasses import replace

import pytest

from mulligan.client import Client
from mulligan.core.errors import RefusedError
from tests.support.http_server import Reply
from tests.support.operating import each, finished, node, post, refused
from tests.support.story import definition
from tests.support.waiting import eventually

BAD, GOOD = {"sku": "a", "price": "1O"}, {"sku": "a", "price": "10"}
SHAPE = node("shape", "set", {"value": {"article": "${{ item.sku }}", "cost": "${{ item.price }}"}})

embedded_only = pytest.mark.parametrize("settings", ["embedded"], indirect=True)


def send(server, body="${{ input }}", **more):
    return post(server.route("/orders", Reply(422), Reply(201)), body, **{"onError": "break", **more})


def sent(server):
    return [request.json() for request in server.requests("/orders")]


async def parked(client, workflow):
    await finished(client, workflow, [BAD])
    [record] = (await client.incomplete.list())["items"]
    return record


async def test_the_steps_that_shape_the_item_are_done_over_and_the_record_stays_the_same(
    client, define, server
):
    body = {"got": "${{ input }}", "by_name": "${{ nodes.shape.cost }}"}
    record = await parked(client, define(each(), SHAPE, send(server, body)))
    report = await client.incomplete.resume([record["id"]], edit={"item": GOOD})
    assert report["records"][0]["status"] == "resolved"
    assert sent(server)[1:] == [{"got": {"article": "a", "cost": "10"}, "by_name": "10"}]
    steps = (await client.runs.steps(record["run"]))["items"]
    assert [step["output"] for step in steps if step["node"] == "shape"] == [{"article": "a", "cost": "10"}]


@embedded_only
async def test_so_they_are_when_a_failed_run_is_resumed(client, define, server):
    pause = node("pause", "wait", {"seconds": 0})
    run = await finished(client, define(each(), SHAPE, pause, send(server, onError="fail")), [BAD])
    await client.runs.resume(run["id"], edit={"item": GOOD})
    assert (await client.runs.wait(run["id"]))["status"] == "succeeded"
    assert sent(server)[1:] == [{"article": "a", "cost": "10"}]


@embedded_only
async def test_an_input_that_is_corrected_too_is_sent_as_given(client, define, server):
    record = await parked(
        client, define(each(), SHAPE, send(server, ["${{ input }}", "${{ nodes.shape.cost }}"]))
    )
    await client.incomplete.resume([record["id"]], edit={"item": GOOD, "input": "mine"})
    assert sent(server)[1:] == [["mine", "10"]]


@embedded_only
async def test_an_item_that_an_earlier_step_fails_on_is_refused(client, define, server):
    record = await parked(client, define(each(), SHAPE, send(server)))
    for dry_run in (True, False):
        with refused("needs-force", "with it 'shape' fails.*price"):
            await client.incomplete.resume([record["id"]], edit={"item": {"sku": "a"}}, dry_run=dry_run)
    assert (await client.runs.show(record["run"]))["passes"] == 1


@embedded_only
async def test_an_item_that_would_have_gone_another_way_is_refused(client, define, server):
    cheap = node("cheap", "check", {"condition": "${{ item.sku == 'a' }}"})
    edges = [
        {"from": "each", "port": "item", "to": "cheap"},
        {"from": "cheap", "port": "match", "to": "push"},
    ]
    record = await parked(client, define(each(), cheap, send(server), edges=edges))
    with refused("needs-force", "'cheap' would leave by 'noMatch'"):
        await client.incomplete.resume([record["id"]], edit={"item": {"sku": "b"}})
    await client.incomplete.resume([record["id"]], edit={"item": GOOD})
    assert sent(server) == [BAD, GOOD]


@embedded_only
async def test_a_step_with_a_side_effect_stands_in_the_way_only_if_it_read_what_changed(
    client, define, server
):
    create = post(server.route("/create", Reply(201, {"id": 7})), {"sku": "${{ item.sku }}"}, id="create")
    record = await parked(
        client, define(each(), create, send(server, ["${{ input.body.id }}", "${{ item }}"]))
    )
    with refused("needs-force", "'create' was done with the old item.*correct that too"):
        await client.incomplete.resume([record["id"]], edit={"item": {"sku": "b", "price": "10"}})
    await client.incomplete.resume([record["id"]], edit={"item": GOOD})
    assert sent(server) == [[7, BAD], [7, GOOD]]
    assert len(server.requests("/create")) == 1


@pytest.mark.parametrize(
    ("source", "given"), [("each", GOOD), ("shape", {"article": "a", "cost": "10"})], ids=["item", "shaped"]
)
async def test_the_other_record_of_a_bundle_shows_and_sends_the_corrected_item(
    client, define, server, source, given
):
    other = post(server.route("/other", Reply(422), Reply(201)), "${{ input }}", id="other", onError="break")
    exits = {"each": {"from": "each", "port": "item"}, "shape": {"from": "shape"}}
    edges = [{**exits["each"], "to": "shape"}, *({**exits[source], "to": to} for to in ("push", "other"))]
    await finished(client, define(each(), SHAPE, send(server), other, edges=edges), [BAD])
    records = {record["node"]: record["id"] for record in (await client.incomplete.list())["items"]}
    await client.incomplete.resume([records["push"]], edit={"item": GOOD})
    shown = await client.incomplete.show(records["other"])
    assert (shown["item"], shown["input"]) == (GOOD, given)
    await client.incomplete.resume([records["other"]])
    assert server.requests("/other")[-1].json() == given


CURSOR = node("cursor", "set-state", {"values": {"price": "${{ item.price }}"}})


@embedded_only
async def test_the_state_is_set_from_the_corrected_item_and_its_key_stays_claimed(client, define, server):
    once = node("once", "skip-seen", {"key": "${{ item.sku }}"})
    workflow = define(each(), CURSOR, once, send(server))
    workflow.write_text(workflow.read_text().replace('"from": "once"', '"from": "once", "port": "new"'))
    await client.workflows.deploy([workflow])
    record = await parked(client, "orders")

    with pytest.raises(RefusedError, match="'once' has not claimed its key"):
        await client.incomplete.resume([record["id"]], edit={"item": GOOD | {"sku": "b"}})
    await client.incomplete.resume([record["id"]], edit={"item": GOOD})
    await finished(client, "orders", [])
    assert (sent(server), (await client.state.show("orders"))["values"]) == ([BAD, GOOD], {"price": "10"})


@embedded_only
async def test_an_approval_does_not_pass_to_a_corrected_item_without_force(client, define, server):
    ask = node("ask", "wait-for-signal", {"name": "go", "maxWaitSeconds": 60})
    run = await client.runs.start(define(each(), ask, send(server, "${{ item }}")), [BAD])
    await client.signals.send(run["id"], "go", bundle=0)
    await client.runs.wait(run["id"])

    with pytest.raises(RefusedError, match="any answer to it was for the old item"):
        await client.runs.resume(run["id"], edit={"item": GOOD})
    assert sent(server) == [BAD]


ASK = node("ask", "wait-for-signal", {"name": "go", "maxWaitSeconds": 600})


def drawn(folder, edges, *nodes):
    (path := folder / "drawn.json").write_text(definition({each["id"]: each for each in nodes}, edges))
    return path


async def record_of(client, workflow):
    await client.runs.start(workflow, [BAD, GOOD])

    async def first():
        return [each for each in (await client.incomplete.list())["items"] if each["bundle"] == [0]]

    return (await eventually(first))[0]


async def is_refused(client, record, words):
    with pytest.raises(RefusedError, match=f"{words}.* was for the old item"):
        await client.incomplete.resume([record["id"]], edit={"item": GOOD}, detach=True)
    await client.incomplete.resume([record["id"]], edit={"item": GOOD}, force=True, detach=True)


def check(server):
    """It parks the first bundle alone."""
    return post(
        server.route("/orders", Reply()) + "${{ '' if item.price == '10' else 'x' }}", onError="break"
    )


@embedded_only
async def test_nor_does_the_answer_to_a_wait_that_is_open_beside_the_step(client, tmp_path, server):
    workflow = drawn(tmp_path, "each.item > ask, each.item > push", each(), ASK, check(server))
    await is_refused(client, await record_of(client, workflow), "the wait of 'ask' has begun")


@embedded_only
async def test_nor_does_an_answer_that_was_given_in_an_inner_loop(client, tmp_path, server):
    inner = node("inner", "for-each", {"items": [1]})
    edges = "each.item > inner.item > ask, inner.done > push"
    run = await client.runs.start(drawn(tmp_path, edges, each(), inner, ASK, check(server)), [BAD])
    await client.signals.send(run["id"], "go", bundle="0.0")
    await client.runs.wait(run["id"])
    [record] = (await client.incomplete.list())["items"]
    await is_refused(client, record, "the wait of 'ask' has begun")


@embedded_only
async def test_nor_does_a_signal_that_came_early(client, define, server):
    record = await record_of(client, define(each(), check(server), ASK))
    await client.signals.send(record["run"], "go", bundle=0)
    await is_refused(client, record, "a signal is kept")


@embedded_only
async def test_nor_does_a_link_that_has_been_given_out(settings, define, server):
    mail = post(server.route("/mail"), "${{ signal_url('go') }}", id="mail")
    async with Client(replace(settings, public_url="https://mulligan.example")) as client:
        record = await record_of(client, define(each(), mail, check(server), ASK))
        await is_refused(client, record, "'mail' has made a link")


def calling(name):
    return node("call", "run-workflow", {"name": name, "input": "${{ input }}"})


async def approve(client):
    async def waits():
        return (await client.signals.list())["items"]

    [wait] = await eventually(waits)
    await client.signals.send(wait["run"], "go")


async def test_nor_does_an_answer_that_a_run_below_was_given(client, define, server):
    await client.workflows.deploy([define(ASK, name="asking"), define(calling("asking"), name="between")])
    run = await client.runs.start(define(each(), calling("between"), check(server)), [BAD])
    await approve(client)
    await client.runs.wait(run["id"])
    [record] = (await client.incomplete.list())["items"]
    await is_refused(client, record, "'call' has called a workflow that waits")


@embedded_only
async def test_a_call_whose_own_item_is_corrected_asks_anew(client, define, server):
    cost = node("cost", "set", {"value": "${{ trigger.payload.price | float }}"})
    await client.workflows.deploy([define(ASK, cost, name="asking")])
    run = await client.runs.start(define(each(), calling("asking") | {"onError": "break"}), [BAD])
    await approve(client)
    await client.runs.wait(run["id"])
    [record] = (await client.incomplete.list())["items"]
    await client.incomplete.resume([record["id"]], edit={"item": GOOD}, detach=True)
    await approve(client)
    assert (await client.runs.wait(run["id"]))["status"] == "succeeded"


@embedded_only
async def test_an_item_is_corrected_freely_before_anyone_is_asked_about_it(client, define, server):
    record = await record_of(client, define(each(), check(server), ASK))
    await client.signals.send(record["run"], "go", bundle=1)
    await client.incomplete.resume([record["id"]], edit={"item": GOOD}, detach=True)
    await client.signals.send(record["run"], "go", bundle=0)
    assert (await client.runs.wait(record["run"]))["status"] == "succeeded"
