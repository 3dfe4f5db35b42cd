"""Starts each peer on loopback, with the settings at which it is fastest on a small machine."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import NamedTuple

from benchmarks.harness.bench import Bench
from benchmarks.harness.errors import expect
from benchmarks.harness.load import drive, http_session
from benchmarks.harness.processes import spawned, until
from benchmarks.harness.workloads import Timing, Workload
from benchmarks.peers.environment import restate_server, tools
from scripts.servers.machine import HOST, free_ports

Driver = Callable[[range, int], Awaitable[Timing]]
"""Finishes a run for each of the numbers, with so many in flight."""

_LINE_LIMIT_BYTES = 2**24


@asynccontextmanager
async def _restate(bench: Bench, workload: Workload) -> AsyncIterator[Driver]:
    folder = bench.folder("restate")
    node, admin, ingress, service = ports = free_ports(4)
    (folder / "restate.toml").write_text(
        f"""
        default-num-partitions = 2
        disable-telemetry = true
        log-filter = "error"
        listen-mode = "tcp"
        advertised-host = "{HOST}"
        bind-ip = "{HOST}"
        bind-port = {node}
        admin.bind-address = "{HOST}:{admin}"
        ingress.bind-address = "{HOST}:{ingress}"
        """
    )
    granian = [tools().python, "-m", "granian", "--interface", "asgi", "--http", 2, "--loop", "uvloop"]
    granian += ["--host", HOST, "--port", service, f"{__package__}.restate_service:application"]
    async with (
        spawned(
            [restate_server(), "-c", "restate.toml"], folder / "restate.log", bench.environment
        ) as server,
        spawned(granian, folder / "granian.log", bench.environment) as worker,
        http_session() as http,
    ):
        for port in ports:
            await (worker if port == service else server).listens(port)

        async def registered() -> bool:
            server.check_alive()
            worker.check_alive()
            deployment = {"uri": f"http://{HOST}:{service}"}
            async with http.post(f"http://{HOST}:{admin}/deployments", json=deployment) as response:
                if not response.ok:
                    return False
            async with http.get(f"http://{HOST}:{ingress}/restate/health") as response:
                return response.ok and "workload" in await response.text()

        async def call(number: int) -> None:
            url = f"http://{HOST}:{ingress}/workload/{number}/run"
            async with http.post(url, json=workload.name) as response:
                expect("The result from Restate", await response.json(), number)

        await until(registered, "Restate to take the service", every_seconds=0.2)
        yield lambda numbers, in_flight: drive(call, numbers, in_flight)


@asynccontextmanager
async def _dbos(bench: Bench, workload: Workload, database: str, schema: str) -> AsyncIterator[Driver]:
    async with spawned(
        [tools().python, "-m", f"{__package__}.dbos_application"],
        bench.folder("dbos") / "dbos.log",
        {**bench.environment, "BENCHMARK_DATABASE": database, "BENCHMARK_SCHEMA": schema},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        limit=_LINE_LIMIT_BYTES,
    ) as child:

        async def ask(numbers: range, in_flight: int) -> Timing:
            requests, answers = child.process.stdin, child.process.stdout
            assert requests
            assert answers
            requests.write(f"{workload.name} {numbers.start} {numbers.stop} {in_flight}\n".encode())
            if not (line := await answers.readline()):
                raise child.failure("gave no answer")
            return Timing(*json.loads(line))

        yield ask


@asynccontextmanager
async def _dbos_on_postgres(bench: Bench, workload: Workload) -> AsyncIterator[Driver]:
    services = await bench.services()
    async with services.namespace() as schema, _dbos(bench, workload, services.database, schema) as driver:
        yield driver


def _dbos_on_sqlite(bench: Bench, workload: Workload) -> AbstractAsyncContextManager[Driver]:
    return _dbos(bench, workload, "sqlite:///dbos.sqlite", "dbos")


class Peer(NamedTuple):
    name: str
    started: Callable[[Bench, Workload], AbstractAsyncContextManager[Driver]]
    in_flight: int


RESTATE = Peer("Restate", _restate, 128)
DBOS_ON_POSTGRES = Peer("DBOS on Postgres", _dbos_on_postgres, 4)
DBOS_ON_SQLITE = Peer("DBOS on SQLite", _dbos_on_sqlite, 4)
PEERS = (RESTATE, DBOS_ON_POSTGRES, DBOS_ON_SQLITE)
