import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx
import pytest

from tests.support.api import bearer, problem
from tests.support.command import eventually
from tests.support.http_server import Reply, closed_port
from tests.support.workflows import ECHO, HOOK, POST, SLEEP, SYNC


def test_with_no_token_set_it_prints_a_sign_in_link_and_logs_json_without_it(plain):
    server = plain.serve()
    link, token = eventually(lambda: re.search(r"http://\S+/login\?token=(\S+)", server.out)).group(0, 1)
    with httpx.Client(base_url=server.url, trust_env=False) as http:
        assert http.get("/api/v1/runs", headers=bearer(token)).json() == {"items": [], "cursor": None}
        http.get(link)
        http.get(link + "x")
        http.post(f"/api/v1/runs/{token}/cancel", headers=bearer(token))
    server.send(signal.SIGINT)
    log = server.finish().err
    assert token not in log
    lines = [json.loads(line) for line in log.splitlines()]
    [request] = [line for line in lines if line.get("method") == "POST"]
    assert (request["status"], request["actor"], request["level"]) == (404, "operator", "info")


def test_with_json_it_prints_where_it_listens(plain):
    server = plain.start("serve", "--port", 0, "--json", MULLIGAN_TOKEN="a-token-of-my-own")
    eventually(lambda: server.out.endswith("\n"))
    told = json.loads(server.out)
    assert (told["token"], told["roles"]) == (None, ["engine", "projector", "web"])
    assert httpx.get(f"{told['url']}/healthz", trust_env=False).status_code == 200


def test_a_busy_port_or_an_unknown_role_starts_nothing(plain):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        [message] = plain("serve", "--port", port, exits=2).err.splitlines()
    assert f"127.0.0.1:{port}: address already in use" in message
    assert "engine, projector, web" in plain("serve", "--roles", "engine,wbe", exits=2).err
    assert not (plain.folder / ".mulligan").exists()


@pytest.mark.parametrize(
    ("variable", "address"),
    [("MULLIGAN_KAFKA", "127.0.0.1:{}"), ("MULLIGAN_DATABASE", "postgresql://me:hush-hush@127.0.0.1:{}/db")],
)
def test_an_unreachable_service_is_one_message(on_kafka, variable, address):
    port = closed_port()
    result = on_kafka("serve", "--port", 0, exits=5, **{variable: address.format(port)})
    [message] = result.err.splitlines()
    assert str(port) in message
    assert "hush" not in message
    assert result.out == ""


def test_sigterm_finishes_attempts_answers_callers_and_loses_no_webhook(isolated, serve, shop):
    api, gate = serve(isolated), Event()
    api.deploy(HOOK + POST, url=shop.route("/orders", Reply(gate=gate), Reply()))
    api.deploy(SYNC + SLEEP, "sleeper")
    first = api.fire()
    shop.wait_for()
    with ThreadPoolExecutor() as callers, api.stream("events", workflow="silent") as messages:
        calling = callers.submit(api.hook, name="sleeper")
        [sleeping] = eventually(lambda: api.runs("sleeper"))
        api.process.send(signal.SIGTERM)
        assert not [message for message in messages if "data" in message]
        assert api.http.get("/readyz").status_code == 503
        problem(api.hook(name="sleeper"), 503, "stopping")
        assert (calling.result().status_code, calling.result().json()["id"]) == (504, sleeping["id"])
    late = api.fire()
    assert api.http.get("/healthz").status_code == 200
    gate.set()
    api.process.finish()
    api = serve(isolated)
    assert [api.ended(run)["status"] for run in (first, late)] == ["succeeded"] * 2
    assert [request.json()["run"] for request in shop.requests()] == [first, late]
    assert [run["status"] for run in api.runs("sleeper")] == ["running"]


def test_a_second_signal_does_not_wait(plain, serve, shop):
    api = serve(plain)
    api.deploy(HOOK + POST, url=shop.route("/orders", Reply(gate=Event())))
    api.fire()
    shop.wait_for()
    api.process.send(signal.SIGINT)
    api.process.wait_for("stopping")
    api.process.send(signal.SIGINT)
    api.process.finish(-signal.SIGINT)


def test_the_roles_can_be_split_between_processes(isolated, serve):
    web = serve(isolated, "--roles", "web")
    engine, projector = (serve(isolated, "--roles", role) for role in ("engine", "projector"))
    web.deploy(SYNC + ECHO.replace("input", "input.body"))
    assert web.hook(json=7).json()["outputs"] == {"echo": 7}
    for part, api in {"engine": engine, "projector": projector}.items():
        assert api.http.get("/readyz").json()["parts"] == {"log": True, "database": True, part: True}
        assert api.metrics()[f'mulligan_runs{{status="succeeded",workflow="{web.name}"}}'] == 1
        problem(api.hook(), 404)
        problem(api.request("GET", "runs"), 404)
    web.deploy(HOOK + ECHO)
    engine.process.send(signal.SIGTERM)
    engine.process.finish()
    accepted = web.fire()
    assert "No engine" in problem(web.request("POST", f"workflows/{web.name}/deactivate"), 503)
    serve(isolated, "--roles", "engine")
    assert web.ended(accepted)["status"] == "succeeded"
