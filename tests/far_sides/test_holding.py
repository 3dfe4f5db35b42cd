"""Work that meets a far side that is down, as the user of a running server sees it."""

import signal

from mulligan.nodes.builtin.http.connections import CONNECTIONS_PER_ORIGIN
from tests.far_sides.definitions import connection, deploy, feed, rows_of, workflow, write
from tests.far_sides.warehouse import Warehouse
from tests.far_sides.watching import delivered, held_outage, outages_at, start
from tests.support.api import HOOK_SECRET, bearer
from tests.support.command import eventually
from tests.support.http_server import Reply

QUICKLY = {"retry": {"maxAttempts": 3, "backoffSeconds": 0.05}}
ROWS = rows_of("row", 20)


def test_a_restart_keeps_the_hold_and_begins_no_second_outage(isolated, serve, warehouse, shop):
    before = serve(isolated)
    page = {"method": "POST", "url": shop.route("/pages"), "body": "${{ input }}"}
    alert = [{"id": "down", "type": "outage-began"}]
    deploy(
        before, workflow("page", {"id": "page", "nodeSlug": "http-request", "config": page}, triggers=alert)
    )
    run = start(before, feed("feed", write(warehouse, **QUICKLY), ROWS))
    outage = held_outage(before, warehouse)
    eventually(lambda: [each for each in before.runs("page") if each["status"] == "succeeded"])

    before.process.send(signal.SIGTERM)
    before.process.finish()
    sent = len(warehouse.arrivals)
    after = serve(isolated)
    eventually(lambda: len(warehouse.arrivals) > sent, "a probe")

    assert held_outage(after, warehouse)["beganAt"] == outage["beganAt"]
    warehouse.comes_back()
    assert delivered(after, run, warehouse) == sorted(ROWS)
    attempts = [each for each in after.events(run, "AttemptStarted") if each["node"] == "write"]
    assert all(each["probe"] for each in attempts[sent : len(warehouse.answered(503))])
    assert [each["beganAt"] for each in outages_at(after, warehouse)] == [outage["beganAt"]]
    assert [each.json()["farSide"] for each in shop.requests("/pages")] == [warehouse.url]


def test_after_max_hold_seconds_steps_fail_unsent_and_the_workflow_stays_active(api, warehouse):
    node = write(warehouse, row="${{ input.body }}", connection=api.name, **QUICKLY)
    triggers = [{"id": "in", "type": "webhook", "secret": "HOOK"}]
    deploy(
        api,
        connection(api.name, warehouse, maxHoldSeconds=2),
        workflow(api.name, node, triggers=triggers, settings={"maxConsecutiveErrors": 1}),
    )

    runs = [api.ended(api.fire(row, headers=bearer(HOOK_SECRET))) for row in ("first", "second", "third")]

    assert [(run["status"], run["reason"]["code"]) for run in runs] == [("failed", "FAR_SIDE_DOWN")] * 3
    assert "third" not in {arrival.row for arrival in warehouse.arrivals}
    assert api.get(f"workflows/{api.name}")["active"]


def test_a_lone_step_on_a_connection_is_held_while_one_without_fails(api, warehouse):
    deploy(api, connection(api.name, warehouse))
    without = api.ended(start(api, workflow(f"{api.name}-bare", write(warehouse, row="bare", **QUICKLY))))
    assert (without["status"], without["reason"]["status"], len(warehouse.arrivals)) == ("failed", 503, 3)
    assert outages_at(api, warehouse) == []

    run = start(api, workflow(api.name, write(warehouse, row="lone", connection=api.name, **QUICKLY)))

    assert held_outage(api, warehouse)["held"] == 1
    warehouse.comes_back()
    assert delivered(api, run, warehouse) == ["lone"]


def test_a_connections_probe_is_sent_in_place_of_the_steps(api, warehouse):
    warehouse.route("/health", Reply(503))
    deploy(api, connection(api.name, warehouse, probe="/health", auth={"bearer": "${{ secrets.HOOK }}"}))
    run = start(api, feed(api.name, write(warehouse, connection=api.name, **QUICKLY), ROWS))
    held_outage(api, warehouse)
    warehouse.wait_for("/health")
    sent = len(warehouse.arrivals)

    probes = warehouse.wait_for("/health", 2)

    assert len(warehouse.arrivals) == sent
    assert {(each.method, each.headers["Authorization"]) for each in probes} == {
        ("GET", f"Bearer {HOOK_SECRET}")
    }
    warehouse.comes_back()
    warehouse.route("/health", Reply(200))
    assert delivered(api, run, warehouse) == sorted(ROWS)


def test_a_probe_that_is_refused_is_an_answer_and_is_logged(isolated, serve, warehouse):
    api = serve(isolated)
    warehouse.route("/misspelt", Reply(404))
    deploy(api, connection("shop", warehouse, probe="/misspelt"))
    run = start(api, feed("feed", write(warehouse, connection="shop", **QUICKLY), ROWS))
    warehouse.wait_for("/misspelt")
    warehouse.comes_back()
    assert delivered(api, run, warehouse) == sorted(ROWS)
    api.process.send(signal.SIGTERM)
    assert "a probe has failed" in api.process.finish().err


def test_a_cancelled_run_drops_its_held_steps_and_another_goes_on(api, warehouse):
    rows = "${{ trigger.payload }}"
    deploy(api, feed(api.name, write(warehouse, **QUICKLY), rows))
    cancelled = api.post("runs", workflow=api.name, input=ROWS)["id"]
    held_outage(api, warehouse)
    kept = api.post("runs", workflow=api.name, input=["kept"])["id"]
    eventually(lambda: api.events(kept, "StepHeld"))

    assert api.post(f"runs/{cancelled}/cancel")["status"] == "cancelled"

    eventually(lambda: held_outage(api, warehouse)["held"] == 1, "the held steps to be dropped")
    warehouse.comes_back()
    assert delivered(api, kept, warehouse) == ["kept"]


def test_an_undo_is_held_and_its_run_ends_consistent(api, warehouse):
    undo = write(warehouse, row="undone", connection=api.name, **QUICKLY)
    del undo["id"]
    reserve = {"id": "reserve", "nodeSlug": "set", "config": {"value": 1}, "undo": undo}
    refuse = {"id": "refuse", "nodeSlug": "stop-and-error", "config": {"code": "NO", "message": "no"}}
    deploy(api, connection(api.name, warehouse))
    run = start(api, workflow(api.name, reserve, refuse, edges=[{"from": "reserve", "to": "refuse"}]))

    held_outage(api, warehouse)

    assert api.get(f"runs/{run}")["finishedAt"] is None
    warehouse.comes_back()
    ended = api.ended(run)
    assert (ended["reason"]["code"], ended["incomplete"], ended["inconsistent"]) == ("NO", 0, [])
    assert warehouse.writes == {"undone": 1}


def test_a_sync_caller_and_an_error_route_do_not_wait_while_other_work_is_held(api, warehouse):
    node = write(warehouse, row="${{ input.body }}", connection=api.name, **QUICKLY)
    hooks = [{"id": mode, "type": "webhook", "secret": "HOOK", "mode": mode} for mode in ("sync", "async")]
    fallback = {"id": "fallback", "nodeSlug": "set", "config": {"value": "${{ error.status }}"}}
    route = {"from": "write", "port": "error", "to": "fallback"}
    routing = workflow(f"{api.name}-routes", node | {"onError": "route"}, fallback, edges=[route])
    deploy(api, connection(api.name, warehouse), workflow(api.name, node, triggers=hooks), routing)
    held = api.fire("held", trigger="async", headers=bearer(HOOK_SECRET))
    held_outage(api, warehouse)

    answer = api.hook("sync", json="awaited", headers=bearer(HOOK_SECRET))
    routed = api.ended(api.post("runs", workflow=routing["name"], input={"body": "routed"})["id"])

    assert (answer.status_code, answer.json()["status"]) == (500, "failed")
    assert routed["outputs"] == {"fallback": 503}
    assert api.events(answer.json()["id"], "StepHeld") == api.events(routed["id"], "StepHeld") == []
    warehouse.comes_back()
    assert delivered(api, held, warehouse) == ["held"]


def test_a_hold_takes_the_writes_that_were_waiting_for_a_connection(isolated, serve):
    api, rows = serve(isolated), rows_of("row", CONNECTIONS_PER_ORIGIN + 10)
    with Warehouse() as warehouse:
        warehouse.answers.clear()
        run = start(api, feed("feed", write(warehouse, "POST"), rows, at_once=len(rows)))
        eventually(lambda: len(warehouse.arrivals) == CONNECTIONS_PER_ORIGIN, "all connections to be busy")

        isolated.json("hold", warehouse.url)
        warehouse.answers.set()

        eventually(lambda: len(api.events(run, "StepHeld")) == 10, "the rest to be held")
        assert len(warehouse.arrivals) == CONNECTIONS_PER_ORIGIN
        isolated.json("release", warehouse.url)
        assert delivered(api, run, warehouse) == sorted(rows)
