"""Kafka triggers on a real broker, with the service in this process."""

import asyncio
import base64
import json
import time
from itertools import pairwise

import pytest

from mulligan.client import Client, every
from mulligan.client.filters import MissedFilter, RunFilter
from mulligan.compiler.problems import DefinitionError
from mulligan.core.errors import RefusedError
from mulligan.service import feed
from mulligan.service.topics import reading_of
from tests.support.http_server import closed_port
from tests.support.service import Service
from tests.support.topics import Topic
from tests.support.waiting import eventually

ECHO = {"id": "echo", "nodeSlug": "set", "config": {"value": "${{ input }}"}}
embedded_only = pytest.mark.parametrize("settings", ["embedded"], indirect=True)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(feed, "PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(feed, "FULL_SECONDS", 0.01)


@pytest.fixture
def deploy(define, tmp_path):
    async def deploy(client, topic, *nodes, url=None, settings=None, **keys):
        connections = tmp_path / "connections.yaml"
        connections.write_text(json.dumps({"connections": {"events": {"url": url or topic.url}}}))
        trigger = {"id": "in", "type": "kafka", "topic": topic.name, "connection": "events", **keys}
        workflow = define(*nodes or [ECHO], triggers=[trigger], settings=settings or {})
        await client.workflows.deploy([connections, workflow])

    return deploy


async def runs(client):
    return [run async for run in every(client.runs.list, RunFilter(workflow="orders"))][::-1]


async def standing(client):
    return (await client.workflows.show("orders"))["topics"][0]


async def read_through(client, *offsets):
    """The payloads of all runs, in the order of their start, once the trigger has got so far."""

    async def look():
        if (await standing(client))["offsets"] == list(offsets):
            found = await runs(client)
            return all(run["status"] == "succeeded" for run in found) and [found]
        return None

    return [run["outputs"]["echo"] for run in (await eventually(look))[0]]


async def values_through(client, *offsets):
    return [payload["value"] for payload in await read_through(client, *offsets)]


async def missed(client):
    listed = [
        await client.missed.show(each["id"]) async for each in every(client.missed.list, MissedFilter())
    ]
    return sorted(listed, key=lambda each: each["payload"]["offset"])


async def trouble(client, words):
    async def look():
        return words in ((await standing(client))["trouble"] or "")

    await eventually(look)


async def test_each_record_after_the_deployment_is_one_run_in_its_partitions_order(service, topic, deploy):
    topic.create(2).send(b'"before"', partition=1)
    await deploy(service.client, topic)
    topic.send(b'{"cents": 12345678901234567890}', key=b"A-1", partition=1, headers={"From": b"shop"})
    topic.send(*(b"%d" % n for n in range(300)), partition=0)
    payloads = await read_through(service.client, 300, 2)
    assert [each["value"] for each in payloads if each["partition"] == 0] == list(range(300))
    assert [each for each in payloads if each["partition"] == 1] == [
        {
            "key": "A-1",
            "value": {"cents": 12345678901234567890},
            "headers": {"From": "shop"},
            "topic": topic.name,
            "partition": 1,
            "offset": 1,
        }
    ]
    assert (await service.client.audit.verify())["findings"] == []


async def test_latest_is_fixed_at_the_deployment_whatever_the_timestamps_and_though_nothing_serves(
    embedded, topic, deploy
):
    topic.create().send(b'"before"', timestamp=int(time.time() + 600) * 1000)
    async with Client(embedded) as client:
        await deploy(client, topic)
    topic.send(b'"after"', timestamp=int(time.time() - 600) * 1000)
    async with Service(embedded) as service:
        assert await values_through(service.client, 2) == ["after"]


async def test_a_deployer_who_cannot_ask_the_cluster_leaves_the_beginning_to_the_timestamps(
    embedded, topic, deploy
):
    topic.create().send(b'"before"')
    async with Client(embedded) as client:
        await deploy(client, topic, url=f"kafka://127.0.0.1:{closed_port()}")
    topic.send(b'"after"')
    async with Service(embedded) as service:
        await trouble(service.client, "nothing is listening there")
        await deploy(service.client, topic)
        assert await values_through(service.client, 2) == ["after"]
        await eventually(lambda: _is_well(service.client))


async def _is_well(client):
    return (await standing(client))["trouble"] is None


@embedded_only
async def test_a_redeployment_goes_on_and_a_changed_topic_begins_anew(service, services, topic, deploy):
    client, other = service.client, Topic(services.kafka).create()
    topic.create().send(b"1")
    other.send(b"-1", b"-2")
    await deploy(client, topic, **{"from": "earliest"})
    assert await values_through(client, 1) == [1]
    await deploy(client, other)
    topic.send(b"2")
    other.send(b"-3")
    assert await values_through(client, 3) == [1, -3]
    await deploy(client, topic, format="text", **{"from": "earliest"})
    assert await values_through(client, 2) == [1, -3, "2"]


@embedded_only
async def test_all_four_codecs_are_read(service, topic, deploy):
    await deploy(service.client, topic.create(), format="text")
    codecs = ("gzip", "snappy", "lz4", "zstd")
    for codec in codecs:
        topic.send(*[codec * 500] * 2, producer=topic.producer(compression_type=codec))
    assert await values_through(service.client, 8) == [codec * 500 for codec in codecs for _ in range(2)]


@embedded_only
async def test_only_committed_records_are_read_and_markers_are_no_loss(service, topic, deploy):
    await deploy(service.client, topic.create())
    producer = topic.producer(transactional_id=topic.name)
    producer.init_transactions()
    for value, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        topic.send(b"%d" % value, producer=producer)
        end()
    assert await values_through(service.client, 8) == [0, 2]
    assert (await missed(service.client), (await standing(service.client))["compacted"]) == ([], 0)


@embedded_only
async def test_tombstones_bytes_and_credentials(service, topic, deploy, monkeypatch):
    monkeypatch.setenv("MULLIGAN_SECRET_BANK", "correct-horse-battery")
    await deploy(service.client, topic.create(), keep="Page-Token")
    headers = [
        ("a", b"\xff"),
        ("b", None),
        ("c", b"1"),
        ("c", b"2"),
        ("Authorization", b"x"),
        ("page-token", b"7"),
    ]
    topic.send(None, key=b"\xfe\x00", headers=headers)
    topic.send(b'{"note": "use correct-horse-battery"}')
    tombstone, secret = await read_through(service.client, 2)
    assert (tombstone["key"], tombstone["value"]) == ({"base64": "/gA="}, None)
    assert tombstone["headers"] == {"a": {"base64": "/w=="}, "b": None, "c": ["1", "2"], "page-token": "7"}
    assert tombstone["withheld"] == {"headers": ["Authorization"]}
    assert secret["value"] == {"note": "use [secret]"}
    stored = (path.read_bytes() for path in service.settings.home.rglob("*") if path.is_file())
    assert not any(b"correct-horse" in content for content in stored)


async def test_a_record_that_cannot_be_decoded_is_missed_with_its_bytes_and_the_next_goes_on(
    service, topic, deploy
):
    client, huge = service.client, b'"%b"' % (b"x" * 11 * 1024**2)
    await deploy(client, topic.create(max_message_bytes=20 * 1024**2))
    bad = [b"{oops", b"\x00\xff", b"", b"[" * 300 + b"]" * 300, b'{"a": 1, "a": 2}', huge]
    producer = topic.producer(message_max_bytes=20 * 1024**2)
    topic.send(*bad, b'"%b"' % (b"y" * 100_000), producer=producer)
    topic.send(b"1", headers=[("name", b"1")])
    assert await values_through(client, 8) == ["y" * 100_000, 1]
    found = await missed(client)
    assert [base64.b64decode(each["payload"]["base64"]) for each in found] == bad
    assert {each["reason"] for each in found} == {"undecodable"}
    for each, words in zip(
        found, ["not JSON", "not UTF-8", "not JSON", "nested", "two different", "10 MB"], strict=True
    ):
        assert words in each["payload"]["problem"]
        assert "value" not in each["payload"]
    [run] = (await client.missed.start([found[0]["id"]]))["runs"]
    assert run["outputs"]["echo"] == found[0]["payload"]


@embedded_only
async def test_a_topic_that_comes_late_grows_and_is_made_again_is_read_whole(service, topic, deploy):
    client = service.client
    await deploy(client, topic)
    await trouble(client, f"There is no topic {topic.name}.")
    topic.create().send(b"1")
    topic.grow(2)
    topic.send(b"2", partition=1)
    assert sorted(await values_through(client, 1, 1)) == [1, 2]
    await client.workflows.deactivate("orders")
    topic.delete()
    topic.create().send(b"3", b"4", b"5")
    await client.workflows.activate("orders")
    assert (await values_through(client, 3))[2:] == [3, 4, 5]
    [gone] = await missed(client)
    assert "deleted and made again" in gone["payload"]["problem"]


async def test_a_backlog_waits_while_inactive_and_what_expires_meanwhile_is_a_missed_run(
    service, topic, deploy
):
    client = service.client
    await deploy(client, topic.create())
    await client.workflows.deactivate("orders")
    topic.send(b"0", b"1", b"2", b"3")
    await asyncio.sleep(1)
    assert (await runs(client), await missed(client)) == ([], [])
    topic.expire(before=2)
    await client.workflows.activate("orders")
    assert await values_through(client, 4) == [2, 3]
    [gone] = await missed(client)
    assert (gone["reason"], gone["payload"]["problem"]) == (
        "gone",
        "The offsets 0 to 1 expired or were deleted unread.",
    )
    with pytest.raises(RefusedError, match="can only be discarded"):
        await client.missed.start([gone["id"]], dry_run=True)
    assert (await client.missed.discard([gone["id"]]))["firings"] == 1


async def test_reading_waits_for_unfinished_runs(service, topic, deploy, monkeypatch):
    monkeypatch.setattr(feed, "MAX_UNFINISHED", 5)
    client = service.client
    await deploy(client, topic.create(), {"id": "nap", "nodeSlug": "wait", "config": {"seconds": 3600}})
    topic.send(*[b"1"] * 20)
    await trouble(client, "5 of its runs have not ended")
    first = await runs(client)
    assert len(first) == 5
    await client.runs.cancel(first[0]["id"])

    async def has_read_one_more():
        return (await standing(client))["offsets"] == [6]

    await eventually(has_read_one_more)
    assert len(await runs(client)) == 6


async def test_a_parked_key_and_runs_that_wait_for_a_signal_hold_up_no_other_record(
    service, topic, deploy, monkeypatch
):
    monkeypatch.setattr(feed, "MAX_BUSY", 3)
    divide = {"id": "a", "nodeSlug": "set", "config": {"value": "${{ 1 / input.value }}"}, "onError": "break"}
    ask = {"id": "ask", "nodeSlug": "wait-for-signal", "config": {"name": "go", "maxWaitSeconds": 3600}}
    client, by_value = service.client, {"sequential": "${{ trigger.payload.value }}"}
    await deploy(client, topic.create(), divide, ask, settings=by_value)
    topic.send(*[b"0"] * 6, *(b"%d" % number for number in range(1, 7)))

    async def all_others_wait():
        return len((await client.signals.list())["items"]) == 6

    await eventually(all_others_wait)
    assert [run["status"] for run in await runs(client)] == ["warning", *["queued"] * 5, *["running"] * 6]


async def test_runs_queued_behind_one_that_waits_hold_up_no_other_key(service, topic, deploy, monkeypatch):
    monkeypatch.setattr(feed, "MAX_BUSY", 3)
    ask = {"id": "ask", "nodeSlug": "wait-for-signal", "config": {"name": "go", "maxWaitSeconds": 3600}}
    client = service.client
    await deploy(client, topic.create(), ask, settings={"sequential": "${{ trigger.payload.key }}"})
    topic.send(*[b"0"] * 8, key=b"A-1")
    topic.send(b"0", key=b"A-2")

    async def both_keys_wait():
        return len((await client.signals.list())["items"]) == 2

    await eventually(both_keys_wait)
    assert [run["status"] for run in await runs(client)] == ["running", *["queued"] * 7, "running"]


async def test_text_binary_and_missing_keys_each_keep_their_order(service, topic, deploy):
    nap = {"id": "nap", "nodeSlug": "wait", "config": {"seconds": 0.01}}
    settings = {"sequential": "${{ trigger.payload.key | tojson }}", "concurrency": 2}
    await deploy(service.client, topic.create(), nap, ECHO, settings=settings)
    producer = topic.producer(enable_idempotence=True)
    for number, key in enumerate([b"A-1", b"\xff", None] * 5):
        topic.send(b"%d" % number, key=key, producer=producer)
    assert await values_through(service.client, 15) == list(range(15))
    found = await runs(service.client)
    assert all(one["finishedAt"] <= later["startedAt"] for one, later in zip(found, found[3:], strict=False))


async def test_where_a_trigger_stands_is_told_by_a_few_events_as_by_all(service, services, topic, deploy):
    client, store = service.client, await service.session.open()
    await deploy(client, topic.create())
    for number in range(1, 4):
        topic.send(b"1")
        await read_through(client, number)
    await deploy(client, Topic(services.kafka))
    await trouble(client, "There is no topic")
    for _ in range(2):
        assert (
            await reading_of(store, "orders")
            == (await store.histories().fold("workflow:orders")).state.reading
        )
        await deploy(client, topic)
    assert len(await store.projections.topics.news("orders")) <= 7


@embedded_only
async def test_errors_in_a_row_leave_the_rest_of_the_backlog_in_the_topic(
    service, topic, deploy, monkeypatch
):
    monkeypatch.setattr(feed, "MAX_BUSY", 5)
    client, broken = service.client, {"id": "no", "nodeSlug": "stop-and-error", "config": {"message": "no"}}
    topic.create().send(*(b"%d" % n for n in range(50)))
    await deploy(client, topic, broken, **{"from": "earliest"})

    async def is_deactivated():
        return not (await client.workflows.show("orders"))["active"]

    await eventually(is_deactivated)
    [reached] = (await standing(client))["offsets"]
    assert reached < 50
    await deploy(client, topic)
    await client.workflows.activate("orders")

    async def all_ended():
        found = await runs(client)
        return len(found) == 50 and all(run["finishedAt"] for run in found) and found

    found = await eventually(all_ended)
    assert [run["outputs"]["echo"]["value"] for run in found[reached:]] == list(range(reached, 50))
    assert await missed(client) == []


async def test_with_no_connection_both_ends_use_the_own_cluster(kafka, services, topic, define):
    out = Topic(services.kafka).create()
    config = {"topic": out.name, "value": "${{ input.value + 1 }}"}
    trigger = {"id": "in", "type": "kafka", "topic": topic.create().name}
    async with Service(kafka, drain_seconds=1) as service:
        publish = {"id": "echo", "nodeSlug": "kafka-publish", "config": config}
        await service.client.workflows.deploy([define(publish, triggers=[trigger])])
        topic.send(b"1")
        assert await read_through(service.client, 1) == [{"topic": out.name, "partition": 0, "offset": 0}]
    assert [record.value() for record in out.records()] == [b"2"]


async def test_mulligans_own_topics_are_refused_by_every_way(kafka, embedded, services, deploy, define):
    other_name = f"kafka://{services.kafka.replace('127.0.0.1', 'localhost')}"
    async with Service(kafka, drain_seconds=1) as service, Client(embedded) as stranger:
        for suffix in ("events", "commands", "facts"):
            own = Topic(services.kafka, f"{kafka.namespace}.{suffix}")
            for client, keys in [
                (service.client, {"connection": None}),
                (service.client, {}),
                (stranger, {}),
            ]:
                with pytest.raises(RefusedError, match="one of Mulligan's own"):
                    await deploy(client, own, url=other_name, **keys)
            for client, cluster in [
                (service.client, None),
                (service.client, other_name),
                (stranger, other_name),
            ]:
                config = {"topic": "${{ input }}", "value": 1, "cluster": cluster}
                workflow = define({"id": "out", "nodeSlug": "kafka-publish", "config": config})
                run = await client.runs.wait((await client.runs.start(workflow, input=own.name))["id"])
                assert (run["reason"]["code"], run["reason"]["effect"]) == ("OWN_TOPIC", "none")


@embedded_only
async def test_a_users_topics_may_have_the_same_endings(service, services, namespace, deploy):
    events, _, facts = (
        Topic(services.kafka, f"{namespace}.{s}").create() for s in ("events", "commands", "facts")
    )
    facts.send(b"1", key=b"order")
    await deploy(service.client, events)
    events.send(b"1")
    assert await values_through(service.client, 1) == [1]


async def test_a_trigger_that_can_have_no_cluster_is_not_deployed(embedded, deploy):
    topic = Topic(f"127.0.0.1:{closed_port()}")
    async with Client(embedded) as client:
        with pytest.raises(RefusedError, match="no Kafka cluster of its own"):
            await deploy(client, topic, connection=None)
        with pytest.raises(RefusedError, match="not one to kafka://"):
            await deploy(client, topic, url="https://shop.example")
        with pytest.raises(DefinitionError, match="no connection 'evnts' is deployed"):
            await deploy(client, topic, connection="evnts")
        topic.name = "__consumer_offsets"
        with pytest.raises(DefinitionError, match="Kafka's own topics"):
            await deploy(client, topic)
        assert await client.workflows.list() == []


@embedded_only
async def test_what_compaction_removed_unread_is_counted(service, topic, deploy):
    topic.create(cleanup_policy="compact", segment_ms=1, min_cleanable_dirty_ratio=0)
    for value in (b"1", b"2", b"3"):
        topic.send(value, key=b"A-1")
    await asyncio.sleep(0.01)
    topic.send(b"4", key=b"A-2")
    await eventually(lambda: len(topic.records()) == 2)
    await deploy(service.client, topic, **{"from": "earliest"})
    assert await values_through(service.client, 4) == [3, 4]
    assert (await standing(service.client))["compacted"] == 2


async def test_a_sequential_workflow_takes_a_partitions_records_one_after_another(service, topic, deploy):
    nap = {"id": "nap", "nodeSlug": "wait", "config": {"seconds": 0.01}}
    await deploy(service.client, topic.create(), nap, ECHO, settings={"sequential": True})
    topic.send(*(b"%d" % n for n in range(20)))
    assert await values_through(service.client, 20) == list(range(20))
    assert all(one["finishedAt"] <= later["startedAt"] for one, later in pairwise(await runs(service.client)))
