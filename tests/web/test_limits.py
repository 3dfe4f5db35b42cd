"""The server in this process, with its limits lowered so that a test can reach them."""

import asyncio
import json
import socket
from contextlib import ExitStack

import httpx
import pytest
import uvloop

from mulligan.client import Settings
from mulligan.projections.runs import Runs
from mulligan.service.service import Service
from mulligan.service.settings import Token
from mulligan.web import admission, bodies, connections
from mulligan.web.api import streams
from mulligan.web.server import listen, serving, url_of
from mulligan.web.webhooks import route
from tests.support.api import OPERATOR, bearer, problem
from tests.support.waiting import eventually

DEFINITION = """
name: orders
triggers:
  - {id: in, type: webhook, public: true}
  - {id: call, type: webhook, public: true, mode: sync}
nodes: [{id: sleep, nodeSlug: wait, config: {seconds: 3600}}]
"""
HEAD = b"POST /hooks/orders/in HTTP/1.1\r\nHost: test\r\n"


@pytest.fixture
async def http(tmp_path):
    with listen("127.0.0.1", 0) as listener:
        async with (
            Service(Settings(home=tmp_path)) as service,
            serving(service, [Token("operator", "operator", OPERATOR)], listener),
            httpx.AsyncClient(
                base_url=url_of(listener), headers=bearer(OPERATOR), timeout=60, trust_env=False
            ) as client,
        ):
            (await client.post("/api/v1/workflows", json={"definitions": [DEFINITION]})).raise_for_status()
            yield client


@pytest.fixture
async def begin(http):
    """Sends the beginning of a request, and gives the connection's two ends."""
    writers = []

    async def send(data):
        reader, writer = await asyncio.open_connection(http.base_url.host, http.base_url.port)
        writers.append(writer)
        writer.write(data)
        return reader, writer

    yield send
    for writer in writers:
        writer.close()


async def runs(http):
    return (await http.get("/api/v1/runs")).json()["items"]


async def test_too_many_webhooks_in_flight_get_429_until_one_is_answered(http, monkeypatch):
    monkeypatch.setattr(route, "MAX_REQUESTS", 1)
    calling = asyncio.create_task(http.post("/hooks/orders/call"))
    [run] = await eventually(lambda: runs(http))
    refused = await http.post("/hooks/orders/in")
    problem(refused, 429, "overloaded")
    assert refused.headers["retry-after"] == "1"
    await http.post(f"/api/v1/runs/{run['id']}/cancel")
    assert (await calling).json()["status"] == "cancelled"
    assert (await http.post("/hooks/orders/in")).status_code == 202
    assert len(await runs(http)) == 2


@pytest.mark.parametrize(
    ("module", "limit", "path"), [(admission, "MAX_REQUESTS", "runs"), (streams, "MAX_STREAMS", "events")]
)
async def test_a_full_api_says_429_and_has_room_once_a_reader_leaves(http, monkeypatch, module, limit, path):
    monkeypatch.setattr(module, limit, 1)

    async def admitted():
        async with http.stream("GET", f"/api/v1/{path}") as response:
            return response.status_code == 200

    async with http.stream("GET", "/api/v1/events"):
        problem(await http.get(f"/api/v1/{path}"), 429, "overloaded")
        assert (await http.get("/healthz")).status_code == 200
    await eventually(admitted)


async def test_large_bodies_share_one_allowance_of_memory(http, begin, monkeypatch):
    monkeypatch.setattr(bodies, "HELD_BYTES", 100_000)
    _, writer = await begin(HEAD + b"Content-Length: 90001\r\n\r\n" + b"x" * 90_000)

    async def gets(status):
        return (await http.post("/hooks/orders/in", content=b"x" * 50_000)).status_code == status

    await eventually(lambda: gets(429))
    assert (await http.post("/hooks/orders/in", json={"small": True})).status_code == 202
    writer.close()
    await eventually(lambda: gets(202))


async def test_a_body_that_stalls_gets_408_and_starts_nothing(http, begin, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_SECONDS", 0.2)
    reader, _ = await begin(HEAD + b"Content-Length: 2\r\n\r\n1")
    head, _, body = (await reader.read()).partition(b"\r\n\r\n")
    assert b" 408 " in head
    assert json.loads(body)["code"] == "too-slow"
    assert await runs(http) == []


@pytest.mark.parametrize("sent", [b"", HEAD])
async def test_a_connection_that_sends_no_whole_head_is_closed(begin, monkeypatch, sent):
    monkeypatch.setattr(connections, "HEAD_SECONDS", 0.2)
    reader, _ = await begin(sent)
    assert await asyncio.wait_for(reader.read(), 20) == b""


async def test_a_head_that_keeps_growing_is_refused(begin):
    reader, writer = await begin(HEAD + b"X-Notes: ")
    await asyncio.sleep(0.1)
    writer.write(b"x" * (connections.HEAD_LIMIT_BYTES + 1))
    assert b" 400 " in await asyncio.wait_for(reader.readline(), 20)


async def test_a_slow_metric_is_not_asked_for_again_at_each_scrape(http, monkeypatch):
    counted = []

    async def slowly(self):
        counted.append(self)
        await asyncio.sleep(0.5)
        return []

    monkeypatch.setattr(Runs, "counts", slowly)
    for _ in range(3):
        assert "mulligan_missed_runs" in (await http.get("/metrics")).text
    assert len(counted) == 1


async def test_a_burst_of_connections_is_let_in_within_a_few_turns_of_the_loop(tmp_path, monkeypatch):
    """uvloop takes one from a descriptor in each turn, where asyncio's own loop takes all."""
    accepted = []
    monkeypatch.setattr(connections.Connection, "_await_request", lambda self: accepted.append(self))

    async def turns_to_accept(count):
        with listen("127.0.0.1", 0) as listener, ExitStack() as callers:
            async with Service(Settings(home=tmp_path)) as service, serving(service, [], listener):
                async with httpx.AsyncClient(trust_env=False) as client:
                    await client.get(f"{url_of(listener)}/healthz")
                accepted.clear()
                for _ in range(count):
                    callers.enter_context(socket.create_connection(listener.getsockname()))
                for turn in range(10 * count):
                    if len(accepted) >= count:
                        return turn
                    await asyncio.sleep(0)
        return None

    assert await asyncio.to_thread(uvloop.run, turns_to_accept(100)) < 25


async def test_a_download_keeps_its_turn_among_the_heavy_operations_until_it_ends(http, monkeypatch):
    ending = asyncio.Event()

    async def slow_export(*arguments):
        yield b"{}\n"
        await ending.wait()

    async def admitted():
        return (await http.post("/api/v1/audit/checkpoint")).status_code == 200

    monkeypatch.setattr("mulligan.consumers.export.stream.stream", slow_export)
    monkeypatch.setattr("mulligan.web.turns.MAX_HEAVY_OPERATIONS", 1)
    async with http.stream("GET", "/api/v1/export"):
        problem(await http.post("/api/v1/audit/checkpoint"), 429, "overloaded")
        token = http.headers["authorization"].removeprefix("Bearer ")
        page = await http.get("/login", params={"token": token}, follow_redirects=True)
        csrf = page.text.partition('name="csrf" value="')[2].partition('"')[0]
        trial = await http.post("/editor/try", data={"csrf": csrf, "text": ""})
        assert (trial.status_code, "under way already" in trial.text) == (429, True)
        ending.set()
        await eventually(admitted)
