import threading

import pytest

from mulligan.client import every
from mulligan.client.filters import IncompleteFilter
from tests.support.http_server import Reply
from tests.support.operating import each, finished, post, refused
from tests.support.waiting import eventually


def shop(server, statuses):
    """Answers each order with its status in `statuses`, or else 201."""
    return server.route("/orders", lambda request: Reply(statuses.get(request.json()["id"], 201)))


def orders(*ids):
    return [{"id": each} for each in ids]


def sent(server):
    return [request.json()["id"] for request in server.requests("/orders")]


async def records(client, **only):
    return [record async for record in every(client.incomplete.list, IncompleteFilter(**only))]


async def test_a_record_shows_its_attempts_and_is_mended_with_an_edited_item(client, define, server):
    retry = {"maxAttempts": 2, "backoffSeconds": 0}
    push = post(
        shop(server, {2: 503}), "${{ item }}", onError="break", idempotencyKey="${{ item.id }}", retry=retry
    )
    run = await finished(client, define(each(), push), orders(1, 2, 3))
    [record] = await records(client, run=run["id"][:6])
    assert (run["status"], record["bundle"], record["item"], record["attempts"]) == (
        "warning",
        [1],
        {"id": 2},
        2,
    )
    history = (await client.incomplete.show(record["id"][:6]))["history"]
    assert [(each["attempt"], each["error"]["status"], each["delaySeconds"]) for each in history] == [
        (1, 503, 0),
        (2, 503, None),
    ]

    with refused("needs-force"):
        await client.incomplete.resume([record["id"]], edit={"item": {"id": 20}})
    again = await client.incomplete.resume([record["id"]], edit={"item": {"id": 2, "note": "same key"}})
    assert (again["accepted"], again["open"]) == (1, 1)
    report = await client.incomplete.resume([record["id"]], edit={"item": {"id": 20}}, force=True)
    assert (report["open"], report["records"][0]["status"]) == (0, "resolved")
    assert (await client.runs.show(run["id"]))["status"] == "succeeded"
    with refused("closed"):
        await client.incomplete.resume([record["id"]])


async def test_a_bulk_resume_does_what_its_dry_run_said_and_lists_what_it_skipped(client, define, server):
    statuses = {1: 400, 2: 500, 3: 400, 4: 500, 5: 500}
    path = define(each(), post(shop(server, statuses), onError="break"))
    for ids in ((1, 2, 3), (4, 5)):
        await finished(client, path, orders(*ids))
    causes = await client.incomplete.groups()
    assert [(cause["kind"], cause["count"], cause["needingForce"]) for cause in causes] == [
        ("server", 3, 3),
        ("data", 2, 0),
    ]
    statuses.clear()
    log = (await client.store()).log
    before = await log.ends()
    preview = await client.incomplete.resume(IncompleteFilter(), dry_run=True)
    assert await log.ends() == before

    progress = []
    report = await client.incomplete.resume(
        IncompleteFilter(), progress=lambda *counts: progress.append(counts)
    )
    reasons = [record["skipped"] for record in report["records"]]
    assert reasons == [record["skipped"] for record in preview["records"]]
    assert [reason and "runs once" in reason for reason in reasons] == [None, True, None, True, True]
    assert "bundle [1]" in reasons[4]
    assert (report["accepted"], report["skipped"], report["open"]) == (2, 3, 3)
    assert (progress[0], progress[-1]) == ((0, 5), (5, 5))
    assert sent(server)[5:] == [1, 3]


async def test_more_records_than_one_order_takes_keep_their_order(client, define, server, monkeypatch):
    monkeypatch.setattr("mulligan.operations.incomplete.orders.MAX_RECORDS", 4)
    statuses = dict.fromkeys(range(14), 400)
    run = await finished(
        client, define(each(), post(shop(server, statuses), onError="break")), orders(*range(14))
    )
    statuses.clear()
    report = await client.incomplete.resume(IncompleteFilter(kind="data"), limit=13)
    assert (report["accepted"], report["open"]) == (13, 0)
    assert sent(server)[14:] == list(range(13))
    assert (await client.runs.show(run["id"]))["incomplete"] == 1


async def test_a_discard_asks_what_is_to_become_of_the_work_before_it(client, define, server):
    undo = {"nodeSlug": "http-request", "config": {"method": "DELETE", "url": server.route("/undo", Reply())}}
    hold = post(server.route("/hold", Reply(201)), id="hold", undo=undo)
    push = post(shop(server, {2: 400}), "${{ item }}", onError="break")
    run = await finished(client, define(each(), hold, push), orders(1, 2))
    [record] = await records(client)
    for dry_run in (True, False):
        with refused("needs-choice"):
            await client.incomplete.discard([record["id"]], dry_run=dry_run)
    report = await client.incomplete.discard([record["id"]], choice="rollback", reason="cancelled by phone")
    assert (report["records"][0]["status"], len(server.requests("/undo"))) == ("discarded", 1)
    run = await client.runs.show(run["id"])
    assert (run["status"], run["handledErrors"]) == ("succeeded", 1)


@pytest.mark.parametrize("choice", ["rollback", "commit"])
async def test_a_discard_of_more_records_than_one_order_takes_needs_nobody_to_wait_for_it(
    service, define, server, monkeypatch, choice
):
    monkeypatch.setattr("mulligan.operations.incomplete.orders.MAX_RECORDS", 2)
    client, numbers = service.client, range(7)
    undo, confirm = (
        {"nodeSlug": "http-request", "config": {"url": server.route(f"/{path}", Reply())}}
        for path in ("rollback", "commit")
    )
    hold = post(server.route("/hold", Reply(201)), id="hold", undo=undo, confirm=confirm)
    push = post(shop(server, dict.fromkeys(numbers, 400)), "${{ item }}", onError="break")
    run = await finished(client, define(each(), hold, push), orders(*numbers))
    report = await client.incomplete.discard(IncompleteFilter(), choice=choice, detach=True)
    assert (report["accepted"], report["skipped"]) == (7, 0)
    assert (await client.runs.wait(run["id"]))["status"] == "succeeded"
    settled = {path: len(server.requests(f"/{path}")) for path in ("rollback", "commit")}
    assert settled == {"rollback": 0, "commit": 0, choice: 7}


async def test_a_record_of_a_run_that_goes_on_elsewhere_is_resumed_without_awaiting_the_run(
    service, define, server
):
    gate = threading.Event()
    url = server.route("/orders", Reply(400), Reply(201, gate=gate), Reply(201))
    client = service.client
    push = post(url, onError="break")
    run = await client.runs.start(define(each(concurrency=2), push), orders(1, 2))
    [record] = await eventually(lambda: records(client))
    await eventually(lambda: _arrived(server, 2))
    assert (await client.incomplete.resume([record["id"]]))["open"] == 0
    assert (await client.runs.show(run["id"]))["status"] == "running"
    gate.set()
    assert (await client.runs.wait(run["id"]))["status"] == "succeeded"


async def _arrived(server, count):
    return len(server.requests("/orders")) == count
