"""`run_workflow` holds, probes and asks as an engine does."""

import json
from datetime import UTC, datetime

import pytest

from mulligan.client.testing import TIMEOUT, in_turn, run_workflow
from mulligan.core.errors import RefusedError
from mulligan.nodes import NodeError
from tests.support.far_sides import server
from tests.support.http_server import Reply

__all__ = ["server"]

START = datetime(2020, 1, 1, tzinfo=UTC)
DOWN = NodeError("server", "HTTP_503", "down", status=503)
BUSY = NodeError("rate-limit", "HTTP_429", "slow down", status=429)
URL = "https://shop.example/rows"
QUESTION = {"nodeSlug": "http-request", "config": {"url": URL}, "found": "${{ result.has }}"}


def request(method="PUT", url=URL, **rest):
    return {"nodeSlug": "http-request", "config": {"method": method, "url": url}, **rest}


def feed(rows=20, concurrency=1, **send):
    config = {"items": list(range(rows)), "concurrency": concurrency}
    nodes = [
        {"id": "each", "nodeSlug": "for-each", "config": config},
        {"id": "send", **request(**{"onError": "break", **send})},
    ]
    return json.dumps(
        {"name": "a", "nodes": nodes, "edges": [{"from": "each", "port": "item", "to": "send"}]}
    )


def lone(**send):
    return json.dumps({"name": "a", "nodes": [{"id": "send", **request(**send)}]})


def shop(url="https://shop.example/api", **keys):
    return json.dumps({"connections": {"shop": {"url": url, **keys}}})


def down_for(seconds, answer=DOWN):
    return lambda config, context: answer if (context.now() - START).total_seconds() < seconds else "ok"


def of_type(result, kind):
    return [event for event in result.events if event["type"] == kind]


async def test_a_feed_waits_out_an_outage_and_gets_back_its_parked_rows():
    result = await run_workflow(feed(), stubs={"send": down_for(600)}, started_at=START)
    assert (result.status, result.incomplete) == ("succeeded", 0), result.story
    assert (len(of_type(result, "StepParked")), 600 < result.elapsed_seconds < 670) == (1, True)
    assert len(of_type(result, "AttemptFailed")) < 25


async def test_a_feed_is_given_up_after_an_hour():
    result = await run_workflow(feed(200), stubs={"send": DOWN})
    assert (result.status, result.incomplete) == ("warning", 200)
    assert 3600 < result.elapsed_seconds < 3700
    assert of_type(result, "StepParked")[-1]["error"]["code"] == "FAR_SIDE_DOWN"


async def test_attempts_that_began_together_time_out_together():
    result = await run_workflow(feed(3, 3, retry={"maxAttempts": 1}), stubs={"send": TIMEOUT})
    assert (result.incomplete, result.elapsed_seconds) == (3, 60)


async def test_a_rate_limit_is_excused_by_the_success_of_an_attempt_that_began_with_it():
    result = await run_workflow(feed(2, 2, method="POST"), stubs={"send": in_turn(BUSY, "ok")})
    assert (result.status, len(result.attempts("send"))) == ("succeeded", 3), result.story


async def test_a_question_has_its_own_stub_whose_answer_is_read_as_the_workflow_says():
    workflow = lone(method="POST", reconcile=QUESTION | {"output": "${{ result.id }}"})
    answers = in_turn({"has": False}, {"has": True, "id": 7})
    result = await run_workflow(workflow, stubs={"send": TIMEOUT, "send.reconcile": answers})
    assert (result.outputs, len(result.attempts("send"))) == ({"send": 7}, 2), result.story
    assert result.elapsed_seconds == (60 + 30) + 1 + (60 + 30)


async def test_so_has_the_question_of_an_undo():
    nodes = [{"id": "book", **request(undo=request("POST", reconcile=QUESTION))}, {"id": "pay", **request()}]
    workflow = json.dumps({"name": "a", "nodes": nodes, "edges": [{"from": "book", "to": "pay"}]})
    stubs = {"book": 1, "pay": NodeError("data", "BAD", "no"), "book.undo": DOWN}
    result = await run_workflow(workflow, stubs=stubs | {"book.undo.reconcile": {"has": True}})
    assert (result.status, result.incomplete) == ("failed", 0), result.story


async def test_a_stub_sees_what_the_connection_adds_and_keeps_to_its_limit(tmp_path):
    file = tmp_path / "connections.json"
    file.write_text(shop(auth={"bearer": "${{ secrets.SHOP }}"}, rateLimit={"perSecond": 1}))
    seen = []
    result = await run_workflow(
        feed(url="/rows", connection="shop"),
        stubs={"send": lambda config, context: seen.append((config.url, config.auth.bearer))},
        connections=file,
        secrets={"SHOP": "a-made-up-token"},
    )
    assert seen == [("https://shop.example/api/rows", "a-made-up-token")] * 20
    assert 19 <= result.elapsed_seconds < 21


@pytest.mark.parametrize("silence", [DOWN, TIMEOUT])
async def test_the_stub_of_a_probe_goes_in_the_place_of_steps(silence):
    stubs = {"send": down_for(600), "shop.probe": down_for(600, silence)}
    workflow = lone(url="/rows", connection="shop")
    result = await run_workflow(workflow, stubs=stubs, connections=shop(probe="/health"), started_at=START)
    assert (result.status, len(result.attempts("send"))) == ("succeeded", 4), result.story


async def test_a_run_that_has_ended_gets_its_record_back_when_the_probe_is_answered():
    stubs = {"send": down_for(600), "shop.probe": down_for(600)}
    workflow = lone(url="/rows", connection="shop", onError="break")
    connections = shop(probe="/health", maxHoldSeconds=60)
    result = await run_workflow(workflow, stubs=stubs, connections=connections, started_at=START)
    assert [event["status"] for event in of_type(result, "RunFinished")] == ["warning", "succeeded"]


@pytest.mark.parametrize("probe", [DOWN, "ok"])
async def test_it_ends_though_the_far_side_never_comes_back(probe):
    workflow = lone(url="/rows", connection="shop", onError="break")
    connections = shop(probe="/health", maxHoldSeconds=60, concurrency=2)
    result = await run_workflow(workflow, stubs={"send": DOWN, "shop.probe": probe}, connections=connections)
    assert (result.status, result.elapsed_seconds < 600) == ("warning", True), result.story


async def test_a_probe_is_really_sent_only_where_the_steps_are(server):
    server.route("/rows", Reply(503), Reply(503), Reply(503), Reply(200))
    server.route("/health", Reply(200))
    workflow, connections = lone(url="/rows", connection="shop"), shop(server.url, probe="/health")
    stubs = {"send": down_for(60)}
    stubbed = await run_workflow(workflow, stubs=stubs, connections=connections, started_at=START)
    assert (stubbed.status, server.requests()) == ("succeeded", [])
    assert (await run_workflow(workflow, connections=connections)).status == "succeeded"
    assert [each.path for each in server.requests()] == ["/rows"] * 3 + ["/health", "/rows"]


async def test_connections_that_are_missing_or_no_such_file_are_refused():
    workflow = lone(url="/rows", connection="shop")
    with pytest.raises(RefusedError, match="send uses the connection 'shop'"):
        await run_workflow(workflow)
    with pytest.raises(RefusedError, match="this one is a workflow"):
        await run_workflow(workflow, connections=workflow)
