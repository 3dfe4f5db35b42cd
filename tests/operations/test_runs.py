import asyncio
import json

import pytest
from pydantic import TypeAdapter

from mulligan.client import every
from mulligan.client.filters import RunFilter
from mulligan.core.errors import RefusedError
from mulligan.operations.answers.events import Event
from mulligan.operations.answers.failures import Failure
from mulligan.operations.arguments.filters import instant_of
from mulligan.operations.runs.lists import Run
from mulligan.operations.wording.narration import narrate
from mulligan.projections.paging import Page
from tests.support.http_server import Reply
from tests.support.operating import each, echo, finished, node, post, refused

NO_WAIT = {"maxAttempts": 3, "backoffSeconds": 0}


async def test_a_person_who_is_named_engine_is_not_taken_for_it(client, define):
    run = await client.acting_as("engine").runs.start(define(echo("1")))

    [started] = (await client.runs.history(run["id"], limit=1))["items"]
    assert narrate(started).text == "Run of orders started by engine (user)"


async def test_a_run_is_followed_and_then_told_the_same_way(client, define, server):
    url = server.route("/stock", Reply(503), Reply(200, {"count": 7}))
    path = define(node("get", "http-request", {"url": url}, retry=NO_WAIT), echo("${{ input.body }}"))
    started = await client.runs.start(path, {"day": 1}, reason="stocktaking")
    followed = [event async for event in client.runs.follow(started["id"][:8])]
    run = await client.runs.show(started["id"][:8])

    assert (run["status"], run["outputs"], run["reason"]) == ("succeeded", {"echo": {"count": 7}}, None)
    assert TypeAdapter(Run).validate_python(run, strict=True) == run
    assert followed == [event async for event in every(client.runs.history, run["id"])]
    assert [event["seq"] for event in followed] == list(
        range(1, (await client.runs.show(run["id"]))["seq"] + 1)
    )
    first, failed = followed[0], followed[2]
    assert (first["payload"], first["vars"], first["actor"], first["pass"]) == ({"day": 1}, {}, "ada", 1)
    assert (failed["type"], failed["bundle"], failed["error"]["status"]) == ("AttemptFailed", [], 503)
    assert failed["error"].keys() == Failure.__annotations__.keys()
    assert failed["error"]["input"] == {"day": 1}
    assert narrate(first).text == "Run of orders started by ada: stocktaking"
    assert narrate(followed[3]).text == "get waits 0 ms before attempt 2"
    retries = [event async for event in client.runs.follow(run["id"], 1, types=["RetryScheduled"])]
    assert retries == [followed[3]]
    steps = (await client.runs.steps(run["id"]))["items"]
    assert [(step["node"], step["attempts"]) for step in steps] == [("get", 2), ("echo", 1)]
    assert await client.workflows.list() == []


async def test_runs_are_listed_newest_first_by_filter_and_page(client, define):
    good = define(echo(), label="order ${{ input }}")
    bad = define(node("no", "throw", {"message": "no"}), name="refunds")
    runs = [(await finished(client, path, number))["id"] for number, path in enumerate([good, bad, good])]

    async def listed(**only):
        return [run["id"] async for run in every(client.runs.list, RunFilter(**only))]

    assert await listed(since=instant_of("1h")) == runs[::-1]
    assert await listed(since=instant_of("2999-01-01")) == []
    assert await listed(statuses=("failed",)) == await listed(workflow="refunds") == [runs[1]]
    assert await listed(label="order 2") == [runs[2]]
    page = await client.runs.list(limit=2)
    assert [run["id"] for run in (await client.runs.list(cursor=page["cursor"]))["items"]] == [runs[0]]
    with refused("bad-filter", "Choose from queued"):
        await listed(statuses=("faild",))


async def test_variables_are_checked_and_take_the_type_that_the_workflow_gave_them(client, define):
    path = define(echo("${{ vars }}"), vars={"size": 1, "shop": "a", "dry": False})
    run = await finished(client, path, vars={"size": "25", "shop": "007", "dry": "true"})
    assert run["outputs"]["echo"] == {"size": 25, "shop": "007", "dry": True}
    with refused("bad-var", "no variable 'sise'.*size, shop, dry"):
        await client.runs.start(path, vars={"sise": "2"})
    with refused("bad-var", "takes a number"):
        await client.runs.start(path, vars={"size": "many"})


async def test_a_large_value_is_whole_in_one_run_and_a_reference_in_a_list(client, define):
    text = "é" * 400_000
    run = await finished(client, define(echo()), text)
    assert run["outputs"] == {"echo": text}
    [listed] = (await client.runs.list())["items"]
    assert listed["outputs"]["echo"].keys() == {"$stored", "sizeBytes"}
    assert (await client.runs.steps(run["id"], whole=True))["items"][0]["output"] == text
    with refused("too-large", "10 MB"):
        await client.runs.start(define(echo()), "x" * (10 * 1024 * 1024 + 1))
    with refused("bad-input", "NaN"):
        await client.runs.start(define(echo()), float("nan"))


async def test_a_long_row_set_has_a_preview_in_a_list(client, define, tmp_path):
    table = tmp_path / "rows.csv"
    table.write_text("sku,name\n" + "".join(f"{number},{'x' * 100}\n" for number in range(20_000)))
    run = await finished(client, define(node("read", "read-csv", {"path": str(table)})))
    assert run["outputs"]["read"]["rows"][19_999]["sku"] == "19999"
    rows = (await client.runs.steps(run["id"]))["items"][0]["output"]["rows"]
    assert (rows["count"], [row["sku"] for row in rows["preview"]]) == (20_000, ["0", "1", "2"])


async def test_a_cancel_waits_for_the_end_and_a_second_is_refused(client, define):
    run = (await client.runs.start(define(node("nap", "wait", {"seconds": 600}))))["id"]
    with refused("running"):
        await client.runs.retry(run)
    assert (await client.acting_as("bo").runs.cancel(run, reason="wrong day"))["status"] == "cancelled"
    [request] = (await client.runs.history(run, types=["CancelRequested"]))["items"]
    assert (request["actor"], request["reason"]) == ("bo", "wrong day")
    with refused("ended", "already ended"):
        await client.runs.cancel(run)


async def test_a_retry_takes_force_to_repeat_what_the_run_or_its_retry_did_once(client, define, server):
    url = server.route("/orders", Reply(400), Reply(201))
    run = (await finished(client, define(post(url, "${{ [input, vars.n] }}"), vars={"n": 1}), 5, {"n": 2}))[
        "id"
    ]
    second = await client.runs.wait((await client.runs.retry(run))["id"])
    assert (second["status"], second["retryOf"]) == ("succeeded", run)
    for repeated in (run, second["id"]):
        with refused("needs-force", "'push'"):
            await client.runs.retry(repeated)
    await client.runs.wait((await client.runs.retry(run, force=True))["id"])
    assert [request.json() for request in server.requests("/orders")] == [[5, 2]] * 3


async def test_no_retry_reuses_a_key_that_an_earlier_one_has_undone(client, define, server):
    undo = {"nodeSlug": "http-request", "config": {"method": "DELETE", "url": server.route("/undo", Reply())}}
    pay = post(server.route("/pay", Reply(201)), idempotencyKey="pay-${{ input }}", undo=undo)
    run = (await finished(client, define(pay, node("no", "throw", {"message": "no"})), 7))["id"]
    first_retry = await client.runs.wait((await client.runs.retry(run))["id"])
    await client.runs.wait((await client.runs.retry(run))["id"])
    await client.runs.wait((await client.runs.retry(first_retry["id"]))["id"])
    keys = [request.headers["Idempotency-Key"] for request in server.requests("/pay")]
    assert keys == ["pay-7", "pay-7-1", "pay-7-2", "pay-7-3"]


async def test_a_deployed_run_is_resumed_and_retried_on_the_revision_now_deployed(client, define):
    [broken] = await client.workflows.deploy([define(echo("${{ input.nmae }}"))])
    runs = [(await finished(client, "orders", {"name": "Ann"}))["id"] for _ in range(2)]
    [mended] = await client.workflows.deploy([define(echo("${{ input.name }}"))])

    await client.runs.resume(runs[0], same_revision=True)
    kept = await client.runs.wait(runs[0])
    assert (kept["status"], kept["revision"], kept["passes"]) == ("failed", broken["revision"], 2)
    for begun in (await client.runs.resume(runs[0]), await client.runs.retry(runs[1])):
        run = await client.runs.wait(begun["id"])
        assert (run["outputs"], run["revision"]) == ({"echo": "Ann"}, mended["revision"])


async def test_a_corrected_file_must_fit_the_run(client, define):
    run = (await finished(client, define(echo("${{ input.nmae }}")), {"name": "Ann"}))["id"]
    with refused("misfit", "is gone"):
        await client.runs.resume(run, definition=define(echo(id="other")))
    with refused("misfit", "refunds"):
        await client.runs.resume(run, definition=define(echo(), name="refunds"))
    await client.runs.resume(run, definition=define(echo("${{ input.name }}")))
    assert (await client.runs.wait(run))["outputs"] == {"echo": "Ann"}


async def test_an_edit_takes_force_only_if_it_changes_a_key_of_unknown_effect(client, define, server):
    url = server.route("/orders", Reply(500), Reply(201))
    push = post(url, idempotencyKey="${{ input.id }}", retry={"maxAttempts": 1})
    run = (await finished(client, define(push), {"id": "a", "note": 1}))["id"]
    with refused("needs-force", "another idempotency key"):
        await client.runs.resume(run, edit={"input": {"id": "b", "note": 1}})
    with refused("needs-force", "another idempotency key"):
        await client.runs.resume(run, definition=define(push | {"idempotencyKey": "x${{ input.id }}"}))
    await client.runs.resume(run, edit={"input": {"id": "a", "note": "n" * 100_000}})
    assert (await client.runs.wait(run))["status"] == "succeeded"
    assert [request.headers["Idempotency-Key"] for request in server.requests("/orders")] == ["a", "a"]
    assert len(server.requests("/orders")[1].json()["note"]) == 100_000


async def test_racing_resumes_execute_once(client, define, server):
    url = server.route("/orders", Reply(201), Reply(400), Reply(201))
    run = (await finished(client, define(each(), post(url)), [1, 2, 3]))["id"]
    answers = await asyncio.gather(*(client.runs.resume(run) for _ in range(3)), return_exceptions=True)
    assert sum(isinstance(answer, dict) for answer in answers) == 1
    assert (await client.runs.wait(run))["status"] == "succeeded"
    assert [request.json() for request in server.requests("/orders")] == [1, 2, 2, 3]


def nested(depth):
    return "[" * depth + "]" * depth


def nested_reply(status, depth):
    return Reply(status, nested(depth), {"Content-Type": "application/json"})


async def test_a_deeply_nested_value_is_shown_as_text_and_its_failure_keeps_its_shape(client, define, server):
    get = node("get", "http-request", {"url": server.route("/deep", nested_reply(200, 400))})
    run = await finished(
        client, define(get, echo("${{ input.body }}"), node("no", "throw", {"message": "no"}))
    )
    assert (run["reason"]["message"], run["reason"]["input"]) == ("no", {"$json": nested(400)})
    page = await client.runs.history(run["id"])
    assert json.loads(TypeAdapter(Page[Event]).dump_json(page)) == page


async def test_an_input_that_is_nested_too_deeply_is_refused(client, define):
    assert (await finished(client, define(echo("flat")), json.loads(nested(200))))["status"] == "succeeded"
    with refused("bad-input", "more than 200 deep"):
        await client.runs.start(define(echo("flat")), json.loads(nested(201)))


async def test_a_deeply_nested_error_body_fails_its_step_and_not_the_engine(client, define, server):
    url = server.route("/deep", nested_reply(400, 600))
    reason = (await finished(client, define(node("get", "http-request", {"url": url}))))["reason"]
    assert (reason["code"], reason["attempts"], reason["details"]["body"]) == ("HTTP_400", 1, nested(600))


async def test_data_too_deep_for_a_step_fails_it_without_retries(client, define, server):
    get = node("get", "http-request", {"url": server.route("/deep", nested_reply(200, 600))})
    reason = (await finished(client, define(get, post(server.route("/orders", Reply())))))["reason"]
    assert (reason["kind"], reason["code"], reason["effect"]) == ("data", "TOO_DEEP", "none")
    assert (reason["node"], reason["attempts"], server.requests("/orders")) == ("push", 1, [])


async def test_a_brief_list_reads_no_stored_value(client, define):
    large = "x" * 100_000
    run = await finished(client, define(echo("${{ input }}")), large)

    assert (await client.runs.list())["items"][0]["outputs"] == {"echo": large}
    [listed] = (await client.runs.list(brief=True))["items"]
    [started] = (await client.runs.history(run["id"], limit=1, brief=True))["items"]
    assert listed["outputs"]["echo"].keys() == started["payload"].keys() == {"$stored", "sizeBytes"}


async def test_a_step_is_shown_now_and_as_of_an_event(client, define, server):
    url = server.route("/stock", Reply(503), Reply(200, {"count": 7}))
    run = (await finished(client, define(node("get", "http-request", {"url": url}, retry=NO_WAIT))))["id"]
    [step] = (await client.runs.steps(run, changes=True))["items"]
    retry = next(change["seq"] for change in step["changes"] if change["state"] == "retrying")

    now, then, before = [await client.runs.step(run, step["id"], at=at) for at in (None, retry, 1)]

    assert (now["state"], len(now["attempts"]), now["error"]) == ("succeeded", 2, None)
    assert now["values"]["output"]["body"] == {"count": 7}
    assert (then["state"], then["error"]["status"], "output" in then["values"]) == ("retrying", 503, False)
    assert (before["state"], before["attempts"]) == (None, [])
    counts = await client.runs.step_counts(run, at=retry)
    assert [(each["node"], each["state"], each["steps"]) for each in counts["nodes"]] == [
        ("get", "retrying", 1)
    ]


async def test_a_step_gives_only_the_values_that_are_asked_for(client, define):
    large = "x" * 100_000
    run = await client.runs.start(define(node("echo", "set", {"value": "${{ input }}"})), large)
    await client.runs.wait(run["id"])
    [step] = (await client.runs.steps(run["id"], brief=True))["items"]

    found = await client.runs.step(run["id"], step["id"], values=["input"])

    assert found["values"] == {"input": large}
    assert json.dumps([step, found]).count(large) == 1
    assert "changes" not in step
    with pytest.raises(RefusedError, match="'item' is no value of a step"):
        await client.runs.step(run["id"], step["id"], values=["item"])


async def test_failures_take_prefixes_and_refuse_an_unknown_run_and_too_many(client, define, server):
    url = server.route("/stock", Reply(422))
    run = (await finished(client, define(node("get", "http-request", {"url": url}))))["id"]

    assert (await client.runs.failures([run[:8]]))[run]["status"] == 422
    with pytest.raises(RefusedError, match="No run has an id"):
        await client.runs.failures([run, "zzz"])
    with pytest.raises(RefusedError, match="at most 1,000"):
        await client.runs.failures([run] * 1001)
