import asyncio
import subprocess
import sys
from dataclasses import replace

import asyncpg
import pytest
from aiokafka.admin import AIOKafkaAdminClient

from mulligan.client import Client
from mulligan.core.errors import UnreachableError
from mulligan.web.webhooks import firing
from scripts.services import Postgres, scratch_folder
from tests.support.http_server import Reply, closed_port
from tests.support.operating import echo, finished, node, post, refused
from tests.support.service import Service
from tests.support.waiting import eventually

RUN_AND_WAIT = """
import asyncio, sys
from pathlib import Path
from mulligan.client import Client, Settings

async def main():
    async with Client(Settings(home=Path(sys.argv[1]))) as client:
        run = await client.runs.start(Path(sys.argv[2]))
        print(run["id"], flush=True)
        await client.runs.wait(run["id"])

asyncio.run(main())
"""

LIST_RUNS = """
import asyncio, sys
from mulligan.client import Client

async def main():
    async with Client() as client:
        await client.runs.list()

asyncio.run(main())
print(*sys.modules)
"""


async def test_only_a_run_that_can_start_leaves_a_store_behind(embedded, define):
    async with Client(embedded) as client:
        assert await client.runs.list() == {"items": [], "cursor": None}
        with refused("not-found"):
            await client.runs.cancel("abc")
        with refused("bad-definition"):
            await client.runs.start(define(node("x", "sett")))
        assert not embedded.home.exists()
        run = await finished(client, define(echo()))
        assert (await client.runs.list())["items"] == [run]


def test_a_query_imports_no_engine_compiler_or_driver(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", LIST_RUNS], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    heavy = {"aiokafka", "asyncpg", "pydantic", "jinja2", "mulligan.nodes", "mulligan.consumers.engine"}
    assert "mulligan.operations.runs" in done.stdout.split()
    assert heavy.isdisjoint(done.stdout.split())


async def test_a_detached_run_attempts_nothing_until_an_engine_will_stay(embedded, define, server):
    path = define(post(server.route("/orders", Reply(201))))
    async with Client(embedded) as client:
        run = await client.runs.start(path, detach=True)
    async with Client(embedded) as client:
        assert (await client.runs.steps(run["id"]))["items"] == []
        assert (await client.runs.wait(run["id"]))["status"] == "succeeded"
    assert len(server.requests("/orders")) == 1


async def test_a_wait_takes_over_from_a_process_that_dies_meanwhile(embedded, define, server):
    url = server.route("/slow", Reply(delay_seconds=60), Reply(200, {"ok": True}))
    path = define(node("get", "http-request", {"url": url}, retry={"backoffSeconds": 0}))
    arguments = [sys.executable, "-c", RUN_AND_WAIT, embedded.home, path]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as owner:
        try:
            run = owner.stdout.readline().strip()
            server.wait_for("/slow", 1)
            async with Client(embedded) as client:
                waiting = asyncio.create_task(client.runs.wait(run))
                await asyncio.sleep(0.6)
                assert len(server.requests("/slow")) == 1
                owner.kill()
                assert (await waiting)["status"] == "succeeded"
                assert (await client.runs.history(run, types=["AttemptLost"]))["items"]
        finally:
            owner.kill()


async def test_a_wait_takes_over_from_a_service_that_stops(embedded, define):
    async with Client(embedded) as client:
        async with Service(embedded) as service:
            await eventually(service.store.log.served)
            run = await client.runs.start(define(node("nap", "wait", {"seconds": 1}), echo("done")))
            waiting = asyncio.create_task(client.runs.wait(run["id"]))
        assert (await waiting)["outputs"] == {"echo": "done"}


async def test_a_service_lets_an_attempt_finish_before_it_stops(settings, define, server):
    path = define(post(server.route("/orders", Reply(201, delay_seconds=0.5))))
    async with Service(settings) as service:
        run = await service.client.runs.start(path)
        await asyncio.to_thread(server.wait_for, "/orders", 1)
    async with Client(settings) as client:
        assert (await client.runs.show(run["id"]))["status"] == "succeeded"


async def test_commands_work_beside_an_engine_that_has_no_projector(settings, define):
    async with Service(settings, ["engine"]) as service, Client(settings) as client:
        await eventually(service.store.log.served)
        assert (await finished(client, define(echo()), 1))["outputs"] == {"echo": 1}


async def test_with_no_engine_on_kafka_nothing_is_sent(kafka, define, monkeypatch):
    async with Client(kafka) as client:
        with monkeypatch.context() as patch:
            patch.setattr("mulligan.service.waiting.STARTING_ENGINE_SECONDS", 0.2)
            with pytest.raises(UnreachableError, match="mulligan serve"):
                await client.runs.start(define(echo(), name="early"))
        async with Service(kafka):
            await finished(client, define(echo(), name="early", vars={"second": True}))
        store = await client.store()
        types = [
            r.type
            async for batch in store.log.read({0: 0, 1: 0}, await store.log.ends())
            for r in batch.records
        ]
        assert (types.count("RevisionRecorded"), types.count("RunStarted")) == (1, 1)


async def test_an_unreachable_database_is_named_without_its_password_and_no_topic_is_made(kafka, define):
    broken = replace(kafka, database=f"postgresql://ada:hunter22@127.0.0.1:{closed_port()}/orders")
    with pytest.raises(UnreachableError, match=r"127\.0\.0\.1") as caught:
        async with Service(broken):
            pass
    assert "hunter22" not in f"{caught.value} {broken!r}"
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka.kafka)
    await admin.start()
    try:
        assert not [topic for topic in await admin.list_topics() if topic.startswith(kafka.namespace)]
    finally:
        await admin.close()


async def test_an_unreachable_broker_is_named_and_no_schema_is_made(kafka):
    async with Client(replace(kafka, kafka=f"127.0.0.1:{closed_port()}")) as client:
        with pytest.raises(UnreachableError, match="Kafka"):
            await client.runs.list()
    connection = await asyncpg.connect(kafka.database)
    try:
        assert not await connection.fetch("SELECT 1 FROM pg_namespace WHERE nspname = $1", kafka.namespace)
    finally:
        await connection.close()


async def test_a_command_refuses_another_payload_store(kafka, tmp_path):
    async with Client(kafka) as first, Client(replace(kafka, payloads=str(tmp_path / "other"))) as second:
        await first.runs.list()
        with refused("payload-store"):
            await second.runs.list()


async def test_webhooks_are_accepted_while_postgres_is_down(kafka, define):
    hook = [{"id": "in", "type": "webhook", "public": True}]
    with scratch_folder() as folder, Postgres(folder) as postgres:
        async with Service(replace(kafka, database=postgres.url), drain_seconds=1) as service:
            await service.client.workflows.deploy([define(echo(), triggers=hook)])
            await service.webhooks.find("orders", "in")
            await asyncio.to_thread(postgres.kill)
            assert (await service.webhooks.find("orders", "in")).id == "in"
            run = await firing.fire(service, "orders", "in", 5)
            assert (await service.readiness())["database"]
            await asyncio.to_thread(postgres.start)

            async def succeeded():
                return [each for each in (await service.client.runs.list())["items"] if each["finishedAt"]]

            assert [(each["id"], each["outputs"]) for each in await eventually(succeeded)] == [
                (run, {"echo": 5})
            ]
