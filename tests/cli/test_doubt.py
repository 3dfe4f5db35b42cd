"""What follows an attempt of unknown effect: after a crash, a resume, a retry and an upgrade."""

import asyncio
import json
import threading
from contextlib import contextmanager
from dataclasses import replace

import asyncpg
import asyncssh
import pytest

from mulligan.client import Settings
from mulligan.nodes.builtin.sql import query, statements
from tests.cli.test_recovery import finish_on_another, start_on_an_engine
from tests.support.http_server import Reply
from tests.support.service import Service
from tests.support.sftp_server import SftpServer

CHARGE_AND_DELETE = """
nodes:
  - id: charge
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.shop }}/charge"}
    idempotencyKey: order-7
    retry: {backoffSeconds: 0}
  - id: remove
    nodeSlug: http-request
    config: {method: DELETE, url: "${{ vars.shop }}/cart"}
    retry: {backoffSeconds: 0}
"""
AFTER_A_RESERVATION = """
nodes:
  - id: reserve
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.shop }}/stock"}
    undo: {nodeSlug: http-request, config: {method: PUT, url: "${{ vars.shop }}/stock"}}
  - id: remove
    nodeSlug: http-request
    config: {method: DELETE, url: "${{ vars.shop }}/cart"}
    retry: {maxAttempts: 1}
edges:
  - {from: reserve, to: remove}
"""
TICKS = """
nodes:
  - id: once
    nodeSlug: sql
    config: {database: "${{ vars.database }}", query: "SELECT tick('once')"}
    retry: {backoffSeconds: 0}
    onError: break
  - id: again
    nodeSlug: sql
    config: {database: "${{ vars.database }}", query: "SELECT tick('again')"}
    retry: {backoffSeconds: 0}
    repeatable: true
    onError: ignore
"""
CALL_THEN_REPORT = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: [1]}}
  - {id: call, nodeSlug: sql, config: {database: "${{ vars.database }}", query: "SELECT harmless_by_name()"}}
  - {id: report, nodeSlug: http-request, config: {url: "${{ vars.shop }}/report"}}
"""
REPORT_THEN_CALL = """
nodes:
  - {id: report, nodeSlug: http-request, config: {url: "${{ vars.shop }}/report"}, onError: break}
  - {id: call, nodeSlug: sql, config: {database: "${{ vars.database }}", query: "SELECT harmless_by_name()"}}
edges: [{from: report, to: call}]
"""


def test_after_a_crash_a_conflict_is_waited_out_and_a_delete_finds_its_work_done(isolated, shop):
    never = threading.Event()
    shop.route("/charge", Reply(gate=never), Reply(409), Reply(201))
    shop.route("/cart", Reply(gate=never), Reply(404))
    engine = start_on_an_engine(isolated, isolated.workflow(CHARGE_AND_DELETE, shop=shop.url))
    shop.wait_for("/charge")
    shop.wait_for("/cart")

    engine.kill()
    run = finish_on_another(isolated)

    assert (run["status"], len(shop.requests("/charge")), len(shop.requests("/cart"))) == ("succeeded", 3, 2)


@contextmanager
def killed_between_two_renames(isolated, folder, node, **config):
    """The server, and the run that was to replace its `a.csv`. `~` in the config is the server."""
    aside, killed = threading.Event(), threading.Event()

    class Slow(asyncssh.SFTPServer):
        def posix_rename(self, old, new):
            raise asyncssh.SFTPOpUnsupported("no")

        async def rename(self, old, new):
            super().rename(old, new)
            aside.set()
            await asyncio.to_thread(killed.wait, 60)

    with SftpServer(folder / "root", Slow) as server:
        (server.root / "a.csv").write_text("old")
        (server.root / "a.csv").chmod(0o600)
        (server.root / "b.csv").write_text("new")
        config = json.dumps(config | {"overwrite": True, "sftp": server.access}).replace(
            '"~', f'"{server.url}'
        )
        path = isolated.workflow(f"nodes: [{{id: put, nodeSlug: {node}, config: {config}}}]")
        engine = start_on_an_engine(isolated, path)
        assert aside.wait(60)
        engine.kill()
        killed.set()
        assert [each.read_text() for each in server.root.glob(".mulligan-*.a.csv.old")] == ["old"]
        assert not (server.root / "a.csv").exists()
        if isolated.on_kafka:
            isolated.serve()
        [run] = isolated.list("runs")
        yield server, run["id"]


def contents(server):
    return {each.name: each.read_text() for each in server.root.iterdir()}


def test_a_replace_that_is_killed_between_its_two_renames_is_finished_by_a_resume(isolated, tmp_path):
    write = {"path": "~/a.csv", "content": "new"}
    with killed_between_two_renames(isolated, tmp_path, "write-file", **write) as (server, run):
        isolated("wait", run, exits=1)
        isolated("resume", run, "--force")
    assert contents(server) == {"a.csv": "new", "b.csv": "new"}
    assert (server.root / "a.csv").stat().st_mode & 0o777 == 0o600


def test_a_move_that_is_killed_between_its_two_renames_finishes_by_itself(isolated, tmp_path):
    move = {"from": "~/b.csv", "to": "~/a.csv"}
    with killed_between_two_renames(isolated, tmp_path, "move-file", **move) as (server, run):
        isolated("wait", run)
    assert contents(server) == {"a.csv": "new"}


def test_a_resume_keeps_the_doubt_about_a_step_although_it_does_over_what_led_to_it(mulligan, shop):
    shop.route("/stock", Reply())
    shop.route("/cart", Reply(drop=True), Reply(404))
    run = mulligan.json("run", mulligan.workflow(AFTER_A_RESERVATION, shop=shop.url), exits=1)

    assert mulligan.json("resume", run["id"])["status"] == "succeeded"
    assert (len(shop.requests("/stock")), len(shop.requests("/cart"))) == (3, 2)


def test_a_retry_waits_out_a_conflict_with_the_request_of_the_run_before_it(mulligan, shop):
    shop.route("/charge", *[Reply(504)] * 3, Reply(409), Reply(201))
    shop.route("/cart", Reply())
    run = mulligan.json("run", mulligan.workflow(CHARGE_AND_DELETE, shop=shop.url), exits=1)

    assert mulligan.json("retry", run["id"])["status"] == "succeeded"
    assert [request.headers["Idempotency-Key"] for request in shop.requests("/charge")] == ["order-7"] * 5


@pytest.mark.parametrize("deployed", [False, True])
def test_a_retry_takes_over_the_doubt_about_a_delete_and_makes_up_none(mulligan, shop, deployed):
    shop.route("/stock", Reply())
    path = mulligan.workflow(AFTER_A_RESERVATION, shop=shop.url)
    if deployed:
        mulligan("deploy", path)
    for answer, status in ((Reply(404), "failed"), (Reply(drop=True), "succeeded")):
        shop.route("/cart", answer)
        first = mulligan.json("run", mulligan.name if deployed else path, exits=1)
        shop.route("/cart", Reply(404))
        assert mulligan.json("retry", first["id"], exits=None)["status"] == status


class Ticks:
    """`tick` advances a sequence, which no rollback undoes, and then fails as a deadlock does."""

    def __init__(self, database, schema):

        self.url = f"{database}?search_path={schema}"

    def ask(self, method, query):
        async def ask():
            connection = await asyncpg.connect(self.url)
            try:
                return await getattr(connection, method)(query)
            finally:
                await connection.close()

        return asyncio.run(ask())

    def count(self, name):
        return self.ask("fetchval", f"SELECT last_value * is_called::int FROM {name}")


@pytest.fixture
def ticks(services, namespace):
    ticks = Ticks(services.database, namespace)
    ticks.ask(
        "execute",
        f"""
        CREATE SCHEMA {namespace}; CREATE SEQUENCE once; CREATE SEQUENCE again;
        CREATE FUNCTION tick(name text) RETURNS void LANGUAGE plpgsql
            AS $$ BEGIN PERFORM nextval(name); RAISE SQLSTATE '40P01'; END $$;
        CREATE FUNCTION harmless_by_name() RETURNS bigint LANGUAGE sql AS $$ SELECT nextval('once') $$""",
    )
    yield ticks
    ticks.ask("execute", f"DROP SCHEMA {namespace} CASCADE")


def as_the_first_release(isolated, monkeypatch, work):
    """An engine in this process that takes every call for harmless, and never looks at a plan again."""
    reach_of = query.reach_of  # imported before the patch, which is for the verdict alone

    async def serve():
        environment = {"MULLIGAN_HOME": str(isolated.folder / ".mulligan"), **isolated.settings}
        async with Service(Settings.from_environment(environment)) as service:
            return await work(service.client)

    with monkeypatch.context() as patch:
        patch.setattr(statements, "reach_of", lambda text: replace(reach_of(text), reads_only=True))
        patch.setattr("mulligan.compiler.overruled._overruled", lambda *_: set())
        return asyncio.run(serve())


def run_by_the_first_release(isolated, monkeypatch, path):
    async def run_it(client):
        await client.workflows.deploy([path])
        run = await client.runs.start(isolated.name)
        return await client.runs.wait(run["id"])

    run = as_the_first_release(isolated, monkeypatch, run_it)
    if isolated.on_kafka:
        isolated.serve()
    return run


def test_a_deployed_revision_stops_repeating_a_call_that_it_took_for_harmless(isolated, ticks, monkeypatch):
    path = isolated.workflow(TICKS, database=ticks.url)
    [old] = as_the_first_release(isolated, monkeypatch, lambda client: client.workflows.deploy([path]))
    if isolated.on_kafka:
        isolated.serve()

    run = isolated.json("run", isolated.name, exits=None)

    assert (run["status"], run["revision"]) == ("warning", old["revision"])
    assert (ticks.count("once"), ticks.count("again")) == (1, 3)
    assert "--force" in isolated("resume", run["id"], exits=None).err
    assert ticks.count("once") == 1
    isolated("resume", run["id"], "--force", exits=None)
    assert ticks.count("once") == 2
    isolated("replay", run["id"])


@pytest.mark.parametrize("deployed_again", [False, True])
def test_a_call_that_the_first_release_left_in_doubt_is_repeated_only_by_force(
    isolated, ticks, monkeypatch, deployed_again
):
    path = isolated.workflow(TICKS, database=ticks.url)
    run = run_by_the_first_release(isolated, monkeypatch, path)

    if deployed_again:
        isolated("deploy", path)
    assert "--force" in isolated("retry", run["id"], exits=None).err
    isolated("resume", run["id"], exits=None)
    assert ticks.count("once") == 3
    assert isolated.events(run["id"], "AttemptFailed")[-1]["error"]["code"] == "RUNS_ONCE"
    isolated("resume", run["id"], "--force", exits=None)
    assert ticks.count("once") == 4
    if not deployed_again:
        isolated("replay", run["id"])


def test_a_dry_run_knows_what_a_retry_in_the_first_release_has_done(isolated, shop, ticks, monkeypatch):
    shop.route("/report", Reply(400), Reply())
    path = isolated.workflow(REPORT_THEN_CALL, database=ticks.url, shop=shop.url)

    async def run_and_retry(client):
        run = await client.runs.wait((await client.runs.start(path))["id"])
        await client.runs.wait((await client.runs.retry(run["id"]))["id"])

    as_the_first_release(isolated, monkeypatch, run_and_retry)
    if isolated.on_kafka:
        isolated.serve()

    for flags in (["--dry-run"], []):
        report = isolated.json("incomplete", "resume", "--all", *flags, exits=None)
        assert (report["skipped"], ticks.count("once")) == (1, 1), flags


@pytest.mark.parametrize(
    "edges",
    [
        "[{from: each, port: item, to: call}, {from: each, port: done, to: report}]",
        "[{from: each, port: done, to: call}, {from: call, to: report}]",
    ],
    ids=["in a loop", "after it"],
)
def test_a_call_that_succeeded_in_the_first_release_is_done_over_only_by_force(
    isolated, shop, ticks, monkeypatch, edges
):
    shop.route("/report", Reply(400))
    path = isolated.workflow(f"{CALL_THEN_REPORT}edges: {edges}", database=ticks.url, shop=shop.url)
    run = run_by_the_first_release(isolated, monkeypatch, path)

    assert "step 'call'" in isolated("resume", run["id"], "--from", "each", exits=2).err
    assert ticks.count("once") == 1
    isolated("resume", run["id"], "--from", "each", "--force", exits=1)
    assert ticks.count("once") == 2
