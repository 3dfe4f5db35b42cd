"""What holds between engines that know of each other only through the store."""

import json
import signal
import threading
import time

from tests.far_sides.definitions import connection, feed, question, rows_of, workflow, write
from tests.far_sides.engines import Engines
from tests.far_sides.warehouse import Warehouse
from tests.far_sides.watching import delivered
from tests.support.command import eventually
from tests.support.http_server import Reply


def saved(command, name, definition):
    (path := command.folder / f"{name}.json").write_text(json.dumps(definition))
    return path


def run_two_at_once(command, warehouse, rows, **limits):
    """Each waits at a gate for the other, however long that takes to start."""
    gate = threading.Event()
    meet = {
        "id": "meet",
        "nodeSlug": "http-request",
        "config": {"url": warehouse.route("/gate", Reply(gate=gate))},
    }
    command("deploy", saved(command, "connections", connection("warehouse", warehouse, **limits)))
    processes = []
    for name in ("a", "b"):
        work = feed(name, write(warehouse, connection="warehouse"), rows_of(name, rows))
        work |= {"nodes": [meet, *work["nodes"]], "edges": [{"from": "meet", "to": "each"}, *work["edges"]]}
        processes.append(command.start("run", saved(command, name, work)))
    warehouse.wait_for("/gate", 2)
    gate.set()
    for process in processes:
        process.finish()
    assert len(warehouse.writes) == 2 * rows
    senders = "".join(arrival.row[0] for arrival in warehouse.arrivals)
    assert senders not in ("a" * rows + "b" * rows, "b" * rows + "a" * rows), (
        "one waited for all of the other"
    )


def test_two_commands_in_one_folder_share_a_connections_rate(plain):
    with Warehouse() as warehouse:
        run_two_at_once(plain, warehouse, 20, rateLimit={"perSecond": 10})

    gate_at = warehouse.requests("/gate")[-1].at
    assert [n for n, arrival in enumerate(warehouse.arrivals) if arrival.at < gate_at + n / 10] == []


def test_two_commands_in_one_folder_share_a_connections_concurrency(plain):
    with Warehouse(answer_seconds=0.3) as warehouse:
        run_two_at_once(plain, warehouse, 12, concurrency=3)

    assert 1 < warehouse.most_at_once <= 3


def test_an_engine_that_is_frozen_past_a_deadline_writes_once(isolated, shop):
    """When it freezes one write has landed, one has gone astray, and one is about to go but for its token."""
    timeout_seconds, frozen = 4, threading.Event()
    token = Reply(body={"access_token": "token-0123456789", "token_type": "Bearer"}, gate=frozen)
    login = {
        "tokenUrl": shop.route("/token", token),
        "clientId": "id",
        "clientSecret": "${{ secrets.API_KEY }}",
    }
    with Warehouse() as warehouse, Engines(isolated, 2 if isolated.on_kafka else 1) as engines:
        warehouse.answers.clear()
        warehouse.astray = {"astray"}
        runs = {}
        for row in ("landed", "astray", "unsent"):
            asks = question(warehouse, row, afterSeconds=1)
            node = write(warehouse, "POST", row, timeoutSeconds=timeout_seconds, reconcile=asks)
            node["config"] |= {"auth": {"oauth2": login}} if row == "unsent" else {}
            runs[row] = engines.start_on(0, workflow(engines.name_on(0, row), node))
        shop.wait_for("/token")
        warehouse.wait_for("/rows", 2)

        engines.processes[0].send(signal.SIGSTOP)
        frozen.set()
        warehouse.answers.set()
        if isolated.on_kafka:
            eventually(lambda: len(warehouse.writes) == 3, "the other engine to ask, and to write")
        else:  # a process keeps its runs for as long as it lives
            time.sleep(timeout_seconds + 1)
        engines.processes[0].send(signal.SIGCONT)

        for run in runs.values():
            delivered(engines.api, run, warehouse)
        # The woken engine may take its partition back before the other has recorded the second write.
        answers = [each["found"] for each in engines.api.events(runs["astray"], "QuestionAnswered")]
        assert answers in ([False], [False, True])
        engines.processes[0].send(signal.SIGTERM)
        engines.processes[0].finish()  # so it has sent all that it ever will
        assert warehouse.writes == {"landed": 1, "astray": 1, "unsent": 1}
