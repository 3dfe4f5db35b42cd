"""A real `mulligan serve`, and calls to its webhooks."""

import asyncio
import signal
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from benchmarks.harness.bench import BUILD, Backend, Bench, say
from benchmarks.harness.definitions import HOOK, Json
from benchmarks.harness.errors import expect
from benchmarks.harness.installation import EXECUTABLE, Installation, installed
from benchmarks.harness.load import drive, http_session, seconds_of
from benchmarks.harness.processes import Child, spawned, until
from benchmarks.harness.workloads import Timing
from benchmarks.peers.environment import tools
from scripts.servers.machine import HOST, free_ports

IN_FLIGHT = 1000

_OVERLOAD_PAUSE_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Server:
    """`spawned_at` is on the clock of `time.perf_counter`."""

    installation: Installation
    child: Child
    url: str
    http: aiohttp.ClientSession
    spawned_at: float

    async def ready(self) -> bool:
        self.child.check_alive()
        with suppress(aiohttp.ClientConnectionError):
            async with self.http.get(f"{self.url}/readyz") as response:
                return response.ok
        return False

    async def post(self, workflow: str, body: object) -> tuple[int, Any]:
        """A caller that is told to slow down does so, on its own time."""
        while True:
            async with self.http.post(f"{self.url}/hooks/{workflow}/{HOOK}", json=body) as response:
                if response.status != 429:
                    return response.status, await response.json(content_type=None)
            await asyncio.sleep(_OVERLOAD_PAUSE_SECONDS)

    async def fire(self, workflow: str, number: int) -> str:
        """Call an async webhook, and return the run."""
        status, answer = await self.post(workflow, number)
        expect(f"The status of {answer}", status, 202)
        return str(answer["id"])

    async def call(self, workflow: str, number: int) -> str:
        """Call a sync webhook whose run passes the number through, and return the run."""
        _, answer = await self.post(workflow, number)
        outputs = list(answer.get("outputs", {}).values())
        expect(f"The run {answer}", (answer.get("status"), outputs), ("succeeded", [number]))
        return str(answer["id"])

    async def run_all(self, workflows: Sequence[str], numbers: range, in_flight: int = IN_FLIGHT) -> Timing:
        """Share the numbers among the workflows. The time runs until the projections show every end."""
        runs: list[str] = []

        async def call(number: int) -> None:
            runs.append(await self.call(workflows[number % len(workflows)], number))

        timing = await drive(call, numbers, in_flight)
        return timing._replace(seconds=timing.seconds + await seconds_of(self.installation.projected(runs)))

    @asynccontextmanager
    async def sampled(self, name: str) -> AsyncIterator[None]:
        """If it was asked for, py-spy records the server during the block."""
        installation = self.installation
        if installation.bench.profiler != "py-spy":
            yield
            return
        output = _profile_path(installation, name, "txt")
        command = [tools().py_spy, "record", "--pid", self.child.process.pid, "--nonblocking", "--threads"]
        command += ["--rate", 200, "--format", "raw", "--output", output]
        log = installation.log_file("py-spy")
        async with spawned(command, log, installation.environment, stop=signal.SIGINT) as spy:

            async def attached() -> bool:
                spy.check_alive()
                return "Sampling" in log.read_text()

            await until(attached, "py-spy to attach")
            yield


def _profile_path(installation: Installation, name: str, suffix: str) -> Path:
    path = BUILD / f"{name}-{installation.backend}.{suffix}"
    say(f"Profiling into {path}")
    return path


@asynccontextmanager
async def serving(installation: Installation) -> AsyncIterator[Server]:
    [port] = free_ports(1)
    command = [EXECUTABLE, "serve", "--port", port]
    if installation.bench.profiler == "cprofile":
        output = _profile_path(installation, f"serve-{port}", "prof")
        command = [sys.executable, "-m", "cProfile", "-o", output, *command]
    spawned_at = time.perf_counter()
    async with (
        spawned(command, installation.log_file("serve"), installation.environment) as child,
        http_session() as http,
    ):
        server = Server(installation, child, f"http://{HOST}:{port}", http, spawned_at)
        await until(server.ready, "serve to be ready", every_seconds=0.02)
        try:
            yield server
        except Exception:
            say(str(child.failure("has logged")))
            raise


@asynccontextmanager
async def fresh_server(bench: Bench, backend: Backend, *definitions: Json) -> AsyncIterator[Server]:
    """A server on an empty store, with these workflows deployed."""
    async with installed(bench, backend) as installation, serving(installation) as server:
        if definitions:
            await installation.deploy(*definitions)
        yield server
