"""What reaches the log, the projections and the payload store, and what never does."""

import base64
import json
from pathlib import Path
from urllib.parse import quote

import asyncpg
from aiokafka import AIOKafkaConsumer, TopicPartition

from tests.support.command import Mulligan
from tests.support.http_server import Reply
from tests.support.installations import SECRET


async def topic_records(settings, topic):
    """As anybody's consumer would read them."""
    consumer = AIOKafkaConsumer(
        bootstrap_servers=settings["MULLIGAN_KAFKA"], isolation_level="read_committed"
    )
    async with consumer:
        name = f"{settings['MULLIGAN_NAMESPACE']}.{topic}"
        partitions = [TopicPartition(name, number) for number in range(int(settings["MULLIGAN_PARTITIONS"]))]
        consumer.assign(partitions)
        await consumer.seek_to_beginning()
        records = []
        for partition, end in (await consumer.end_offsets(partitions)).items():
            while await consumer.position(partition) < end:
                records += (await consumer.getmany(partition, timeout_ms=200)).get(partition, [])
        return records


def payload_folder(mulligan):
    return Path(mulligan.settings.get("MULLIGAN_PAYLOADS", mulligan.folder / ".mulligan"))


async def everything_stored(mulligan):
    parts = [file.read_bytes() for file in payload_folder(mulligan).rglob("*") if file.is_file()]
    if mulligan.on_kafka:
        for topic in ("events", "commands"):
            parts += [record.value for record in await topic_records(mulligan.settings, topic)]
        schema = mulligan.settings["MULLIGAN_NAMESPACE"]
        database = await asyncpg.connect(mulligan.settings["MULLIGAN_DATABASE"])
        tables = await database.fetch("select tablename from pg_tables where schemaname = $1", schema)
        assert tables
        for (table,) in tables:
            rows = await database.fetch(f'select * from "{schema}"."{table}"')
            parts += [cell if isinstance(cell, bytes) else str(cell).encode() for row in rows for cell in row]
        await database.close()
    return b"\n".join(parts)


async def test_a_secret_reaches_the_far_side_and_no_store_even_when_it_is_echoed(mulligan, shop):
    forms = [SECRET, quote(SECRET, safe=""), base64.b64encode(SECRET.encode()).decode()]
    shop.route("/small", Reply(200, {"seen": forms, "marker": "in-the-log"}))
    shop.route("/large", Reply(200, {"seen": forms, "marker": "in-a-payload", "padding": "x" * 100_000}))
    shop.route("/refuses", Reply(401, f"bad key {SECRET}"))
    path = mulligan.workflow(
        """
        nodes:
          - {id: each, nodeSlug: for-each, config: {items: [small, large, refuses]}}
          - id: call
            nodeSlug: http-request
            config: {url: "${{ vars.shop }}/${{ item }}", auth: {bearer: "${{ secrets.API_KEY }}"}}
            onError: break
        edges:
          - {from: each, port: item, to: call}
        """,
        shop=shop.url,
    )

    result = mulligan("run", path, "--json", exits=3)

    assert {request.headers["Authorization"] for request in shop.requests()} == {f"Bearer {SECRET}"}
    shown = result.out + result.err + mulligan("history", result.json()["id"], "--json").out
    stored = await everything_stored(mulligan)
    assert b"in-the-log" in stored
    assert b"in-a-payload" in stored
    for form in forms:
        assert form not in shown
        assert form.encode() not in stored


def test_large_values_go_to_the_payload_store_and_come_back_whole(mulligan):
    rows = [{"sku": f"sku-{number}", "name": "größe\0" * 50} for number in range(4000)]
    (mulligan.folder / "rows.json").write_text(json.dumps(rows))
    path = mulligan.workflow("nodes: [{id: last, nodeSlug: set, config: {value: '${{ input[1:] }}'}}]")

    run = mulligan.json("run", path, "--input", "@rows.json")

    assert run["outputs"] == {"last": rows[1:]}
    stored = [
        file for file in payload_folder(mulligan).rglob("*") if run["id"] in str(file) and file.is_file()
    ]
    assert sum(file.stat().st_size for file in stored) > 2_000_000


async def test_a_plain_kafka_consumer_sees_every_attempt_once(shared_namespace, tmp_path, shop):
    shop.route("/flaky", Reply(503), Reply(drop=True), Reply())
    with Mulligan(tmp_path, **shared_namespace) as mulligan:
        path = mulligan.workflow(
            """
            nodes:
              - id: get
                nodeSlug: http-request
                config: {url: "${{ vars.shop }}/flaky"}
                retry: {backoffSeconds: 0}
            """,
            shop=shop.url,
        )
        run = mulligan.json("run", path)
        history = [event["type"] for event in mulligan.events(run["id"])]

    records = await topic_records(shared_namespace, "events")

    types = [dict(record.headers)["type"].decode() for record in records if record.key.decode() == run["id"]]
    assert types == history
    assert (types.count("AttemptStarted"), types.count("AttemptFailed")) == (3, 2)
