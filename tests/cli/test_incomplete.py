"""Parked bundles: finding, resuming and discarding them."""

import json

import pytest

from tests.support.command import eventually
from tests.support.http_server import Reply

ORDERS = """
settings: {storeIncomplete: true}
nodes:
  - {id: each, nodeSlug: for-each, config: {items: "${{ input }}", label: "${{ item.order }}"}}
  - id: push
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.shop }}/push", body: "${{ item }}"}
  - {id: done, nodeSlug: http-request, config: {url: "${{ vars.shop }}/done"}}
edges:
  - {from: each, port: item, to: push}
  - {from: each, port: done, to: done}
"""


def park(mulligan, shop, *answers):
    """Run an order for each status, which the far side then answers it with."""
    shop.route("/push", lambda request: Reply(request.json()["answer"]))
    shop.route("/done", Reply())
    orders = [{"order": f"A-{number}", "answer": answer} for number, answer in enumerate(answers)]
    path = mulligan.workflow(ORDERS, shop=shop.url)
    return mulligan("run", path, "--input", json.dumps(orders), "--json", exits=3)


def pushed(shop):
    return [request.json()["order"] for request in shop.requests("/push")]


def test_a_corrected_item_runs_that_bundle_alone_and_turns_the_run_green(mulligan, shop):
    result = park(mulligan, shop, 201, 422, 201)
    run = result.json()
    assert "mulligan incomplete" in result.err

    (record,) = mulligan.list("incomplete", "list", "--workflow-name", mulligan.name, "--label", "A-1")
    assert (record["run"], record["node"], record["bundle"]) == (run["id"], "push", [1])
    assert (record["status"], record["error"]["status"]) == ("unresolved", 422)
    assert record["item"] == record["config"]["body"] == {"order": "A-1", "answer": 422}
    assert "A-1" in mulligan("incomplete", "show", record["id"][:8]).out

    again = mulligan.json("incomplete", "resume", record["id"], exits=3)
    assert [(each["id"], each["status"]) for each in again["records"]] == [(record["id"], "unresolved")]
    assert "every bundle" in mulligan("incomplete", "resume", record["id"], "--from", "push", exits=2).err

    fixed = mulligan.json("incomplete", "resume", record["id"], "--item", '{"order": "A-1", "answer": 201}')
    assert (fixed["accepted"], fixed["open"]) == (1, 0)
    assert pushed(shop) == ["A-0", "A-1", "A-2", "A-1", "A-1"]
    assert len(shop.requests("/done")) == 1
    after = mulligan.json("show", run["id"])
    assert (after["status"], after["incomplete"]) == ("succeeded", 0)

    assert "closed" in mulligan("incomplete", "resume", record["id"], exits=2).err
    assert mulligan.list("incomplete", "list", "--run", run["id"]) == []
    (closed,) = mulligan.list("incomplete", "list", "--run", run["id"], "--status", "resolved")
    assert (closed["id"], closed["attempts"]) == (record["id"], 3)


def test_records_are_grouped_by_cause_and_resumed_in_bulk_less_those_that_need_force(mulligan, shop):
    run = park(mulligan, shop, 401, 500, 401, 422, 401).json()
    everything = "--all", "--run", run["id"]
    shop.route("/push", Reply(201))

    groups = mulligan.list("incomplete", "list", "--run", run["id"], "--group")
    assert sorted((group["kind"], group["count"]) for group in groups) == [
        ("auth", 3),
        ("data", 1),
        ("server", 1),
    ]

    preview = mulligan.json("incomplete", "resume", *everything, "--kind", "auth", "--dry-run")
    assert [record["bundle"] for record in preview["records"]] == [[0], [2], [4]]
    assert len(pushed(shop)) == 5

    mulligan("incomplete", "discard", *everything, "--kind", "data", "--reason", "a test order")
    result = mulligan("incomplete", "resume", *everything, exits=3)

    assert pushed(shop)[5:] == ["A-0", "A-2", "A-4"]
    (doubtful,) = mulligan.list("incomplete", "list", "--run", run["id"], "--effect", "unknown")
    assert doubtful["id"][:8] in result.out + result.err
    assert "--force" in result.out + result.err

    mulligan("incomplete", "resume", *everything, "--force")

    assert pushed(shop)[8:] == ["A-1"]
    after = mulligan.json("show", run["id"])
    assert (after["status"], after["handledErrors"], after["incomplete"]) == ("succeeded", 1, 0)


@pytest.mark.parametrize(("choice", "request_path"), [("--commit", "/confirm"), ("--rollback", "/undo")])
def test_discarding_a_record_that_holds_work_back_takes_a_choice(mulligan, shop, choice, request_path):
    for path in ("/reserve", "/undo", "/confirm"):
        shop.route(path, Reply())
    path = mulligan.workflow(
        """
        nodes:
          - {id: each, nodeSlug: for-each, config: {items: [1]}}
          - id: reserve
            nodeSlug: http-request
            config: {url: "${{ vars.shop }}/reserve"}
            undo: {nodeSlug: http-request, config: {url: "${{ vars.shop }}/undo"}}
            confirm: {nodeSlug: http-request, config: {url: "${{ vars.shop }}/confirm"}}
          - {id: refuse, nodeSlug: throw, onError: break}
        edges:
          - {from: each, port: item, to: reserve}
          - {from: reserve, to: refuse}
        """,
        shop=shop.url,
    )
    run = mulligan.json("run", path, exits=3)
    (record,) = mulligan.list("incomplete", "list", "--run", run["id"])

    assert choice in mulligan("incomplete", "discard", record["id"], exits=2).err
    assert mulligan.json("incomplete", "discard", record["id"], choice)["records"][0]["status"] == "discarded"

    assert [request.path for request in shop.requests()] == ["/reserve", request_path]


def test_a_merge_waits_for_its_parked_branch(mulligan):
    path = mulligan.workflow(
        """
        nodes:
          - {id: price, nodeSlug: set, config: {value: 12}}
          - {id: stock, nodeSlug: set, config: {value: "${{ input.stock }}"}, onError: break}
          - {id: both, nodeSlug: merge}
        edges:
          - {from: price, to: both}
          - {from: stock, to: both}
        """
    )
    run = mulligan.json("run", path, "--input", "{}", exits=3)
    assert run["outputs"] == {}

    mulligan("incomplete", "resume", "--all", "--run", run["id"], "--output", "4")

    assert mulligan.json("show", run["id"])["outputs"] == {"both": {"price": 12, "stock": 4}}


def test_wait_makes_the_automatic_completions_that_are_due(mulligan, shop):
    url = shop.route("/recovers", Reply(503), Reply())
    path = mulligan.workflow(
        """
        nodes:
          - id: call
            nodeSlug: http-request
            config: {url: "${{ vars.url }}"}
            retry: {maxAttempts: 1}
            onError: {directive: break, autoComplete: {intervalSeconds: 2}}
        """,
        url=url,
    )
    run = mulligan.json("run", path)

    eventually(lambda: mulligan.json("wait", run["id"])["incomplete"] == 0)

    assert len(shop.requests()) == 2


def test_automatic_completion_resolves_what_recovers_and_leaves_the_rest_to_a_person(served, shop):
    shop.route("/recovers", Reply(503), Reply(503), Reply())
    shop.route("/never", Reply(503))
    path = served.workflow(
        """
        nodes:
          - {id: each, nodeSlug: for-each, config: {items: [recovers, never]}}
          - id: call
            nodeSlug: http-request
            config: {url: "${{ vars.shop }}/${{ item }}"}
            retry: {maxAttempts: 1}
            onError: {directive: break, autoComplete: {attempts: 2, intervalSeconds: 1}}
        edges:
          - {from: each, port: item, to: call}
        """,
        shop=shop.url,
    )

    run = served.json("run", path, "--detach")

    shop.wait_for("/never", 3)
    shop.wait_for("/recovers", 3)
    eventually(lambda: served.json("show", run["id"])["status"] == "warning")
    first, *_ = served.events(run["id"], "RunFinished")
    assert (first["status"], first["incomplete"]) == ("succeeded", 2)
    (record,) = served.list("incomplete", "list", "--run", run["id"])
    assert (record["item"], record["status"], record["nextAttemptAt"]) == ("never", "unresolved", None)
    assert len(shop.requests()) == 6
