import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import HOOK_SECRET
from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.support.workflows import SYNC

KEY = {"Idempotency-Key": "a"}
ANSWER_THEN_POST = """
nodes:
  - {id: accept, nodeSlug: respond,
     config: {status: 201, headers: {X-Run: '${{ run.id }}'}, body: {order: '${{ input.body }}'}}}
  - {id: again, nodeSlug: respond, config: {status: 409}}
  - {id: post, nodeSlug: http-request,
     config: {method: PUT, url: '${{ vars.url }}', body: '${{ input.body }}'}}
edges: [{from: accept, to: again}, {from: again, to: post}]
"""


def responding(**config):
    return SYNC + f"nodes: [{{id: answer, nodeSlug: respond, config: {json.dumps(config)}}}]"


def seen(answer):
    return answer.status_code, answer.headers["x-run"], answer.content


def test_a_redelivery_gets_the_first_answer_after_a_kill_a_failure_and_a_resume(isolated, serve, shop):
    api = serve(isolated)
    url = shop.route("/orders", Reply(delay_seconds=60), Reply(422), Reply(200))
    api.deploy(SYNC + ANSWER_THEN_POST, url=url)
    first = seen(api.hook(json=7, headers=KEY))
    run = first[1]
    assert first == (201, run, b'{"order":7}')
    shop.wait_for("/orders")
    assert seen(api.hook(json=8, headers=KEY)) == first

    api.process.kill()
    api = serve(isolated)
    servers = [api, serve(isolated, "--roles", "web")] if isolated.on_kafka else [api]
    assert {seen(each.hook(json=8, headers=KEY)) for each in servers} == {first}
    assert api.ended(run)["status"] == "failed"
    assert {seen(each.hook(json=8, headers=KEY)) for each in servers} == {first}

    api.deploy(SYNC + ANSWER_THEN_POST.replace("201", "202"), url=url)
    assert isolated.json("resume", run, "--from", "accept")["status"] == "succeeded"
    assert {seen(each.hook(json=8, headers=KEY)) for each in servers} == {first}
    assert len(api.events(run, "Responded")) == 1
    assert {request.json() for request in shop.requests()} == {7}
    assert servers[-1].hook(json=9).status_code == 202
    isolated("audit", "verify")


def test_redeliveries_that_race_the_end_of_the_run_get_its_answer(api, shop):
    api.deploy(SYNC + ANSWER_THEN_POST, url=shop.route("/orders"))

    def call(number):
        return seen(api.hook(json=number // 6, headers={"Idempotency-Key": str(number // 6)}))

    with ThreadPoolExecutor(3) as senders:
        assert len(set(senders.map(call, range(120)))) == 20


def test_a_run_that_ends_before_it_responds_gives_the_usual_answer(any_api):
    any_api.deploy(responding(headers="${{ input.body }}"))
    for headers in ({"Set-Cookie": "a=b"}, {"Location": "/a\r\nSet-Cookie: a=b"}, {"X-Key": HOOK_SECRET}):
        answer = any_api.hook(json=headers)
        assert (answer.status_code, answer.json()["status"]) == (500, "failed")
        assert "set-cookie" not in answer.headers


@pytest.mark.parametrize(
    ("config", "status", "kind", "content"),
    [
        ({}, 200, None, b""),
        ({"status": 204}, 204, None, b""),
        ({"body": "<b>é"}, 200, "text/plain; charset=utf-8", "<b>é".encode()),
        ({"body": "a,b", "headers": {"Content-Type": "text/csv"}}, 200, "text/csv; charset=utf-8", b"a,b"),
        (
            {"status": "${{ 400 + 22 }}", "body": "${{ [12345678901234567.89, false] }}"},
            422,
            "application/json",
            b"[12345678901234567.89,false]",
        ),
        ({"body": 0, "headers": {"X-Name": "Jörg", "X-Count": 2}}, 200, "application/json", b"0"),
    ],
)
def test_a_body_is_sent_as_what_it_is(any_api, config, status, kind, content):
    any_api.deploy(responding(**config))
    answer = any_api.hook()
    assert (answer.status_code, answer.headers.get("content-type"), answer.content) == (status, kind, content)
    assert answer.headers["content-security-policy"].startswith("sandbox;")
    assert answer.headers["x-content-type-options"] == "nosniff"


def test_a_large_answer_arrives_whole_with_its_secrets_masked(api):
    api.deploy(responding(body="${{ input.body }}"))
    for _ in range(2):
        assert api.hook(json=["x" * 500_000, HOOK_SECRET], headers=KEY).json() == ["x" * 500_000, "[secret]"]


def test_rows_are_answered_as_a_list_with_their_secrets_masked(any_api, tmp_path):
    (path := tmp_path / "rows.csv").write_text("key\n" + f"{HOOK_SECRET}\n" * 5000)
    nodes = """
    nodes:
      - {id: read, nodeSlug: read-csv, config: {path: '${{ vars.path }}'}}
      - {id: answer, nodeSlug: respond, config: {body: '${{ input.rows }}'}}
    edges: [{from: read, to: answer}]
    """
    any_api.deploy("    " + SYNC + nodes, path=str(path))
    assert any_api.hook().json() == [{"key": "[secret]"}] * 5000


def test_a_replay_tells_a_changed_answer_from_the_same(any_api):
    command, config = any_api.command, {"body": "${{ input.body }}"}
    any_api.deploy(responding(**config))
    for body in ("plain", HOOK_SECRET):
        any_api.hook(json=body)
    runs = eventually(lambda: len(found := any_api.runs(status="succeeded")) == 2 and found)
    for run in runs:
        for change, same in [({}, True), ({"status": 201}, False)]:
            file = command.workflow(responding(**config, **change), any_api.name)
            assert command.json("replay", run["id"], "--with", file)["same"] is same
