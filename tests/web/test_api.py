import json
import threading

import pytest

from tests.support.api import DEPLOYER, OPERATOR, VIEWER, bearer, problem
from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.support.workflows import ECHO, HOOK, NUMBERS, POST, SLEEP


def operations(api):
    paths = api.get("openapi.json")["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]


def test_everything_but_health_needs_a_token(any_api):
    others = [("GET", "/metrics"), ("GET", "/api/v1/openapi.json"), ("GET", "/api/v1/unknown")]
    for method, path in operations(any_api) + others:
        for headers in ({}, bearer(OPERATOR[:-1]), {"Authorization": f"Basic {OPERATOR}"}):
            response = any_api.http.request(method, path, headers=headers, params={"token": OPERATOR})
            problem(response, 401)
            assert response.headers["www-authenticate"] == "Bearer"
    assert any_api.http.get("/healthz").status_code == any_api.http.get("/readyz").status_code == 200
    assert OPERATOR[:-1] not in any_api.process.err


def test_a_viewer_can_look_and_cannot_act(any_api):
    statuses = {
        (method, path): any_api.http.request(method, path, headers=bearer(VIEWER)).status_code
        for method, path in operations(any_api)
        if path != "/api/v1/events"
    }
    refused = {operation for operation, status in statuses.items() if status == 403}
    harmless = ("validate", "explain", "names", "diff", "verify", "checkpoint", "export")
    orders = {(m, path) for m, path in statuses if m == "POST" and not any(word in path for word in harmless)}
    assert refused >= orders
    assert len(orders) >= 11
    # The doctor tells of the stores' places, and of which secrets are set.
    assert [path for method, path in refused if method == "GET"] == ["/api/v1/system/doctor"]


def test_a_run_over_http_is_what_the_command_line_shows(api):
    order = {
        "definition": api.definition(ECHO),
        "input": {"n": 10**30, "text": "\0\ud800é"},
        "reason": "a trial",
    }
    headers = {"Content-Type": "application/json"}
    response = api.request("POST", "runs", DEPLOYER, headers, content=json.dumps(order))
    assert response.status_code == 201
    run = api.ended(response.json()["id"])
    assert response.headers["location"] == f"/api/v1/runs/{run['id']}"
    assert run["outputs"] == {"echo": order["input"]}
    assert api.get(f"runs/{run['id'][:12]}") == run == api.command.json("show", run["id"])
    assert api.items(f"runs/{run['id']}/steps") == api.command.list("steps", run["id"])
    history = api.items(f"runs/{run['id']}/history", limit=1)
    assert history == api.command.list("history", run["id"])
    assert (history[0]["actor"], history[0]["reason"]) == ("ci", "a trial")
    problem(api.request("GET", f"workflows/{api.name}"), 404, "not-found")


def test_lists_come_in_pages_and_take_filters(api):
    api.deploy(NUMBERS)
    runs = [api.ended(api.post("runs", workflow=api.name, input=[n])["id"]) for n in (1, "x", 3)]
    first = api.get("runs", workflow=api.name, limit=2)
    last = api.get("runs", workflow=api.name, limit=2, cursor=first["cursor"])
    assert (first["items"] + last["items"], last["cursor"]) == (runs[::-1], None)
    assert api.runs(status="warning,failed", since="1h") == api.runs(incomplete=True) == [runs[1]]
    assert api.runs(until="2020-01-01") == []


def test_a_run_is_cancelled_retried_and_waited_for(api):
    run = api.post("runs", definition=api.definition(SLEEP))["id"]
    unfinished = api.request("GET", f"runs/{run}/wait", params={"timeoutSeconds": 0.1})
    assert (unfinished.status_code, unfinished.json()["status"]) == (202, "running")
    problem(api.request("POST", f"runs/{run}/resume"), 409, "running")
    assert api.request("POST", f"runs/{run}/cancel").json()["status"] == "cancelled"
    problem(api.request("POST", f"runs/{run}/cancel"), 409)
    again = api.post(f"runs/{run}/retry")
    assert again["retryOf"] == run
    assert api.post(f"runs/{again['id']}/cancel", rollback=True)["status"] == "cancelled"


def test_repeating_a_once_only_step_takes_force(api, shop):
    url = shop.route("/orders", Reply(500), Reply(201))
    run = api.ended(api.post("runs", definition=api.definition(POST, url=url))["id"])["id"]
    problem(api.request("POST", f"runs/{run}/resume"), 409, "needs-force")
    api.post(f"runs/{run}/resume", force=True)
    assert api.ended(run)["status"] == "succeeded"
    assert len(shop.requests()) == 2


def test_parked_records_are_listed_corrected_and_discarded(api):
    run = api.ended(api.post("runs", definition=api.definition(NUMBERS), input=[1, "x", "y", "z"])["id"])[
        "id"
    ]
    records = api.items("incomplete", run=run, limit=2)
    assert [record["item"] for record in records] == ["x", "y", "z"]
    assert [group["count"] for group in api.items("incomplete/groups", run=run)] == [3]
    assert len(api.get(f"incomplete/{records[0]['id']}")["history"]) == 1
    assert api.post("incomplete/discard", filter={"run": run}, dryRun=True)["accepted"] == 3
    assert api.post("incomplete/discard", filter={"id": []})["accepted"] == 0
    assert api.post("incomplete/resume", ids=[records[0]["id"]], edit={"item": 2})["open"] == 0
    assert api.post("incomplete/resume", ids=[records[1]["id"]], edit={"output": None})["open"] == 0
    problem(api.request("POST", "incomplete/resume", json={"ids": [records[0]["id"]]}), 409, "closed")
    api.post("incomplete/discard", filter={"run": run})
    statuses = [record["status"] for record in api.items("incomplete", run=run, status="all")]
    assert statuses == ["resolved", "resolved", "discarded"]
    assert api.ended(run)["status"] == "succeeded"


def test_runs_in_flight_keep_their_revision_and_resumes_take_the_deployed_one(api, shop):
    text = """
    nodes:
      - {id: ask, nodeSlug: http-request, config: {url: '${{ vars.url }}'}}
      - {id: read, nodeSlug: set, config: {value: '${{ vars.number | int }}'}}
    edges: [{from: ask, to: read}]
    """
    gate = threading.Event()
    url = shop.route("/stock", Reply(gate=gate))
    old = api.deploy(text, url=url, number="many")
    run = api.post("runs", workflow=api.name)["id"]
    shop.wait_for()
    new = api.deploy(text, url=url, number="7")
    gate.set()
    failed = api.ended(run)
    assert (failed["status"], failed["revision"]) == ("failed", old["revision"])
    api.post(f"runs/{run}/resume")
    resumed = api.ended(run)
    assert (resumed["outputs"], resumed["revision"]) == ({"read": 7}, new["revision"])
    assert len(shop.requests()) == 1
    revisions = [each["revision"] for each in api.get(f"workflows/{api.name}")["revisions"]]
    assert revisions == [new["revision"], old["revision"]]


@pytest.mark.parametrize(
    ("schedule", "named"),
    [("cron: '61 * * * *'", "minute"), ("cron: '0 2 * * *', timezone: Europe/Berln", "Europe/Berlin")],
)
def test_a_bad_schedule_is_refused_and_nothing_is_deployed(any_api, schedule, named):
    api, good = any_api, f"{any_api.name}-good"
    bad = api.definition(f"triggers: [{{id: nightly, type: schedule, {schedule}}}]\n{ECHO}")
    response = api.request("POST", "workflows", json={"definitions": [api.definition(ECHO, good), bad]})
    assert named in problem(response, 422, "bad-definition")
    assert [each["line"] for each in response.json()["problems"]] == [3]
    (api.command.folder / "bad.yaml").write_text(bad)
    assert named in api.command("deploy", "bad.yaml", exits=2).err
    validation = api.post("validate", definition={"text": bad, "filename": "bad.yaml"})
    assert validation == api.command.json("validate", "bad.yaml", exits=2)
    assert not {api.name, good} & {each["name"] for each in api.items("workflows")}


def test_a_definition_is_text_and_never_a_path_on_the_server(any_api):
    path = any_api.command.workflow(ECHO)
    problem(any_api.request("POST", "runs", json={"definition": str(path)}), 422, "bad-definition")
    problem(any_api.request("POST", "runs", json={"workflow": str(path)}), 404)


def test_the_catalog_and_the_schema_are_those_of_the_command_line(any_api):
    assert any_api.items("nodes") == any_api.command.list("nodes")
    assert any_api.get("nodes/revenexx:http-request")["aliasOf"] == "http-request"
    assert any_api.get("schema") == any_api.command.json("schema")


JSON = {"Content-Type": "application/json"}
BAD_REQUESTS = {
    "unknown path": ("GET", "nothing", {}, 404, "Not Found"),
    "unknown run": ("GET", "runs/zzz", {}, 404, "zzz"),
    "wrong method": ("DELETE", "runs", {}, 405, "Not Allowed"),
    "mistyped filter": ("GET", "runs?staus=failed", {}, 422, "staus"),
    "option in the query": (
        "POST",
        "incomplete/discard?dryRun=true",
        {"json": {"filter": {}}},
        422,
        "dryRun",
    ),
    "filter that is not there": ("GET", "workflows?active=true", {}, 422, "active"),
    "mistyped status": ("GET", "runs?status=faild", {}, 422, "faild"),
    "bad time": ("GET", "runs?since=yesterday", {}, 422, "yesterday"),
    "bad cursor": ("GET", "runs?cursor=abc", {}, 422, "cursor"),
    "large page": ("GET", "runs?limit=1001", {}, 422, "1000"),
    "no selection": ("POST", "incomplete/discard", {"json": {}}, 422, "`ids`"),
    "mistyped selection": ("POST", "missed/discard", {"json": {"filter": {"flow": "a"}}}, 422, "flow"),
    "broken JSON": ("POST", "runs", {"content": "{", "headers": JSON}, 400, "not JSON"),
    "deep JSON": ("POST", "runs", {"content": "[" * 100_000, "headers": JSON}, 400, "200 deep"),
    "NaN": ("POST", "runs", {"content": '{"workflow":"a","input":NaN}', "headers": JSON}, 422, "NaN"),
    "a form": ("POST", "runs", {"data": {"workflow": "a"}}, 415, "application/json"),
    "large input": ("POST", "runs", {"json": {"workflow": "a", "input": "x" * 11_000_000}}, 413, "10 MB"),
    "foreign event id": ("GET", "events", {"headers": {"Last-Event-ID": "999999999"}}, 422, "Last-Event-ID"),
}


@pytest.mark.parametrize("case", BAD_REQUESTS)
def test_a_bad_request_gets_a_problem_that_names_its_cause(any_api, case):
    method, path, options, status, named = BAD_REQUESTS[case]
    assert named in problem(any_api.request(method, path, **options), status)


def test_the_event_stream_filters_and_resumes_with_no_gap(api):
    api.deploy(HOOK + ECHO)
    api.deploy(HOOK + ECHO, f"{api.name}-other")
    with api.stream("events", workflow=api.name) as messages:
        assert "data" not in next(messages)
        api.fire(name=f"{api.name}-other")
        run = api.fire()
        seen = [next(messages), next(messages)]
    history = api.events(api.ended(run)["id"])
    with api.stream("events", seen[-1]["id"], run=run) as messages:
        rest = (message for message in messages if "data" in message)
        seen += [next(rest) for _ in history[2:]]
    assert [message["data"] for message in seen] == history
    with api.stream("events", run=run, type="RunFinished", fromStart=True) as messages:
        assert next(message["data"] for message in messages if "data" in message) == history[-1]
    with api.stream(f"runs/{run}/follow", "1") as messages:
        assert [message.get("event") or message["data"] for message in messages] == [*history[1:], "end"]


def test_metrics_count_runs_attempts_records_and_missed_runs(api):
    api.deploy(HOOK + NUMBERS)
    api.ended(api.post("runs", workflow=api.name, input=[1, "x", "y"])["id"])
    api.post(f"workflows/{api.name}/deactivate")
    api.fire()
    own = f'workflow="{api.name}"'
    expected = {
        f'mulligan_runs{{status="warning",{own}}}': 1,
        f'mulligan_runs{{status="failed",{own}}}': 0,
        f'mulligan_attempts_total{{node="read",outcome="failed",{own}}}': 2,
        f'mulligan_attempts_total{{node="read",outcome="succeeded",{own}}}': 1,
        f"mulligan_incomplete_executions{{{own}}}": 2,
        f"mulligan_missed_runs{{{own}}}": 1,
        f"mulligan_workflow_active{{{own}}}": 0,
        'mulligan_projection_lag{partition="0"}': 0,
        'mulligan_ready{part="engine"}': 1,
    }
    eventually(lambda: expected.items() <= api.metrics().items(), "the metrics")
    assert api.metrics()['mulligan_webhooks_total{status="202"}'] >= 1
