"""Retries, timeouts, steps that run once, and cancelling."""

import signal
import threading

import psutil
import pytest

from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.support.installations import OWN_NODES


def test_each_strategy_spaces_its_attempts_as_stated_up_to_the_cap(mulligan, shop):
    shop.route("/down", Reply(503))
    path = mulligan.workflow(
        """
        nodes:
          - id: fixed
            nodeSlug: http-request
            config: &down {url: "${{ vars.shop }}/down"}
            retry: {maxAttempts: 3, backoffSeconds: 0.1, strategy: fixed, jitter: 0}
            onError: ignore
          - id: linear
            nodeSlug: http-request
            config: *down
            retry: {maxAttempts: 4, backoffSeconds: 0.1, strategy: linear, jitter: 0}
            onError: ignore
          - id: capped
            nodeSlug: http-request
            config: *down
            retry: {maxAttempts: 5, backoffSeconds: 0.05, maxBackoffSeconds: 0.3, jitter: 0}
            onError: ignore
        """,
        shop=shop.url,
    )

    run = mulligan.json("run", path)

    delays = {}
    for event in mulligan.events(run["id"], "RetryScheduled"):
        delays.setdefault(event["node"], []).append(round(event["delaySeconds"], 3))
    assert delays == {"fixed": [0.1, 0.1], "linear": [0.1, 0.2, 0.3], "capped": [0.05, 0.1, 0.2, 0.3]}
    assert len(shop.requests()) == 12
    assert (run["status"], run["handledErrors"]) == ("succeeded", 3)
    listed = mulligan.list("runs", "--workflow", mulligan.name, "--handled-errors")
    assert [each["id"] for each in listed] == [run["id"]]


def test_retry_after_lengthens_the_wait_and_the_key_stays_the_same(mulligan, shop):
    shop.route("/pay", Reply(429, headers={"Retry-After": "1"}), Reply(500), Reply(201, {"id": 7}))
    path = mulligan.workflow(
        """
        nodes:
          - id: pay
            nodeSlug: http-request
            config: {method: POST, url: "${{ vars.shop }}/pay"}
            idempotencyKey: order-${{ input.order }}
            retry: {maxAttempts: 3, backoffSeconds: 0}
        """,
        shop=shop.url,
    )

    run = mulligan.json("run", path, "--input", '{"order": 12}')

    first, second, _ = requests = shop.requests()
    assert second.at - first.at >= 1
    assert {request.headers["Idempotency-Key"] for request in requests} == {"order-12"}
    assert run["outputs"]["pay"]["body"] == {"id": 7}
    events = mulligan.events(run["id"][:8])
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    failed = ["AttemptStarted", "AttemptFailed", "RetryScheduled"]
    expected = ["RunStarted", *failed, *failed, "AttemptStarted", "AttemptSucceeded", "RunFinished"]
    assert [event["type"] for event in events] == expected
    (step,) = mulligan.list("steps", run["id"])
    assert (step["node"], step["status"], step["attempts"], step["bundle"]) == ("pay", "succeeded", 3, [])


def test_a_post_that_may_have_taken_effect_is_not_retried_and_the_history_says_why(mulligan, shop):
    shop.route("/pay", Reply(500), Reply(201))
    path = mulligan.workflow(
        """
        nodes:
          - id: pay
            nodeSlug: http-request
            config: {method: POST, url: "${{ vars.shop }}/pay"}
            retry: {maxAttempts: 3, backoffSeconds: 0}
        """,
        shop=shop.url,
    )

    result = mulligan("run", path, "--json", exits=1)

    run = result.json()
    reason = run["reason"]
    assert set(reason) >= {
        "kind",
        "code",
        "message",
        "status",
        "effect",
        "node",
        "attempts",
        "input",
        "details",
    }
    assert (reason["kind"], reason["status"], reason["effect"]) == ("server", 500, "unknown")
    assert f"mulligan resume {run['id'][:8]}" in result.err
    (declined,) = mulligan.events(run["id"], "RetryDeclined")
    assert declined["message"].rstrip(".")[1:] in mulligan("history", run["id"]).out
    for command in ("resume", "retry"):
        assert "--force" in mulligan(command, run["id"], exits=2).err
    assert len(shop.requests()) == 1

    again = mulligan.json("retry", run["id"], "--force")

    assert (again["status"], again["retryOf"]) == ("succeeded", run["id"])
    assert [each["id"] for each in mulligan.list("runs", "--workflow", mulligan.name)] == [
        again["id"],
        run["id"],
    ]


def test_a_timeout_stops_the_request_and_follows_the_error_route(mulligan, shop):
    shop.route("/slow", Reply(delay_seconds=60))
    path = mulligan.workflow(
        """
        nodes:
          - id: slow
            nodeSlug: http-request
            config: {url: "${{ vars.shop }}/slow"}
            timeoutSeconds: 1
            retry: {maxAttempts: 1}
            onError: route
          - {id: fallback, nodeSlug: set, config: {value: "${{ error.kind }}"}}
        edges:
          - {from: slow, port: error, to: fallback}
        """,
        shop=shop.url,
    )

    run = mulligan.json("run", path)

    assert (run["outputs"], run["handledErrors"]) == ({"fallback": "timeout"}, 1)
    assert shop.requests()[0].abandoned.wait(10)
    assert len(mulligan.events(run["id"], "AttemptTimedOut", "ErrorRouted")) == 2


def test_branches_waits_and_merges_carry_their_data(mulligan):
    path = mulligan.workflow(
        """
        nodes:
          - {id: large, nodeSlug: check, config: {condition: "${{ input.cents > 100 }}"}}
          - {id: land, nodeSlug: switch, config: {cases: {de: "${{ input.land == 'DE' }}"}}}
          - {id: pause, nodeSlug: wait, config: {seconds: 0.2}}
          - {id: home, nodeSlug: set, config: {value: home}}
          - {id: abroad, nodeSlug: set, config: {value: abroad}}
          - {id: both, nodeSlug: merge}
        edges:
          - {from: large, port: match, to: pause}
          - {from: land, port: de, to: home}
          - {from: land, port: default, to: abroad}
          - {from: pause, to: both}
          - {from: home, to: both}
          - {from: abroad, to: both}
        """
    )
    order = {"cents": 12345678901234567890123, "land": "DE", "note": "${{ secrets.API_KEY }}"}

    run = mulligan.json("run", path, "--input", str(order).replace("'", '"'))

    assert run["outputs"] == {"both": {"pause": order, "home": "home"}}


def test_a_users_nodes_are_retried_and_really_stopped(mulligan):
    path = mulligan.workflow(
        """
        nodes:
          - {id: stock, nodeSlug: "acme:stock", config: {sku: TEA-1}, retry: {backoffSeconds: 0}}
          - {id: stuck, nodeSlug: "acme:stuck", config: {pid_file: "${{ vars.pid }}"}}
        edges:
          - {from: stock, to: stuck}
        """,
        pid=mulligan.folder / "pid",
    )
    running = mulligan.start("run", path, "--json", **OWN_NODES)
    pid_file = mulligan.folder / "pid"
    worker = int(eventually(lambda: not running.alive or (pid_file.exists() and pid_file.read_text())))

    running.send(signal.SIGINT)

    run = running.finish(exits=4).json()
    eventually(lambda: not psutil.pid_exists(worker), "the worker to end")
    stock, stuck = mulligan.list("steps", run["id"])
    assert (stock["output"], stock["attempts"], stuck["status"]) == (5, 2, "cancelled")


@pytest.fixture
def held(mulligan, shop):
    """A run under way: it has reserved something, staged a file, and waits for an answer."""
    shop.route("/reserve", Reply(201))
    shop.route("/release", Reply(200))
    shop.route("/hold", Reply(gate=threading.Event()), Reply())
    shop.route("/after", Reply())
    (mulligan.folder / "out").mkdir()
    path = mulligan.workflow(
        """
        nodes:
          - id: reserve
            nodeSlug: http-request
            config: {method: POST, url: "${{ vars.shop }}/reserve"}
            undo: {nodeSlug: http-request, config: {method: POST, url: "${{ vars.shop }}/release"}}
          - id: write
            nodeSlug: write-file
            config: {path: "${{ vars.out }}/report.txt", content: done, transactional: true}
          - {id: hold, nodeSlug: http-request, config: {url: "${{ vars.shop }}/hold"}}
          - {id: after, nodeSlug: http-request, config: {url: "${{ vars.shop }}/after"}}
        edges:
          - {from: reserve, to: write}
          - {from: write, to: hold}
          - {from: hold, to: after}
        """,
        shop=shop.url,
        out=mulligan.folder / "out",
    )
    process = mulligan.start("run", path, "--json")
    shop.wait_for("/hold")
    return process


def paths(shop):
    return [request.path for request in shop.requests()]


def test_ctrl_c_cancels_the_run_and_discards_staged_files_and_a_resume_goes_on(mulligan, shop, held):
    held.send(signal.SIGINT)

    run = held.finish(exits=4).json()

    assert run["status"] == "cancelled"
    assert shop.requests("/hold")[0].abandoned.wait(10)
    assert paths(shop) == ["/reserve", "/hold"]
    assert not [path for path in (mulligan.folder / "out").rglob("*") if path.is_file()]

    assert mulligan.json("resume", run["id"])["passes"] == 2
    assert paths(shop) == ["/reserve", "/hold", "/hold", "/after"]
    assert (mulligan.folder / "out/report.txt").read_text() == "done"


def test_cancel_with_rollback_reaches_another_process_and_undoes_its_steps(mulligan, shop, held):
    (run,) = mulligan.list("runs", "--workflow", mulligan.name, "--status", "running")
    assert "running" in mulligan("resume", run["id"], exits=2).err

    assert mulligan.json("cancel", run["id"], "--rollback", exits=4)["status"] == "cancelled"

    assert held.finish(exits=4).json()["id"] == run["id"]
    assert paths(shop) == ["/reserve", "/hold", "/release"]
    assert not (mulligan.folder / "out/report.txt").exists()


def test_a_second_ctrl_c_leaves_a_rollback_that_hangs_and_wait_finishes_it(mulligan, shop):
    answer = threading.Event()
    shop.route("/release", Reply(gate=answer))
    path = mulligan.workflow(
        """
        nodes:
          - id: reserve
            nodeSlug: set
            config: {value: 1}
            undo: {nodeSlug: http-request, config: {url: "${{ vars.shop }}/release"}}
          - {id: refuse, nodeSlug: throw}
        edges:
          - {from: reserve, to: refuse}
        """,
        shop=shop.url,
    )
    running = mulligan.start("run", path)
    shop.wait_for("/release")

    running.send(signal.SIGINT)
    running.wait_for("Cancelling")
    running.send(signal.SIGINT)

    assert "mulligan wait" in running.finish(exits=130).err
    answer.set()
    (run,) = mulligan.list("runs", "--workflow", mulligan.name)
    assert mulligan.json("wait", run["id"], exits=1)["inconsistent"] == []
