import gzip
import hmac
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import HOOK_SECRET, OPERATOR, bearer, problem
from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.support.workflows import ECHO, GUARDED, HOOK, POST, SLEEP, STOP, SYNC

LIMIT_BYTES = 10 * 1024 * 1024


def signed(content, secret=HOOK_SECRET):
    return {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), content, "sha256").hexdigest()}


def typed(kind, content, **headers):
    return {"content": content, "headers": {"Content-Type": kind, **headers}}


def first_line_of_answer(api, sent):
    """What the server says to a request that never ends."""
    with socket.create_connection((api.http.base_url.host, api.http.base_url.port), 30) as connection:
        connection.sendall(f"POST /hooks/{api.name}/in HTTP/1.1\r\nHost: test\r\n".encode() + sent)
        return connection.makefile("rb").readline()


def test_a_webhook_takes_its_secret_as_a_bearer_token_or_a_signature(api):
    api.deploy(GUARDED + ECHO)
    content = b'{"order":  1}'
    for headers in ({}, bearer(OPERATOR), signed(content, "another"), signed(b'{"order": 1}')):
        problem(api.hook(content=content, headers=headers), 401)
    runs = [api.fire(content=content, headers=headers) for headers in (bearer(HOOK_SECRET), signed(content))]
    assert [api.ended(run)["outputs"]["echo"]["body"] for run in runs] == [{"order": 1}] * 2
    assert [(run["id"], run["trigger"]) for run in api.runs()] == [(run, "in") for run in runs]


def test_the_signature_is_checked_as_github_documents_it(plain, serve):
    api = serve(plain, MULLIGAN_SECRET_HOOK="It's a Secret to Everybody")
    api.deploy(GUARDED + ECHO)
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert api.hook(content="Hello, World!", headers={"X-Hub-Signature-256": signature}).status_code == 202


def test_a_webhook_whose_secret_is_not_set_starts_nothing(plain, serve):
    plain("deploy", plain.workflow(GUARDED.replace("HOOK", "ABSENT") + ECHO))
    api = serve(plain)
    api.process.wait_for("a webhook will answer 503")
    for headers in ({}, {"Authorization": "Bearer"}, signed(b"", "")):
        assert "ABSENT" not in problem(api.hook(headers=headers), 503)
    assert api.runs() == []
    assert "The secret ABSENT is not set" in api.process.err


def test_a_payload_holds_no_credentials(any_api):
    any_api.deploy(GUARDED + ECHO)
    names = ["Cookie", "X-Api-Key", "X-Gitlab-Token", "Stripe-Signature", "X-Shopify-Hmac-Sha256", "X-Auth"]
    names += ["X-Webhook-Key", "X-Shared-Key"]
    headers = dict.fromkeys(names, "hush") | bearer(HOOK_SECRET)
    headers |= {"Referer": "https://shop.example/cart?token=hush", "X-Author": "ann", "Idempotency-Key": "k"}
    query = "tag=a&tag=b&author=ann&sortKey=day&access_token=hush&apiKey=hush&key=hush&sig=hush&password=hush"
    run = any_api.fire({"token": HOOK_SECRET, "text": "${{ 1 + 1 }}"}, headers=headers, params=query)
    payload = any_api.ended(run)["outputs"]["echo"]
    assert payload["body"] == {"token": "[secret]", "text": "${{ 1 + 1 }}"}
    assert payload["query"] == {"tag": ["a", "b"], "author": "ann", "sortKey": "day"}
    assert payload["method"] == "POST"
    kept = {"x-author": "ann", "idempotency-key": "k", "referer": "https://shop.example/cart"}
    assert kept.items() <= payload["headers"].items()
    history = json.dumps(any_api.events(run))
    assert "hush" not in history
    assert HOOK_SECRET not in history


def test_a_webhook_names_what_it_withholds_and_keeps_what_the_trigger_asks_for(any_api):
    any_api.deploy(SYNC.replace("mode", "keep: [Page_Token, x-api-key, referer], mode") + ECHO)
    headers = {"X-Api-Key": "a", "X-Auth": "hush", "Referer": "/cart?step=2", "X-Reply-Url": "/jobs?id=7"}
    headers |= {"X-Original-Uri": "/in?next=%2Fa%3Ftoken%3Dhush", "X-Name": "Jörg".encode("latin-1")}
    answer = any_api.hook(params="key=hush&page_token=p", headers=headers)
    payload = answer.json()["outputs"]["echo"]
    assert payload["query"] == {"page_token": "p"}
    kept = {"x-api-key": "a", "referer": "/cart?step=2", "x-reply-url": "/jobs?id=7", "x-name": "Jörg"}
    assert kept.items() <= payload["headers"].items()
    assert payload["withheld"] == {"query": ["key"], "headers": ["x-auth", "x-original-uri"]}
    assert "hush" not in answer.text
    assert "withheld" not in any_api.hook().json()["outputs"]["echo"]


def test_reading_a_withheld_parameter_fails_until_the_trigger_keeps_it(any_api):
    read = ECHO.replace("input", "input.query.key | default(0)")
    any_api.deploy(HOOK + read)
    assert any_api.ended(any_api.fire())["outputs"] == {"echo": 0}
    reason = any_api.ended(any_api.fire("x" * 100_000, params="key=PROJ-7"))["reason"]
    assert (reason["kind"], reason["code"]) == ("data", "WITHHELD")
    assert "`keep: ['key']`" in reason["message"]
    any_api.deploy(HOOK.replace("public", "keep: key, public") + read)
    assert any_api.ended(any_api.fire(params="key=PROJ-7"))["outputs"] == {"echo": "PROJ-7"}


FORM = "application/x-www-form-urlencoded"
BODIES = {
    "big integer": (
        typed("application/json", b'{"id": 123456789012345678901}'),
        {"id": 123456789012345678901},
    ),
    "byte-order mark": (typed("application/vnd.api+json", '\ufeff["é"]'.encode()), ["é"]),
    "JSON as curl sends it": (typed(FORM, b'{"a": "b=c"}'), {"a": "b=c"}),
    "form": (typed(FORM, b"a=1&a=2&b=%C3%A9+x&c="), {"a": ["1", "2"], "b": "é x", "c": ""}),
    "multipart": (
        {"data": {"name": "é"}, "files": {"scan": ("a.bin", b"\xff\r\n\0", "image/png")}},
        {"name": "é", "scan": {"filename": "a.bin", "contentType": "image/png", "base64": "/w0KAA=="}},
    ),
    "text": (typed("text/xml; charset=ISO-8859-1", b"<a>\xe9</a>"), "<a>é</a>"),
    "gzip": (typed("application/json", gzip.compress(b"[1]"), **{"Content-Encoding": "gzip"}), [1]),
    "empty": (typed("application/json", b""), None),
}


@pytest.mark.parametrize("case", BODIES)
def test_a_body_is_read_as_its_type_says(any_api, case):
    options, expected = BODIES[case]
    any_api.deploy(SYNC + ECHO)
    assert any_api.hook(**options).json()["outputs"]["echo"]["body"] == expected


def test_a_malformed_request_is_refused_and_starts_nothing(any_api):
    any_api.deploy(HOOK + ECHO)
    for options, status in [
        (typed("application/json", b'{"a": '), 400),
        (typed("application/json", b"[NaN]"), 400),
        (typed("application/json", b"[1e999]"), 400),
        (typed("application/json", b"[" * 100_000), 400),
        (typed("application/json", b"[" * 900 + b"]" * 900), 400),
        (typed("text/plain", b"\xff\xfe"), 400),
        (typed(FORM, b"a=%ff"), 400),
        (typed("multipart/form-data; boundary=x", b"--x\r\n"), 400),
        (typed("text/plain", gzip.compress(b"abc")[:-4], **{"Content-Encoding": "gzip"}), 400),
        (typed("text/plain", b"abc", **{"Content-Encoding": "br"}), 415),
        (typed("text/plain; charset=klingon", b"abc"), 415),
    ]:
        problem(any_api.hook(**options), status)
    problem(any_api.hook("other"), 404)
    problem(any_api.hook(name="absent"), 404)
    problem(any_api.http.get(f"/hooks/{any_api.name}/in"), 405)
    assert any_api.runs() == []


def test_a_body_over_the_limit_is_refused_before_it_has_all_been_sent(any_api):
    any_api.deploy(HOOK + ECHO)
    declared = b"Content-Length: %d\r\n\r\n" % (LIMIT_BYTES + 1)
    chunked = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % (2 * LIMIT_BYTES) + bytes(LIMIT_BYTES + 1)
    assert b" 413 " in first_line_of_answer(any_api, declared)
    assert b" 413 " in first_line_of_answer(any_api, chunked)
    packed = typed("text/plain", gzip.compress(bytes(LIMIT_BYTES + 1)), **{"Content-Encoding": "gzip"})
    assert "10 MB" in problem(any_api.hook(**packed), 413)
    assert "10 MB" in problem(any_api.hook(content=bytes(LIMIT_BYTES + 1)), 413)
    assert any_api.runs() == []


def test_a_body_at_the_limit_arrives_whole(api):
    api.deploy(SYNC + ECHO.replace("input", "input.body | length"))
    assert api.hook(content=b'"' * LIMIT_BYTES).json()["outputs"] == {"echo": LIMIT_BYTES}


def test_repeats_of_an_idempotency_key_start_one_run(api, shop):
    api.deploy(HOOK + POST, url=shop.route("/orders"))
    with ThreadPoolExecutor(8) as senders:
        [run] = set(senders.map(lambda _: api.fire(headers={"Idempotency-Key": "a"}), range(8)))
    api.ended(run)
    assert api.fire(headers={"Idempotency-Key": "a"}) == run
    other = api.ended(api.fire(headers={"Idempotency-Key": "b"}))["id"]
    assert [request.json()["run"] for request in shop.requests()] == [run, other]


def test_a_redelivery_by_github_starts_no_second_run(api):
    api.deploy(GUARDED + ECHO)
    first, again, other = (
        api.fire(content=b"{}", headers=signed(b"{}") | {"X-GitHub-Delivery": guid}) for guid in "aab"
    )
    api.ended(other)
    assert first == again
    assert {run["id"] for run in api.runs()} == {first, other} != {first}


def test_strangers_cannot_deactivate_a_workflow_nor_the_one_that_its_failures_alert(api):
    alarm = f"{api.name}-alarm"
    api.deploy(f"triggers: [{{id: ended, type: run-ended, workflow: {api.name}}}]\n" + STOP, alarm)
    api.deploy(HOOK + STOP)
    junk = [api.ended(api.fire())["id"] for _ in range(3)]
    assert api.get(f"workflows/{api.name}")["active"]
    api.deploy(GUARDED + STOP)
    for run in junk:
        assert api.ended(api.post(f"runs/{run}/retry")["id"])["status"] == "failed"
    eventually(lambda: len(api.runs(alarm, status="failed")) == 6)
    for name in (api.name, alarm):
        workflow = api.get(f"workflows/{name}")
        assert (workflow["active"], workflow["consecutiveErrors"]) == (True, 0)


def test_a_sync_webhook_answers_with_the_result_also_when_repeated(api):
    api.deploy(SYNC + ECHO.replace("input", "input.body"))
    first, again = (api.hook(json=n, headers={"Idempotency-Key": "a"}) for n in (1, 2))
    [run] = api.runs()
    assert first.status_code == again.status_code == 200
    answer = {"id": run["id"], "status": "succeeded", "outputs": {"echo": 1}, "reason": None}
    assert first.json() == again.json() == answer


def test_a_sync_webhook_tells_of_a_failure_only_what_the_author_meant_for_it(api, shop):
    api.deploy(SYNC + STOP)
    stopped = api.hook()
    assert (stopped.status_code, stopped.json()["status"]) == (500, "failed")
    assert stopped.json()["reason"] == {"code": "NO_STOCK", "message": "No stock"}
    api.deploy(SYNC + POST, url=shop.route("/internal", Reply(422, "ledger 7 is locked")))
    failed = api.hook().json()
    code = api.ended(failed["id"])["reason"]["code"]
    assert failed == {"id": failed["id"], "status": "failed", "outputs": {}, "reason": {"code": code}}


def test_a_sync_webhook_gives_up_after_30_seconds_and_its_run_goes_on(any_api):
    any_api.deploy(SYNC + SLEEP)
    with any_api.stream("events", workflow="silent") as messages:
        response = any_api.hook()
        assert {"": "heartbeat"} in messages
    assert response.status_code == 504
    assert response.elapsed.total_seconds() >= 29.9
    assert any_api.get(f"runs/{response.json()['id']}")["status"] == "running"


def test_a_redeploy_changes_who_may_call(api):
    api.deploy(HOOK + ECHO)
    api.fire()
    api.deploy(GUARDED + ECHO)
    problem(api.hook(), 401)
    api.deploy(ECHO)
    problem(api.hook(headers=bearer(HOOK_SECRET)), 404)


def test_a_firing_of_an_inactive_workflow_is_kept_and_can_be_started_once(api):
    api.deploy(HOOK + ECHO.replace("input", "input.body"))
    assert api.command.json("deactivate", api.name)["active"] is False
    run = api.fire("first")
    api.fire("second")
    first, second = eventually(lambda: len(found := api.missed()) == 2 and found)
    assert (first["reason"], first["count"], api.runs()) == ("inactive", 1, [])
    assert api.command.list("missed", "list", "--workflow", api.name) == [first, second]
    [started] = api.command.json("missed", "start", first["id"][:12])["runs"]
    assert (started["id"], started["outputs"]) == (run, {"echo": "first"})
    assert started["scheduledAt"] == first["scheduledAt"]
    problem(api.request("POST", "missed/start", json={"ids": [first["id"]]}), 409, "closed")
    assert api.command.json("missed", "discard", "--all", "--workflow", api.name)["firings"] == 1
    assert [each["status"] for each in api.missed(status="all")] == ["started", "discarded"]
    assert api.command.json("activate", api.name)["active"] is True
    assert api.ended(api.fire("third"))["outputs"] == {"echo": "third"}
