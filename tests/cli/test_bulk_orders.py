"""A bulk order is in the log before any of it is carried out, and its report says what came of it."""

import json
import threading

import httpx

from tests.support.command import eventually
from tests.support.http_server import Reply

BOOK = """
triggers: [{id: in, type: webhook, public: true}]
nodes:
  - id: book
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.url }}", body: "${{ input.body }}"}
    onError: break
"""
TWO_STEPS = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: "${{ input }}"}}
  - {id: book, nodeSlug: http-request, config: {url: "${{ vars.shop }}/book"}, onError: break}
  - {id: ship, nodeSlug: http-request, config: {url: "${{ vars.shop }}/ship"}, onError: break}
edges: [{from: each, port: item, to: book}, {from: book, to: ship}]
"""


def test_a_bulk_resume_finishes_after_its_process_was_killed(isolated, shop):
    runs, gate = 150, threading.Event()
    server = isolated.serve()
    isolated("deploy", isolated.workflow(BOOK, url=shop.route("/book", Reply(422))))
    with httpx.Client(trust_env=False) as http:
        for number in range(runs):
            http.post(f"{server.url}/hooks/{isolated.name}/in", json=number).raise_for_status()
    eventually(lambda: len(isolated.list("incomplete", "list", "--limit", 1000)) == runs)
    shop.route("/book", Reply(200, gate=gate))
    if not isolated.on_kafka:
        server.kill()
    order = isolated.start("incomplete", "resume", "--all")
    shop.wait_for("/book", runs + 1)
    order.kill()
    gate.set()
    if not isolated.on_kafka:
        isolated.serve()
    eventually(lambda: not isolated.list("incomplete", "list"), "every record to be resolved")
    assert {request.json() for request in shop.requests("/book")[runs:]} == set(range(runs))


def test_records_that_park_again_at_the_next_step_are_not_reported_as_done(mulligan, shop):
    shop.route("/book", Reply(422), Reply(422), Reply(200))
    shop.route("/ship", Reply(200), Reply(422))
    path = mulligan.workflow(TWO_STEPS, shop=shop.url)
    run = mulligan.json("run", path, "--input", json.dumps([1, 2]), exits=3)["id"]

    result = mulligan("incomplete", "resume", "--all", "--run", run, "--json", exits=3)
    [parked] = mulligan.list("incomplete", "list", "--run", run)
    assert [each["parkedNext"] for each in result.json()["records"]] == [None, parked["id"]]
    assert result.json()["stoppedLater"] == 1
    assert "now 1 resolved, 1 parked at a later step" in result.err
