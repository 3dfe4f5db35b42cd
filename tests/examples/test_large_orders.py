import json
import signal
from collections import Counter

import pytest

from mulligan.client.testing import run_workflow
from tests.support.command import ROOT, eventually
from tests.support.topics import Topic

EXAMPLE = ROOT / "examples/kafka"


@pytest.fixture
def topics(services, isolated):
    """The example is deployed, on topics of this test."""
    placed, review = Topic(services.kafka).create(3), Topic(services.kafka).create()
    text = (EXAMPLE / "large-orders.yaml").read_text()
    workflow, connections = isolated.folder / "large-orders.yaml", isolated.folder / "connections.yaml"
    workflow.write_text(text.replace("orders.placed", placed.name).replace("orders.review", review.name))
    connections.write_text(f"connections: {{events: {{url: '{placed.url}'}}}}")
    isolated.server = isolated.serve()
    isolated("deploy", connections, workflow)
    return placed, review


def all_ended(command, count):
    runs = command.list("runs", "--limit", 100_000)
    return len(runs) >= count and all(run["finishedAt"] for run in runs) and runs


def test_large_orders_are_passed_on_and_their_runs_replay(isolated, topics):
    placed, review = topics
    for key, value in [("A-1", b'{"cents": 5}'), ("A-2", b'{"cents": 250000}'), ("A-3", b"?"), ("A-1", None)]:
        placed.send(value, key=key)
    runs = eventually(lambda: all_ended(isolated, 3))
    assert {run["status"] for run in runs} == {"succeeded"}
    isolated("replay", next(run["id"] for run in runs if run["label"] == "A-2"))
    [record] = review.records()
    assert (record.key(), json.loads(record.value())) == (b"A-2", {"order": "A-2", "cents": 250000})
    [missed] = isolated.list("missed", "list", "--because", "undecodable")
    assert '"base64": "Pw=="' in isolated("missed", "show", missed["id"][:8]).out
    isolated.server.send(signal.SIGTERM)
    assert '"level": "error"' not in isolated.server.finish().err


def test_each_record_is_one_run_through_kills_and_with_two_servers(isolated, topics):
    placed, producer, server = topics[0], topics[0].producer(enable_idempotence=True), isolated.server
    for turn in range(3):
        for number in range(1200 * turn, 1200 * (turn + 1)):
            producer.produce(placed.name, b'{"cents": 1}', key=str(number))
        other = isolated.serve()
        for number in range(10_000 + 1200 * turn, 10_000 + 1200 * (turn + 1)):
            producer.produce(placed.name, b'{"cents": 1}', key=str(number))
        assert producer.flush(60) == 0
        server.kill()
        server = other
    runs = eventually(lambda: all_ended(isolated, 7200))
    assert Counter(Counter(run["label"] for run in runs).values()) == {1: 7200}
    isolated("audit", "verify")


async def test_it_runs_in_a_test_with_a_record_as_its_input():
    record = {"key": "A-2", "value": {"cents": 250000}, "headers": {}, "partition": 0, "offset": 7}
    result = await run_workflow(
        EXAMPLE / "large-orders.yaml",
        record,
        connections=EXAMPLE / "connections.yaml",
        secrets={"KAFKA": "not-the-password"},
        stubs={"review": {"offset": 0}},
    )
    assert result.status == "succeeded", result.story
    assert result.attempts("review")[0]["config"]["value"] == {"order": "A-2", "cents": 250000}
