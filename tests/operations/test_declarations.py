"""What follows from a declaration, for every operation that there is."""

import asyncio
import json
import re
from contextlib import aclosing, asynccontextmanager, suppress
from threading import Event

import httpx
import pytest
from pydantic import TypeAdapter

from mulligan.client import Client, Settings
from mulligan.client.filters import (
    IncompleteFilter,
    MissedFilter,
    OutageFilter,
    RunFilter,
    StepFilter,
    WaitFilter,
)
from mulligan.client.remote import RemoteClient, Text
from mulligan.client.remote.connection import Connection
from mulligan.core import exact_json
from mulligan.core.errors import RefusedError
from mulligan.operations.declaration.operation import Download, Html
from mulligan.operations.declaration.parameters import REQUIRED
from mulligan.operations.declaration.requests import arguments_in, request_for, request_model
from mulligan.operations.nouns import OPERATIONS
from mulligan.operations.replay.trials import RunQuery
from mulligan.service.service import Service
from mulligan.service.settings import Token
from mulligan.web.api import document
from mulligan.web.server import listen, serving, url_of
from tests.support.api import OPERATOR, VIEWER, bearer
from tests.support.http_server import Reply
from tests.support.waiting import eventually
from tests.support.workflows import HOOK, NUMBERS, SLEEP, STOP

DEFINITION = Text("name: orders\nnodes: [{id: echo, nodeSlug: set, config: {value: 1}}]")
ON_A_CONNECTION = """
name: stock
nodes: [{id: get, nodeSlug: http-request, connection: shop, config: {url: /}, retry: {maxAttempts: 1}}]
"""
ASKING = """
name: asking
nodes:
  - {id: each, nodeSlug: for-each, config: {items: [1, 2], concurrency: 2}}
  - {id: ask, nodeSlug: wait-for-signal, config: {name: approval, maxWaitSeconds: 600, choices: [pay, stop]}}
edges: [{from: each, port: item, to: ask}]
"""
EXAMPLES = {
    "definition": DEFINITION,
    "workflows": [DEFINITION],
    "which": ["zzz"],
    "runs": RunQuery(),
    "step": 1,
    "seq": 1,
    "path": ["nodes", 0, "config", "value"],
    "only": IncompleteFilter(ids=()),
}
"""For the parameters that have no default. Any other is a name, and gets one that nothing has."""


@pytest.fixture
async def server(tmp_path):
    tokens = [Token("operator", "operator", OPERATOR), Token("viewer", "viewer", VIEWER)]
    with listen("127.0.0.1", 0) as listener:
        async with Service(Settings(home=tmp_path)) as service, serving(service, tokens, listener):
            yield service, url_of(listener)


@asynccontextmanager
async def both_clients(server, role):
    service, url = server
    async with RemoteClient(url, OPERATOR if role == "operator" else VIEWER) as remote:
        yield Client(actor=role, session=service.session, role=role), remote


def method_of(client, operation):
    [noun] = [each for each in (client, *vars(client).values()) if isinstance(each, operation.noun)]
    return getattr(noun, operation.handler.__name__)


async def outcome(client, operation):
    required = [each.name for each in operation.parameters if each.default is REQUIRED]
    called = method_of(client, operation)(**{name: EXAMPLES.get(name, "zzz") for name in required})
    try:
        if operation.streams:
            with suppress(TimeoutError):
                async with asyncio.timeout(1), aclosing(called):
                    return await anext(called)
            return None
        answer = await called
    except RefusedError as error:
        return error.code, str(error)
    if isinstance(answer, Download):
        return answer.position, b"".join([chunk async for chunk in answer.content])
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME", exact_json.dumps(answer))


def test_the_openapi_document_has_each_operation_and_nothing_else():
    documented = {
        entry["operationId"]: (method.upper(), path)
        for path, entries in document()["paths"].items()
        for method, entry in entries.items()
    }
    assert documented == {name: (each.method, f"/api/v1{each.path}") for name, each in OPERATIONS.items()}
    assert not [name for name in document()["components"]["schemas"] if "Annotated" in name]


async def test_each_operation_ends_alike_on_both_clients(server):
    async with both_clients(server, "operator") as (local, remote):
        await local.workflows.deploy([DEFINITION])
        for operation in OPERATIONS.values():
            assert await outcome(local, operation) == await outcome(remote, operation), operation.name


async def test_each_answer_is_of_its_declared_type(server, shop):
    answers = {}

    async def ask(name, *arguments, **options):
        operation = OPERATIONS[name]
        answer = answers[name] = await method_of(client, operation)(*arguments, **options)
        TypeAdapter(operation.answer).validate_json(exact_json.dumps(answer), strict=True, extra="forbid")
        assert answer not in ([], {}, {"items": [], "cursor": None}), f"{name} has nothing to validate"
        return answer

    async def waits():
        return len((await client.signals.list())["items"]) == 2

    async def outages():
        return (await client.outages.list())["items"]

    async with both_clients(server, "operator") as (_, client), httpx.AsyncClient(trust_env=False) as http:
        numbers, stop = Text(f"name: numbers\n{HOOK}{NUMBERS}"), Text(f"name: stop\n{STOP}")
        other = Text(numbers.text.replace(" | int", ""))
        await ask("validate", Text("nodes: 1"))
        await ask("deploy", [numbers])
        run = (await ask("start_run", "numbers", [1, "x", "y", "z"]))["id"]
        revision = (await ask("wait_for_run", run))["revision"]
        failed = (await ask("wait_for_run", (await ask("start_run", stop))["id"]))["id"]
        await ask("wait_for_run", (await ask("retry_run", failed))["id"])
        await ask("resume_run", failed, reason="once more")
        await ask("cancel_run", (await ask("start_run", Text(f"name: nap\n{SLEEP}")))["id"])
        first, second, _ = (await ask("list_incomplete"))["items"]
        await ask("resume_incomplete", [first["id"]], edit={"output": 2}, reason="by hand")
        await ask("discard_incomplete", [first["id"], second["id"]])
        await ask("deactivate", "numbers", reason="for now")
        for _ in range(3):
            await http.post(f"{server[1]}/hooks/numbers/in", json=[1])
        await ask("start_missed", MissedFilter(), limit=1)
        missed = (await ask("discard_missed", MissedFilter(), limit=1))["missed"][0]["id"]
        await ask("list_workflows")
        await ask("activate", "numbers")
        await ask("diff", [other, Text("connections: {shop: {url: 'https://shop.example'}}")])
        await ask("dry_run_deployment", [Text(other.text.replace("id: in,", "id: hook,"))])
        await ask("try_definition_on_run", run, other)
        await ask("try_definition_on_runs", other, RunQuery())
        await ask("explain_definition", other)
        await ask("list_names", other, EXAMPLES["path"])
        await ask("preview_expression", other, run, EXAMPLES["path"], "${{ input }}")
        await ask("list_failures", [run, failed])
        await ask("preview_incomplete", IncompleteFilter())
        await client.workflows.deploy(
            [Text(f"connections: {{shop: {{url: '{shop.route('/', Reply(503))}'}}}}")]
        )
        await client.runs.start(Text(ON_A_CONNECTION))
        [outage] = await eventually(outages)
        await eventually(client.outages.held)
        await ask("release", "https://bank.example")
        await ask("hold", "shop", reason="new disks")
        asking = (await client.runs.start(Text(ASKING)))["id"]
        await eventually(waits)
        await ask("list_waits")
        await ask("send_signal", asking, "approval", {"note": 1}, choice="pay", bundle=0)
        await ask("set_state", "numbers", {"cursor": {"page": 2}}, reason="by hand")
        await ask("show_state", "numbers")
        erasable = Text(f"name: person\nsettings: {{erasable: true}}\n{STOP}")
        person = (await client.runs.wait((await client.runs.start(erasable))["id"]))["id"]
        await ask("erase", [person, run])
        await ask("show_run", person)
        await ask("undeploy", "numbers")
        await ask("list_revisions", "numbers")
        await ask("deploy", [f"numbers@{revision}"])
        given = {"run": run, "step": first["step"], "record": first["id"], "missed": missed}
        given |= {"name": "numbers", "revision": revision, "slug": "http-request"}
        given |= {"outage": outage["id"], "connection": "shop", "seq": 1}
        for name, operation in OPERATIONS.items():
            if name not in answers and not operation.streams and operation.answer not in (Download, Html):
                await ask(
                    name, *(given[each.name] for each in operation.parameters if each.default is REQUIRED)
                )


async def test_a_lone_word_stands_for_a_list_of_one(server):
    async with both_clients(server, "operator") as clients:
        run = (await clients[0].runs.start(DEFINITION))["id"]
        await clients[0].runs.wait(run)
        for client in clients:
            pages = [
                await client.runs.list(RunFilter(ids=run, statuses="succeeded")),
                await client.runs.steps(run, StepFilter(statuses="succeeded")),
                await client.runs.history(run, types="RunStarted"),
            ]
            assert [len(page["items"]) for page in pages] == [1, 1, 1]
            assert len([event async for event in client.runs.follow(run, types="RunStarted")]) == 1


async def test_a_text_is_a_path_to_a_client_and_never_to_a_server(server, tmp_path):
    (path := tmp_path / "orders.yaml").write_text(DEFINITION.text)
    async with both_clients(server, "operator") as clients, httpx.AsyncClient(trust_env=False) as http:
        for client in clients:
            assert (await client.validate(str(path)))["workflow"] == "orders"
            assert [each["name"] for each in await client.workflows.deploy([str(path)])] == ["orders"]
        for definition in (str(path), {"text": "", "filename": str(path)}):
            url, body = f"{server[1]}/api/v1/validate", {"definition": definition}
            assert (await http.post(url, json=body, headers=bearer(VIEWER))).json()["workflow"] is None


async def test_all_trials_are_of_the_file_as_it_was_at_first(server, tmp_path, monkeypatch):
    monkeypatch.setattr("mulligan.operations.replay.trials._TRIALS_AT_ONCE", 1)
    path = tmp_path / "orders.yaml"
    async with both_clients(server, "operator") as clients:
        for client in clients:
            await client.runs.wait((await client.runs.start(DEFINITION))["id"])
        for client in clients:
            path.write_text(DEFINITION.text)
            alike = []
            async for trial in client.replay.trials(path):
                path.write_text(DEFINITION.text.replace("1", "2"))
                alike.append(trial["same"])
            assert alike == [True, True]


async def test_a_stopping_server_takes_a_cancel_and_is_not_flooded_by_a_wait(server, shop, monkeypatch):
    (service, url), gate = server, Event()
    asleep = "{id: nap, nodeSlug: wait, config: {seconds: 3600}}"
    undo = f"{{nodeSlug: http-request, config: {{url: '{shop.route('/undo', Reply(gate=gate))}'}}}}"
    text = f"name: nap\nnodes: [{{id: a, nodeSlug: set, config: {{value: 1}}, undo: {undo}}}, {asleep}]"
    async with both_clients(server, "operator") as (_, remote), httpx.AsyncClient(trust_env=False) as http:
        run = (await remote.runs.start(Text(text + "\nedges: [{from: a, to: nap}]")))["id"]
        async with aclosing(remote.runs.follow(run, types=["WaitStarted"])) as events:
            await anext(events)
        service.session.stopping = True
        order = {"json": {"rollback": True}, "headers": bearer(OPERATOR)}
        assert (await http.post(f"{url}/api/v1/runs/{run}/cancel", **order)).status_code == 202
        asked, answer = [], Connection._answer
        monkeypatch.setattr(Connection, "_answer", lambda *given: asked.append(given) or answer(*given))
        assert (await remote.runs.wait(run, timeout_seconds=0.4))["status"] == "running"
        assert len(asked) <= 2
        gate.set()
        assert (await remote.runs.wait(run))["status"] == "cancelled"


async def test_a_viewer_is_refused_just_what_takes_an_operator(server):
    async with both_clients(server, "viewer") as clients, httpx.AsyncClient(trust_env=False) as http:
        for operation in OPERATIONS.values():
            path = re.sub("{.*?}", "1", operation.path)
            request = http.stream(operation.method, f"{server[1]}/api/v1{path}", headers=bearer(VIEWER))
            async with request as response:
                assert (response.status_code == 403) == (operation.role == "operator"), operation.name
            if operation.role == "operator":
                for client in clients:
                    refusal = "forbidden", "The token 'viewer' is a viewer's, and cannot act."
                    assert await outcome(client, operation) == refusal, operation.name


async def test_a_wait_with_a_timeout_gives_the_run_as_it_is_and_a_cancel_waits_for_its_end(server):
    asleep = Text("name: nap\nnodes: [{id: nap, nodeSlug: wait, config: {seconds: 3600}}]")
    async with both_clients(server, "operator") as clients:
        for client in clients:
            run = (await client.runs.start(asleep))["id"]
            assert (await client.runs.wait(run, timeout_seconds=0.1))["status"] == "running"
            assert (await client.runs.cancel(run))["status"] == "cancelled"


@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("list_runs", RunFilter(ids=("a", "b"), statuses=("failed",), ended_since=1, deployed=False)),
        ("list_steps", StepFilter(ids=(1, 2), bundle=(2, 0), phase="undo", troubled=True)),
        ("list_steps", StepFilter(bundle=())),
        ("list_incomplete", IncompleteFilter()),
        ("list_incomplete", IncompleteFilter(statuses=(), since=0, until=1_700_000_000_123_456)),
        ("list_missed", MissedFilter(statuses=("started", "discarded"), reason="overlap")),
        ("list_waits", WaitFilter(run="a", step=0, signal="approval")),
        ("list_outages", OutageFilter(statuses=("open",), far_side="shop", since=1)),
    ],
)
def test_a_server_reads_a_filter_as_the_client_had_it(name, only):
    operation = OPERATIONS[name]
    arguments = {each.name: each.default for each in operation.parameters if each.default is not REQUIRED}
    arguments["only"] = only
    request = request_model(operation).model_validate_json(json.dumps(request_for(arguments, operation)))
    assert arguments_in(request, operation) == arguments


async def test_what_needs_the_stores_is_refused_by_a_remote_client(server):
    async with both_clients(server, "operator") as (_, remote):
        with pytest.raises(RefusedError, match="use a local `Client`"):
            async with remote.analytics.subscribe("billing") as events:
                await anext(events)
