"""An engine that is killed with far more to do than it can send at once."""

from collections import Counter
from threading import Event

from tests.support.command import PATIENCE_SECONDS
from tests.support.http_server import Reply

CHARGES = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: "${{ input }}", concurrency: 1000}}
  - id: charge
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.url }}", body: {order: "${{ item }}"}}
    onError: ignore
edges: [{from: each, port: item, to: charge}]
"""
RECURSION = """
nodes:
  - {id: again, nodeSlug: check, config: {condition: "${{ input }}"}}
  - {id: mark, nodeSlug: http-request, config: {url: "${{ vars.url }}"}}
  - {id: left, nodeSlug: run-workflow, config: {name: "${{ vars.own }}"}}
  - {id: right, nodeSlug: run-workflow, config: {name: "${{ vars.own }}"}}
edges:
  - {from: again, port: match, to: mark}
  - {from: mark, to: left}
  - {from: mark, to: right}
"""


def start(api, given):
    return api.post("runs", workflow=api.name, input=given)["id"]


def test_a_kill_under_a_backlog_leaves_in_doubt_little_more_than_what_had_no_answer(isolated, serve, shop):
    answered, connections, mended = 200, 512, Event()

    def stall(request):
        mended.wait(PATIENCE_SECONDS)
        return Reply()

    url = shop.route("/charge", *[Reply()] * answered, stall)
    api = serve(isolated)
    api.deploy(CHARGES, url=url)
    runs = [start(api, list(range(first, first + 1000))) for first in (0, 1000)]
    shop.wait_for(count=answered + connections)

    api.process.kill()
    unanswered = len(shop.requests()) - answered
    mended.set()
    api = serve(isolated)
    assert [api.ended(run)["status"] for run in runs] == ["succeeded"] * 2

    lost = sum(len(api.events(run, "AttemptLost")) for run in runs)
    assert unanswered <= lost <= unanswered + 64
    arrivals = Counter(request.json()["order"] for request in shop.requests())
    assert set(arrivals.values()) == {1}
    assert len(arrivals) >= 2000 - 64


def test_a_workflow_that_calls_itself_is_stopped_by_a_cancel_also_across_a_restart(isolated, serve, shop):
    url = shop.route("/mark", Reply())
    api = serve(isolated)
    api.deploy(RECURSION, url=url, own=api.name)
    run = start(api, True)
    shop.wait_for(count=200)

    api.post(f"runs/{run}/cancel", detach=True)
    api.process.kill()
    api = serve(isolated)
    assert api.ended(run)["status"] == "cancelled"

    [cancel] = api.events(run, "CancelRequested")
    runs = api.runs()
    assert all(each["finishedAt"] for each in runs)
    starts = [event for each in runs for event in api.events(each["id"], "AttemptStarted")]
    assert max(event["at"] for event in starts) <= cancel["at"]
