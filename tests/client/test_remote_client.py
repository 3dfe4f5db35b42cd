import asyncio
import signal
from contextlib import aclosing

import pytest

from mulligan.client import every
from mulligan.client.filters import IncompleteFilter, MissedFilter, RunFilter, StepFilter
from mulligan.client.remote import RemoteClient, Text
from mulligan.compiler.problems import DefinitionError
from mulligan.core.errors import RefusedError, UnreachableError
from mulligan.operations.arguments.filters import instant_of
from tests.support.api import DEPLOYER, TOKENS, VIEWER
from tests.support.command import eventually
from tests.support.http_server import Reply, closed_port
from tests.support.workflows import ECHO, HOOK, NUMBERS, SLEEP


@pytest.fixture
async def remote(api):
    async with RemoteClient(api.url, DEPLOYER) as client:
        yield client


async def test_a_run_is_started_followed_corrected_and_looked_at(api, remote, tmp_path):
    path = tmp_path / "numbers.yaml"
    path.write_text(api.definition(NUMBERS), encoding="utf-16")
    run = (await remote.runs.start(path, [1, "x\u2028y", "z"]))["id"]
    followed = [event async for event in remote.runs.follow(run)]
    assert followed == [event async for event in every(remote.runs.history, run)] == api.events(run)
    assert (await remote.runs.wait(run))["status"] == "warning"
    [step] = (await remote.runs.steps(run, StepFilter(node="read", bundle=(0,))))["items"]
    assert step["output"] == 1
    assert [each["node"] for each in (await remote.runs.steps(run, StepFilter(bundle=())))["items"]] == [
        "each"
    ]
    only = IncompleteFilter(run=run, since=instant_of("1h"))
    assert [cause["count"] for cause in await remote.incomplete.groups(only)] == [2]
    [group] = await remote.incomplete.groups(only)
    first, second = (await remote.incomplete.list(IncompleteFilter(run=run, cause=group["cause"])))["items"]
    lately = RunFilter(cause=group["cause"], not_retried=True, ended_since=instant_of("1h"))
    assert [each["id"] for each in (await remote.runs.list(lately))["items"]] == [run]
    assert (await remote.incomplete.show(first["id"]))["item"] == "x\u2028y"
    assert (await remote.incomplete.resume([first["id"]], edit={"item": 2}))["open"] == 0
    preview = await remote.incomplete.discard(only, dry_run=True)
    assert [record["id"] for record in preview["records"]] == [second["id"]]
    await remote.runs.resume(run, definition=Text(api.definition(NUMBERS.replace(" | int", ""))))
    ended = await remote.runs.wait(run)
    assert (await remote.runs.list(RunFilter(workflow=api.name, statuses=("succeeded",))))["items"] == [ended]
    assert (await remote.runs.list(RunFilter(ids=())))["items"] == []


async def test_workflows_and_their_missed_runs_are_managed(api, remote):
    definition = Text(api.definition(HOOK + SLEEP))
    [deployed] = await remote.workflows.deploy([definition])
    assert deployed["revision"] == (await remote.validate(definition))["revision"]
    assert deployed in await remote.workflows.list()
    assert (await remote.workflows.deactivate(api.name))["deactivation"]["actor"] == "ci"
    run, only = api.fire(), MissedFilter(workflow=api.name)
    api.fire()
    missed = eventually(lambda: len(found := api.missed()) == 2 and found)
    assert (await remote.missed.list(only))["items"] == missed
    await remote.missed.start(only, limit=1, detach=True)
    assert (await remote.missed.discard(only))["firings"] == 1
    assert (await remote.missed.show(missed[0]["id"]))["run"] == run
    assert (await remote.runs.cancel(run))["status"] == "cancelled"
    assert (await remote.runs.retry(run))["retryOf"] == run
    await remote.workflows.activate(api.name)
    assert (await remote.workflows.show(api.name))["active"]


async def test_it_raises_the_errors_of_the_local_client(any_api, shop):
    async with RemoteClient(any_api.url, DEPLOYER) as remote:
        with pytest.raises(DefinitionError) as caught:
            await remote.runs.start(Text("name: a\nnodes: [{id: a, nodeSlug: sett}]", "a.yaml"))
        assert [(each.file, each.line) for each in caught.value.problems] == [("a.yaml", 2)]
        for name in ("zzz", "../workflows", "..", "", "a?b#c"):
            with pytest.raises(RefusedError) as caught:
                await remote.runs.show(name)
            assert caught.value.code == "not-found"
    for url, token, error, named in [
        (any_api.url, VIEWER, RefusedError, "cannot act"),
        (any_api.url, "wrong", RefusedError, "token"),
        (shop.url, VIEWER, RefusedError, "not as Mulligan"),
        (f"http://127.0.0.1:{closed_port()}", VIEWER, UnreachableError, "No answer"),
    ]:
        async with RemoteClient(url, token) as remote:
            with pytest.raises(error, match=named):
                await remote.runs.start("any")


async def test_a_refusal_brings_its_remedy_as_data(any_api, shop):
    url = shop.route("/charge", Reply(500))
    charge = f"name: a\nnodes: [{{id: a, nodeSlug: http-request, config: {{method: POST, url: '{url}'}}}}]"
    async with RemoteClient(any_api.url, DEPLOYER) as remote:
        run = await remote.runs.wait((await remote.runs.start(Text(charge)))["id"])
        with pytest.raises(RefusedError, match="use `force`") as caught:
            await remote.runs.resume(run["id"])
    assert caught.value.remedy.kind == "force"


async def test_a_stream_and_a_wait_outlast_a_restart_of_the_server(plain, serve):
    api = serve(plain)
    async with (
        RemoteClient(api.url, DEPLOYER) as remote,
        aclosing(remote.events(types=["RunStarted"], from_start=True)) as events,
    ):
        first = await remote.runs.start(Text(api.definition(SLEEP)))
        assert (await anext(events))["run"] == first["id"]
        waiting = asyncio.create_task(remote.runs.wait(first["id"]))
        api.process.send(signal.SIGTERM)
        await asyncio.to_thread(api.process.finish)
        second = plain.json("run", plain.workflow(ECHO))
        plain.start("serve", "--port", api.http.base_url.port, **TOKENS)
        assert (await anext(events))["run"] == second["id"]
        await remote.runs.cancel(first["id"])
        assert (await waiting)["status"] == "cancelled"
