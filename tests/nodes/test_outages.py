"""Each protocol waits out an outage of its real server, under a real engine."""

import json
from dataclasses import replace

import asyncpg
import boto3
import pytest

from mulligan.client import Client
from tests.support.clients import define, embedded
from tests.support.http_server import Reply
from tests.support.relay import Relay
from tests.support.s3_server import s3_server
from tests.support.sftp_server import SftpServer
from tests.support.smtp_server import SmtpServer
from tests.support.waiting import eventually

__all__ = ["define", "embedded"]

ROWS = [f"row{number}" for number in range(4)]


@pytest.fixture
async def client(embedded):
    async with Client(replace(embedded, nodes="tests.runtime.sample_nodes"), "ada") as own:
        yield own


@pytest.fixture
def waits_out(client, define):
    """Feeds the rows to a node whose relay opens only once it is held."""

    async def feed(relay, scheme, slug, config, **keys):
        each = {"id": "each", "nodeSlug": "for-each", "config": {"items": ROWS, "concurrency": 3}}
        retry = {"maxAttempts": 3, "backoffSeconds": 0.01}
        push = {"id": "push", "nodeSlug": slug, "config": config, "retry": retry, "onError": "break", **keys}
        run = (await client.runs.start(define(each, push)))["id"]

        async def events(kind):
            return (await client.runs.history(run, types=[kind], limit=1000))["items"]

        held = await eventually(lambda: events("StepHeld"))
        assert held[0]["farSide"] == f"{scheme}://{relay.address}"
        await relay.open()

        async def is_done():
            return (await client.runs.wait(run))["incomplete"] == 0

        await eventually(is_done)
        assert await events("StepReleased")

    return feed


@pytest.mark.parametrize("on_connection", [False, True])
async def test_sql(waits_out, client, services, namespace, tmp_path, on_connection):
    database = await asyncpg.connect(services.database)
    await database.execute(f"CREATE SCHEMA {namespace}; CREATE TABLE {namespace}.a (sku text)")
    try:
        async with Relay(services.database) as relay:
            config = {"query": f"INSERT INTO {namespace}.a VALUES ($1)", "params": ["${{ item }}"]}
            if on_connection:
                (tmp_path / "db.json").write_text(json.dumps({"connections": {"db": {"url": relay.url}}}))
                await client.workflows.deploy([tmp_path / "db.json"])
                await waits_out(relay, "postgresql", "sql", config, connection="db")
            else:
                await waits_out(relay, "postgresql", "sql", config | {"database": relay.url})
        assert sorted(row["sku"] for row in await database.fetch(f"SELECT * FROM {namespace}.a")) == ROWS
    finally:
        await database.execute(f"DROP SCHEMA {namespace} CASCADE")
        await database.close()


async def test_sftp(waits_out, tmp_path):
    with SftpServer(tmp_path / "sftp") as server:
        async with Relay(server.url) as relay:
            config = {"path": relay.url + "/${{ item }}", "content": "x", "sftp": server.access}
            await waits_out(relay, "sftp", "write-file", config)
    assert sorted(path.name for path in server.root.iterdir()) == ROWS


async def test_s3(waits_out):
    server = s3_server()
    bucket = server.bucket()
    async with Relay(server.endpoint) as relay:
        access = {"endpoint": relay.url, "accessKeyId": "key", "secretAccessKey": "secret"}
        config = {"path": f"s3://{bucket}/" + "${{ item }}", "rows": [{"a": 1}], "s3": access}
        await waits_out(relay, "http", "write-csv", config)
    s3 = boto3.Session("key", "secret", region_name="us-east-1").client("s3", endpoint_url=server.endpoint)
    assert [each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]] == ROWS


async def test_mail(waits_out):
    with SmtpServer() as server:
        async with Relay(server.url) as relay:
            config = {"smtp": relay.url, "from": "a@shop.test", "to": "b@shop.test", "subject": "${{ item }}"}
            await waits_out(relay, "smtp", "send-email", config)
    assert sorted(mail.message["Subject"] for mail in server.mails) == ROWS


async def test_a_prompt(waits_out, server):
    server.route("/chat/completions", Reply(body={"choices": [{"message": {"content": "Hello"}}]}))
    async with Relay(server.url) as relay:
        await waits_out(
            relay, "http", "ai-prompt", {"baseUrl": relay.url, "model": "m", "prompt": "${{ item }}"}
        )
    assert sorted(each.json()["messages"][0]["content"] for each in server.requests()) == ROWS


@pytest.mark.parametrize("slug", ["test:call", "test:blocking-call"])
async def test_an_own_node(waits_out, server, slug):
    async with Relay(server.route("/charge")) as relay:
        await waits_out(relay, "http", slug, {"url": relay.url, "value": "${{ item }}"})
    assert sorted(each.body.decode() for each in server.requests()) == ROWS
