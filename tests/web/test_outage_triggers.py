"""Connections over the API, and what triggers do about an outage."""

import json

from mulligan.client.remote import RemoteClient, Text
from tests.support.api import OPERATOR, VIEWER, problem
from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.support.workflows import ECHO

SYNC = "triggers: [{id: in, type: webhook, public: true, mode: sync}]\n"


def connection(api, url):
    return json.dumps({"connections": {api.name: {"url": url}}})


def fetch(api):
    keys = f"connection: {api.name}, config: {{url: /orders}}, retry: {{maxAttempts: 1}}"
    return f"nodes: [{{id: fetch, nodeSlug: http-request, {keys}}}]\n"


async def test_a_remote_client_validates_and_deploys_connections(api):
    file, workflow = Text(connection(api, "https://shop.example")), Text(api.definition(fetch(api)))
    problem(api.request("POST", "workflows", VIEWER, json={"definitions": [file.text]}), 403)

    async with RemoteClient(api.url, OPERATOR) as remote:
        before = [await remote.validate(workflow, connections=names) for names in ([], [api.name])]
        checked = await remote.validate(file)
        deployed = await remote.workflows.deploy([file])
        after = await remote.validate(workflow)

    assert [each["valid"] for each in (*before, after)] == [False, True, True]
    assert deployed == checked["connections"]
    assert deployed[0]["farSide"] == "https://shop.example"


def test_an_outage_that_holds_two_workflows_starts_one_run_of_its_watcher(api, shop):
    shop.route("/orders", Reply(503))
    api.post("workflows", definitions=[connection(api, shop.url)])
    pager, names = f"{api.name}-pager", [api.name, f"{api.name}-too"]
    api.deploy(f"triggers: [{{id: down, type: outage-began, farSide: '{shop.url}/api'}}]\n{ECHO}", pager)
    for name in names:
        api.deploy(fetch(api), name)

    runs = [api.post("runs", workflow=name)["id"] for name in names]
    eventually(lambda: all(api.events(run, "StepHeld") for run in runs) and api.runs(pager))
    shop.route("/orders", Reply())

    assert [api.ended(run)["status"] for run in runs] == ["succeeded"] * 2
    [alert] = api.runs(pager)
    [told] = api.ended(alert["id"])["outputs"].values()
    assert (told["event"], told["farSide"], told["connection"]) == ("outage-began", shop.url, api.name)


def test_a_sync_callers_run_is_not_held_but_its_retry_and_a_missed_run_are(api, shop):
    shop.route("/orders", Reply(503))
    api.post("workflows", definitions=[connection(api, shop.url)])
    api.deploy(SYNC + fetch(api))

    answer = api.hook(json=1).json()
    retry = api.post(f"runs/{answer['id']}/retry")["id"]
    api.post(f"workflows/{api.name}/deactivate")
    missed = api.hook(json=2).json()["id"]
    api.command("missed", "start", "--all", "--workflow", api.name, "--detach")
    eventually(lambda: api.events(retry, "StepHeld") and api.events(missed, "StepHeld"))
    shop.route("/orders", Reply())

    assert (answer["status"], answer["reason"]) == ("failed", {"code": "HTTP_503"})
    assert [api.ended(run)["status"] for run in (retry, missed)] == ["succeeded"] * 2
