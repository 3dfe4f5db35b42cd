"""Outages, connections and holds through a client, with real engines and a real far side."""

import asyncio
import json

import pytest

from mulligan.client import Client, Settings
from mulligan.client.filters import OutageFilter, RunFilter, StepFilter
from mulligan.client.remote import Text
from mulligan.core import events as e
from mulligan.core.clock import SECOND
from mulligan.log.clock import wall_clock
from mulligan.operations.connections import States
from tests.support.bench import DOWN, StepEvents, started
from tests.support.http_server import Reply
from tests.support.operating import each, finished, node, post, refused
from tests.support.outages import BANK, SHOP, begin, connection, held, judge, tell
from tests.support.waiting import eventually


def connections(**settings):
    return Text(json.dumps({"connections": settings}))


def get(url, **rest):
    return node("get", "http-request", {"url": url}, retry={"maxAttempts": 3, "backoffSeconds": 0}, **rest)


async def held_run(client, run, steps=1):
    async def look():
        found = await client.runs.wait(run, timeout_seconds=0.1)
        return sum(each["steps"] for each in found["held"]) >= steps and found

    return await eventually(look)


async def test_an_outage_is_seen_from_the_run_the_step_and_the_connection(client, server, define):
    server.route("/api/stock", Reply(503))
    await client.workflows.deploy([connections(shop={"url": f"{server.url}/api"})])
    run = (await client.runs.start(define(get("/stock", connection="shop"))))["id"]
    [waits] = (await held_run(client, run))["held"]
    assert (waits["farSide"], waits["connection"], waits["why"]) == (server.url, "shop", "outage")

    async def listed():
        return (await client.outages.list(OutageFilter(far_side="shop")))["items"]

    [outage] = await eventually(listed)
    assert (outage["farSide"], outage["endedAt"], outage["held"], outage["heldInAll"]) == (
        server.url,
        None,
        1,
        1,
    )
    assert [(each["workflow"], each["node"], each["held"]) for each in outage["nodes"]] == [
        ("orders", "get", True)
    ]
    [shop], [group] = await client.connections.list(), await client.outages.held()
    assert (shop["state"], shop["held"], shop["outage"]) == ("down", 1, outage["id"])
    assert (group["run"], group["steps"]) == (run, 1)
    assert [each["id"] for each in (await client.runs.list(RunFilter(held=True)))["items"]] == [run]
    assert (await client.runs.step(run, 1))["held"]["since"] == waits["since"]
    assert (await client.system.backlog())["outages"] == 1

    server.route("/api/stock", Reply(200, 7))
    ended = await client.runs.wait(run)
    assert (ended["status"], ended["held"]) == ("succeeded", [])
    detail = await client.runs.step(run, 1)
    assert (detail["held"], detail["heldSeconds"] > 0) == (None, True)
    assert [(each["probe"], each["excuse"]) for each in detail["attempts"]][1:3] == [
        (False, None),
        (False, "outage"),
    ]
    assert detail["attempts"][-1]["probe"]
    [holding] = (await client.runs.history(run, types=["StepHeld"]))["items"]
    then = await client.runs.step(run, 1, at=holding["seq"])
    assert (then["state"], then["held"]["why"]) == ("held", "outage")
    after = await client.outages.show(outage["id"][:8])
    assert (after["held"], after["heldInAll"]) == (0, 1)


async def test_a_step_tells_of_its_questions(client, server, define):
    question = {
        "nodeSlug": "http-request",
        "config": {"url": server.route("/charges", Reply(200, []), Reply(200, [{"id": 7}]))},
        "found": "${{ result.body | length > 0 }}",
        "output": "${{ result.body[0] }}",
        "afterSeconds": 0.01,
    }
    pay = post(server.route("/pay", Reply(500)), reconcile=question, retry={"backoffSeconds": 0})
    run = (await finished(client, define(pay)))["id"]
    detail = await client.runs.step(run, 1)
    assert (detail["state"], detail["error"], detail["values"]["output"]) == ("succeeded", None, {"id": 7})
    answers = [[(q["found"], q["result"]["body"]) for q in each["questions"]] for each in detail["attempts"]]
    assert answers == [[(False, [])], [(True, [{"id": 7}])]]
    [denial, _] = (await client.runs.history(run, types=["QuestionAnswered"]))["items"]
    then = await client.runs.step(run, 1, at=denial["seq"])
    assert (then["state"], then["error"]["effect"]) == ("failed", "none")


async def test_once_a_hold_has_answered_nothing_is_sent_until_its_release(client, server, define):
    url = server.route("/stock")
    await finished(client, define(get(url)))
    placed = await client.connections.hold(f"{url.upper()}?page=1", reason="new disks")
    assert (placed["name"], placed["state"], placed["changed"], placed["warning"]) == (
        server.url,
        "held",
        True,
        None,
    )
    assert (placed["hold"]["actor"], placed["hold"]["reason"]) == ("ada", "new disks")

    run = (await client.runs.start(define(each(concurrency=1), get(url)), [1, 2]))["id"]
    await held_run(client, run)
    [step] = (await client.runs.steps(run, StepFilter(statuses=("held",))))["items"]
    assert (step["attempts"], step["held"]["why"], len(server.requests())) == (0, "maintenance", 1)
    assert [(each["name"], each["held"]) for each in await client.connections.list()] == [(server.url, 1)]
    assert (await client.outages.list())["items"] == []

    assert (await client.connections.release(server.url))["changed"]
    assert ((await client.runs.wait(run))["status"], len(server.requests())) == ("succeeded", 3)
    assert await client.connections.list() == []
    assert not (await client.connections.release(server.url))["changed"]


@pytest.fixture
def secret_url(server, monkeypatch):
    monkeypatch.setenv("MULLIGAN_SECRET_PAGER", server.route("/page/a1b2c3d4"))
    return "${{ secrets.PAGER }}"


async def test_a_hold_on_an_origin_takes_the_steps_that_know_it_as_a_secret(
    secret_url, client, server, define
):
    workflow = define(get(secret_url))
    await finished(client, workflow)
    assert (await client.connections.hold(server.url))["warning"] is None

    run = (await client.runs.start(workflow))["id"]

    [waits] = (await held_run(client, run))["held"]
    assert (waits["farSide"].startswith("http://secret-"), len(server.requests())) == (True, 1)
    assert [(each["name"], each["held"]) for each in await client.connections.list()] == [(server.url, 1)]
    await client.connections.release(server.url)
    assert (await client.runs.wait(run))["status"] == "succeeded"


async def test_the_release_of_an_origin_names_the_connections_that_stay_held(client):
    await client.workflows.deploy([connections(shop={"url": SHOP}, till={"url": SHOP}, bank={"url": BANK})])
    await client.connections.hold("shop/")
    await client.connections.hold("bank")
    assert (await client.connections.release(SHOP))["warning"].endswith("by name: shop.")


async def test_a_resume_with_a_corrected_question_asks_and_sends_nothing(client, server, define):
    def paying(found):
        question = {"nodeSlug": "http-request", "config": {"url": server.route("/charges", Reply(200, [7]))}}
        reconcile = {**question, "found": found, "afterSeconds": 0.01}
        return define(post(server.route("/pay", Reply(500)), reconcile=reconcile))

    run = await finished(client, paying("${{ result.body }}"))
    assert (run["status"], run["reason"]["effect"]) == ("failed", "unknown")

    await client.runs.resume(run["id"], definition=paying("${{ result.body | length > 0 }}"))

    assert ((await client.runs.wait(run["id"]))["status"], len(server.requests("/pay"))) == ("succeeded", 1)


async def test_of_two_operators_at_once_one_holds_and_the_other_is_told_who(client):
    await client.workflows.deploy([connections(shop={"url": SHOP})])
    both = client, client.acting_as("bob")
    for order, state in (("hold", "held"), ("release", "ok")):
        results = await asyncio.gather(*(getattr(each.connections, order)("shop") for each in both))
        [winner] = [each.actor for each, result in zip(both, results, strict=True) if result["changed"]]
        assert [result["state"] for result in results] == [state, state]
        assert {result["hold"] and result["hold"]["actor"] for result in results} <= {winner, None}


async def test_an_order_is_refused_if_its_subject_has_changed_since_it_was_seen(client):
    await client.workflows.deploy([connections(shop={"url": SHOP}, bank={"url": BANK})])
    seen = (await client.connections.hold("shop"))["seq"]
    await client.connections.release("shop")
    await client.acting_as("bob").connections.hold("shop", reason="a second night")
    with refused("stale", "has been deployed, held or released"):
        await client.connections.release(f"shop@{seen}")
    assert (await client.connections.show("shop"))["hold"]["actor"] == "bob"
    assert (await client.connections.hold(f"bank@{seen}"))["changed"], "it is another that has changed"
    assert (await client.connections.hold(f"https://me@mail.example/@{seen}"))[
        "name"
    ] == "https://mail.example"


async def test_a_name_that_is_wrong_gets_a_suggestion_and_no_password_is_repeated(embedded):
    async with Client(embedded) as client:
        await client.workflows.deploy([connections(shop={"url": SHOP})])
        for name, code, message in [
            ("shpo", "not-found", "No connection 'shpo' is deployed; did you mean 'shop'?"),
            (
                "me:hunter2@SHOP.example/api",
                "not-found",
                "'SHOP.example' is deployed; did you mean 'https://shop",
            ),
            ("warehouse", "not-found", "Deployed: shop. An origin begins with its scheme"),
            ("", "not-found", "No connection '' is deployed"),
            ("https://me:hunter2@shop.example:99999", "bad-input", "^That URL has no origin, such as [^ ]*$"),
        ]:
            with refused(code, message):
                await client.connections.hold(name)
        with refused("not-found", "did you mean 'shop'"):
            await client.outages.list(OutageFilter(far_side="shpo"))
        assert (await client.connections.hold("https://shpo.example"))["warning"].endswith(f"'{SHOP}'?")


async def test_a_connection_is_shown_without_its_credentials(embedded):
    shop = {"url": "https://me:hunter2@shop.example/api?key=hunter2", "auth": {"bearer": "hunter2"}}
    async with Client(embedded) as client:
        await client.workflows.deploy([connections(shop=shop)], reason="the first")
        shown = await client.connections.show("shop")
        assert "hunter2" not in json.dumps([shown, await client.connections.list()])
        assert (shown["url"], [each["reason"] for each in shown["revisions"]]) == (
            f"{SHOP}/api",
            ["the first"],
        )


async def test_a_connections_state_is_the_gravest_and_its_pace_recovers(bench):
    async def shop():
        await bench.project()
        found = (await States.read(bench.read)).of("shop")
        return found["state"], found["pace"], found["slowed"], found["held"]

    bench.now = now = wall_clock()
    tell(bench, e.ConnectionDeployed(connection(per_second=10.0), "ada", None))
    assert await shop() == ("ok", 10, False, 0)
    tell(bench, e.PaceSlowed(e.Pace("shop", 4.0, now - 45 * SECOND, now - 45 * SECOND)))
    assert await shop() == ("ok", 10, False, 0), "it is back above the limit"
    tell(bench, e.PaceSlowed(e.Pace("shop", 4.0, now, now + 600 * SECOND)))
    assert await shop() == ("slowed", 4, True, 0)
    begin(bench, "o")
    assert await shop() == ("slowed", 4, True, 0), "the node that is held does not use it"
    judge(bench, "o", connection="shop")
    bench.add("run", started(), held(StepEvents(1), connection="shop"), held(StepEvents(2)))
    assert await shop() == ("down", 4, True, 1)
    tell(bench, e.HoldPlaced(SHOP, "ada", None))
    assert await shop() == ("held", 4, True, 1)

    tell(bench, e.PaceSlowed(e.Pace(BANK, 2.0, now, now + 600 * SECOND)))
    tell(bench, e.PaceSlowed(e.Pace("https://calm.example", 2.0, now - 61 * SECOND, now - 61 * SECOND)))
    await bench.project()
    listed = [
        (each["name"], each["state"], each["held"]) for each in (await States.read(bench.read)).listed()
    ]
    assert listed == [("shop", "held", 1), (BANK, "slowed", 0), (SHOP, "held", 2)]


@pytest.mark.parametrize("bench", ["sqlite"], indirect=True)
async def test_a_question_that_probes_for_long_keeps_its_attempt_and_its_hold(bench, tmp_path):
    step = StepEvents(1)
    bench.add("run", started(), step.begin(), step.fail(), e.QuestionScheduled(*step.where, 1, 0), held(step))
    for _ in range(30):
        bench.add("run", e.QuestionAsked(*step.where, 1, None, 60.0, SHOP, True, 0))
        bench.add("run", e.QuestionFailed(*step.where, 1, 0.5, DOWN))
        bench.add("run", e.QuestionScheduled(*step.where, 1, 0, "outage"))
    await bench.project()
    async with Client(Settings(home=tmp_path)) as client:
        for at in (93, 94, 95):
            detail = await client.runs.step("run", 1, at=at)
            [attempt] = detail["attempts"]
            assert (attempt["ending"], len(attempt["questions"])) == ("AttemptFailed", 20)
            assert (detail["error"]["code"], detail["held"]["farSide"]) == ("HTTP_503", SHOP)
