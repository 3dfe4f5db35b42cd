"""Killed and stopped engines, commands that race, and services that are not there."""

import signal
import threading

import pytest

from tests.support.command import Mulligan
from tests.support.http_server import Reply, closed_port
from tests.support.installations import kafka_settings

PAYMENT = """
nodes:
  - {id: pay, nodeSlug: http-request, config: {method: POST, url: "${{ vars.shop }}/pay"}, onError: route}
  - id: alert
    nodeSlug: http-request
    config: {url: "${{ vars.shop }}/alert", query: {kind: "${{ error.kind }}"}}
  - {id: read, nodeSlug: http-request, config: {url: "${{ vars.shop }}/read"}, retry: {backoffSeconds: 0}}
edges:
  - {from: pay, port: error, to: alert}
"""
ONE_STEP = "nodes: [{id: echo, nodeSlug: set, config: {value: '${{ input }}'}}]"


def start_on_an_engine(isolated, path):
    """The process that executes the run."""
    if not isolated.on_kafka:
        return isolated.start("run", path)
    engine = isolated.serve()
    isolated("run", path, "--detach")
    return engine


def finish_on_another(isolated):
    if isolated.on_kafka:
        isolated.serve()
    (run,) = isolated.list("runs")
    return isolated.json("wait", run["id"])


def test_a_post_killed_in_flight_is_lost_and_not_sent_again_while_a_get_is_retried(isolated, shop):
    never = threading.Event()
    shop.route("/pay", Reply(gate=never), Reply(201))
    shop.route("/read", Reply(gate=never), Reply())
    shop.route("/alert", Reply())
    engine = start_on_an_engine(isolated, isolated.workflow(PAYMENT, shop=shop.url))
    shop.wait_for("/pay")
    shop.wait_for("/read")

    engine.kill()
    run = finish_on_another(isolated)

    assert (run["status"], run["handledErrors"]) == ("succeeded", 1)
    assert (len(shop.requests("/pay")), len(shop.requests("/read"))) == (1, 2)
    assert [request.query for request in shop.requests("/alert")] == [{"kind": "lost"}]
    lost = {event["node"]: event["error"]["effect"] for event in isolated.events(run["id"], "AttemptLost")}
    assert lost == {"pay": "unknown", "read": "unknown"}


def test_sigterm_lets_the_attempts_in_flight_finish(isolated, shop):
    shop.route("/pay", Reply(201, delay_seconds=2))
    shop.route("/read", Reply())
    engine = start_on_an_engine(isolated, isolated.workflow(PAYMENT, shop=shop.url))
    shop.wait_for("/pay")

    engine.send(signal.SIGTERM)
    engine.finish(exits=None)
    run = finish_on_another(isolated)

    assert (run["status"], run["handledErrors"]) == ("succeeded", 0)
    assert len(shop.requests("/pay")) == 1


def test_three_resumes_of_one_record_after_a_restart_execute_it_once(isolated, shop):
    answer = threading.Event()
    shop.route("/pay", Reply(422), Reply(201, gate=answer))
    path = isolated.workflow(
        """
        nodes:
          - id: pay
            nodeSlug: http-request
            config: {method: POST, url: "${{ vars.shop }}/pay"}
            onError: break
        """,
        shop=shop.url,
    )
    engine = isolated.serve()
    run = isolated.json("run", path, exits=3)
    (record,) = isolated.list("incomplete", "list")
    engine.send(signal.SIGTERM)
    engine.finish(exits=None)
    if isolated.on_kafka:
        isolated.serve()

    racers = [isolated.start("incomplete", "resume", record["id"]) for _ in range(3)]
    shop.wait_for("/pay", 2)
    answer.set()

    assert sorted(racer.finish(exits=None).status for racer in racers) == [0, 2, 2]
    assert len(shop.requests("/pay")) == 2
    assert len(isolated.events(run["id"], "IncompleteResolved")) == 1


def test_several_commands_at_once_in_one_folder_all_work(mulligan):
    path = mulligan.workflow(ONE_STEP)

    processes = [mulligan.start("run", path, "--input", number, "--json") for number in range(4)]

    assert [process.finish().json()["outputs"]["echo"] for process in processes] == [0, 1, 2, 3]
    assert len(mulligan.list("runs", "--workflow", mulligan.name, "--status", "succeeded")) == 4
    assert len(mulligan.list("runs", "--workflow", mulligan.name, "--limit", 3)) == 3


def test_a_detached_run_is_finished_by_wait(mulligan):
    path = mulligan.workflow("nodes: [{id: pause, nodeSlug: wait, config: {seconds: 1}}]")

    run = mulligan.json("run", path, "--input", "7", "--detach")

    assert run["status"] in ("queued", "running")
    assert mulligan.json("wait", run["id"])["outputs"] == {"pause": 7}


@pytest.fixture
def on_kafka(services, tmp_path):
    with Mulligan(tmp_path, **kafka_settings(services, tmp_path)) as command:
        yield command


@pytest.mark.parametrize(
    ("setting", "address"),
    [("MULLIGAN_KAFKA", "127.0.0.1:{}"), ("MULLIGAN_DATABASE", "postgresql://me:hunter2@127.0.0.1:{}/db")],
)
def test_an_unreachable_service_is_named_and_nothing_starts(on_kafka, setting, address):
    port = closed_port()

    result = on_kafka("run", on_kafka.workflow(ONE_STEP), exits=5, **{setting: address.format(port)})

    assert str(port) in result.err
    assert "hunter2" not in result.err
    assert len(result.err.splitlines()) == 1
    assert on_kafka.list("runs") == []


def test_on_kafka_a_command_says_that_no_serve_is_running(on_kafka):
    assert "mulligan serve" in on_kafka("run", on_kafka.workflow(ONE_STEP), exits=5).err


def test_half_of_the_kafka_settings_is_refused(plain):
    assert "MULLIGAN_DATABASE" in plain("runs", exits=2, MULLIGAN_KAFKA=f"127.0.0.1:{closed_port()}").err
