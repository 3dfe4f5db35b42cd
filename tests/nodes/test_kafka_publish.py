import asyncio
import signal

import pytest

from mulligan.compiler.definition import compile_definition
from mulligan.compiler.problems import DefinitionError
from mulligan.nodes.builtin.kafka_urls import options_of
from mulligan.nodes.catalog import Catalog
from mulligan.nodes.interface import NodeError
from scripts.services import Kafka
from tests.support.http_server import closed_port
from tests.support.nodes import NodeBench, connection, run_node
from tests.support.service import Service
from tests.support.topics import Topic
from tests.support.waiting import eventually

SLUG = "kafka-publish"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka"), secure=True) as kafka:
        yield kafka


async def publish(topic, **config):
    return await run_node(SLUG, {"topic": topic.name, "value": 1, **config}, connection=connection(topic.url))


async def test_a_record_arrives_as_it_was_given(topic):
    headers = {"a": 7, "b": {"base64": "/w=="}, "c": ["1", "2"], "d": None}
    first = await publish(topic.create(), key="Käse", value={"n": 12345678901234567890}, headers=headers)
    await publish(topic, key={"base64": "/gA="}, value=None)
    await publish(topic, value="plain", format="text")
    await publish(topic, value="quoted")
    assert first.output == {"topic": topic.name, "partition": 0, "offset": 0}
    records = topic.records()
    assert [(each.key(), each.value()) for each in records] == [
        ("Käse".encode(), b'{"n":12345678901234567890}'),
        (b"\xfe\x00", None),
        (None, b"plain"),
        (None, b'"quoted"'),
    ]
    assert records[0].headers() == [("a", b"7"), ("b", b"\xff"), ("c", b"1"), ("c", b"2"), ("d", None)]


async def test_a_key_goes_to_the_partition_that_other_clients_choose(topic):
    producer, keys = topic.create(5).producer(partitioner="murmur2"), [f"A-{n}" for n in range(40)]
    async with NodeBench() as bench:
        configs = ({"topic": topic.name, "key": key, "value": 1, "cluster": topic.url} for key in keys)
        await asyncio.gather(*(bench.run(SLUG, config) for config in configs))
    for key in keys:
        topic.send(b"2", key=key, producer=producer)
    records = topic.records()
    assert (len(records), len({(each.key(), each.partition()) for each in records})) == (80, 40)


async def test_what_is_refused_has_had_no_effect(topic):
    results = [await publish(topic)]
    topic.create(cleanup_policy="compact", max_message_bytes=1000)
    results += [
        await publish(topic),
        await publish(topic, key="k", value="x" * 2000),
        await publish(topic, key="k", value=[1], format="text"),
        await publish(Topic(f"127.0.0.1:{closed_port()}")),
        await run_node(SLUG, {"topic": topic.name, "value": 1}),
    ]
    assert [(each.error.kind, each.error.code, each.error.unavailable) for each in results] == [
        ("config", "UNKNOWN_TOPIC", False),
        ("data", "RECORD_REFUSED", False),
        ("data", "RECORD_TOO_LARGE", False),
        ("data", "NOT_TEXT", False),
        ("connection", "CONNECTION_REFUSED", True),
        ("config", "NO_CLUSTER", False),
    ]
    assert {each.error.effect for each in results} == {"none"}
    assert results[0].prepared.far_side == topic.url
    assert topic.records() == []


@pytest.mark.parametrize("mechanism", ["", "&mechanism=plain", "&mechanism=SCRAM-SHA-256"])
async def test_a_connection_signs_in_over_tls(secured, mechanism):
    topic, url = Topic(secured.bootstrap).create(), f"kafka://{secured.secure_bootstrap}"
    auth = {"basic": {"username": secured.username, "password": "${{ secrets.KAFKA }}"}}

    async def attempt(password, query):
        events = connection(url + query, auth=auth)
        config = {"topic": topic.name, "value": 1}
        return await run_node(SLUG, config, connection=events, secrets={"KAFKA": password})

    trusting = f"?caFile={secured.certificate}{mechanism}"
    good, wrong = await attempt(secured.password, trusting), await attempt("mis/typed@1", trusting)
    assert good.output["offset"] == 0
    assert secured.password not in str(good.config)
    assert (wrong.error.kind, wrong.error.code, wrong.error.effect) == ("auth", "LOGIN_REFUSED", "none")
    assert (await attempt(secured.password, "")).error.code == "BAD_CERTIFICATE"
    assert len(topic.records()) == 1


async def test_a_trigger_shows_a_refused_login_and_reads_once_the_secret_is_right(
    secured, embedded, define, tmp_path, monkeypatch
):
    topic, connections = Topic(secured.bootstrap).create(), tmp_path / "connections.yaml"
    connections.write_text(f"""
connections:
  events:
    url: kafka://{secured.secure_bootstrap}?caFile={secured.certificate}
    auth: {{basic: {{username: {secured.username}, password: "${{{{ secrets.KAFKA }}}}"}}}}
""")
    monkeypatch.setenv("MULLIGAN_SECRET_KAFKA", "mistyped")
    trigger = {"id": "in", "type": "kafka", "topic": topic.name, "connection": "events"}
    workflow = define({"id": "a", "nodeSlug": "set", "config": {"value": 1}}, triggers=[trigger])
    async with Service(embedded) as service:
        await service.client.workflows.deploy([connections, workflow])
        topic.send(b"1")

        async def standing(key):
            return (await service.client.workflows.show("orders"))["topics"][0][key]

        assert "refused the username, password" in await eventually(lambda: standing("trouble"))
        monkeypatch.setenv("MULLIGAN_SECRET_KAFKA", secured.password)

        async def has_read():
            return await standing("offsets") == [1]

        await eventually(has_read)
        assert len((await service.client.runs.list())["items"]) == 1


async def test_a_broker_that_dies_under_the_request_leaves_doubt_and_the_record_is_not_sent_again(secured):
    topic, broker = Topic(secured.bootstrap).create(), secured.brokers[0]
    config = {"topic": topic.name, "value": 1, "cluster": topic.url}

    async def freeze_and_then_kill():
        broker.send_signal(signal.SIGSTOP)
        asyncio.get_running_loop().call_later(0.5, broker.kill)

    async with NodeBench() as bench:
        prepared = await bench.runner.prepare(bench.task(SLUG, config))
        outcome = await bench.runner.execute(prepared, None, record_start=freeze_and_then_kill)
        assert (outcome.error.kind, outcome.error.effect) == ("connection", "unknown")
        assert (await bench.run(SLUG, config)).error.effect == "none"
        await asyncio.to_thread(secured.start)

        async def is_written():
            return not hasattr((await bench.run(SLUG, config | {"value": 2})).outcome, "error")

        await eventually(is_written)
    assert [each.value() for each in topic.records()] == [b"2"]


async def test_an_outage_holds_the_steps_and_each_record_is_written_once_after_it(secured, embedded, define):
    topic = Topic(secured.bootstrap).create()
    config = {"topic": topic.name, "value": "${{ input }}", "cluster": topic.url}
    workflow = define({"id": "out", "nodeSlug": SLUG, "config": config, "onError": "break"})
    async with Service(embedded) as service:
        client = service.client
        await client.workflows.deploy([workflow])
        secured.kill()
        try:
            started = [(await client.runs.start("orders", input=number))["id"] for number in range(20)]

            async def is_held():
                return any([(await client.runs.show(run))["held"] for run in started])

            await eventually(is_held)
        finally:
            await asyncio.to_thread(secured.start)

        async def all_succeeded():
            return {(await client.runs.show(run))["status"] for run in started} == {"succeeded"}

        await eventually(all_succeeded)
    assert sorted(int(each.value()) for each in topic.records()) == list(range(20))


@pytest.mark.parametrize(
    ("url", "tls"),
    [
        ("kafka://127.0.0.1:9092", False),
        ("kafka://ada:pw@localhost:9092", True),
        ("kafka://kafka.example:9092", True),
        ("kafka://localhost:9092?servers=kafka.example:9092", True),
        ("kafka://kafka.example:9092?tls=false", False),
    ],
)
def test_tls_is_the_default_but_for_this_machine_with_no_login(url, tls):
    assert options_of(url).tls is tls


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("", "kafka://HOST:PORT"),
        (":9092/orders", "kafka://HOST:PORT"),
        (":9092?ssl=true", "no option 'ssl'"),
        (":9092?tls=no", "tls=true or tls=false"),
        (":9092?mechanism=GSSAPI", "one of PLAIN"),
        (":9092?tls=false&mechanism=PLAIN", "unencrypted"),
    ],
)
def test_a_bad_address_is_named_in_a_file_of_connections(rest, words):
    url = f"kafka://kafka.example{rest}"
    with pytest.raises(NodeError, match=words):
        options_of(url)
    with pytest.raises(DefinitionError, match=words):
        compile_definition(f"connections: {{events: {{url: '{url}'}}}}", "connections.yaml", Catalog())
