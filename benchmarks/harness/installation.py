"""A store of its own on either back end, with default settings, and the real command to work on it."""

import asyncio
import json
import secrets
import shutil
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.harness.bench import Backend, Bench
from benchmarks.harness.definitions import Json
from benchmarks.harness.processes import PATIENCE_SECONDS, spawned, until
from mulligan.client import Client, Settings
from mulligan.client.filters import RunFilter
from mulligan.service.store import Store, open_store

EXECUTABLE = Path(sys.executable).with_name("mulligan")

_FIRST_LOOK = 20  # runs; it is repeated while the server still works
_FURTHER_LOOKS = 1000


@dataclass(frozen=True, slots=True)
class Finished:
    """A command that has ended."""

    seconds: float
    peak_megabytes: float
    output: str

    def json(self) -> Any:
        return json.loads(self.output)


@dataclass(frozen=True, slots=True)
class Installation:
    """`store` is for looking on. Nothing projects through it, as that would do the server's work."""

    bench: Bench
    backend: Backend
    folder: Path
    environment: dict[str, str]
    store: Store

    def client(self) -> Client:
        return Client(Settings.from_environment(self.environment))

    def file(self, content: Any) -> Path:
        path = self.folder / f"{secrets.token_hex(4)}.json"
        path.write_text(json.dumps(content))
        return path

    def log_file(self, name: str) -> Path:
        return self.folder / f"{name}-{secrets.token_hex(4)}.log"

    async def command(self, *arguments: object, status: int = 0) -> Finished:
        began, log = time.perf_counter(), self.log_file(str(arguments[0]))
        async with spawned(
            [EXECUTABLE, *arguments], log, self.environment, stdout=asyncio.subprocess.PIPE
        ) as child:
            output, _ = await asyncio.wait_for(child.process.communicate(), PATIENCE_SECONDS)
            finished = Finished(time.perf_counter() - began, child.peak_megabytes(), output.decode())
        if child.process.returncode != status:
            raise child.failure(f"gave status {child.process.returncode} and {finished.output[:1000]!r}")
        return finished

    async def deploy(self, *definitions: Json) -> None:
        async with self.client() as client:
            await client.workflows.deploy([self.file(each) for each in definitions])

    def name_in(self, partition: int, stem: str) -> str:
        """A name for a workflow that falls to that partition, counting round if there are fewer."""
        log = self.store.log
        names = (f"{stem}-{partition}-{number}" for number in count())
        return next(name for name in names if log.partition_of(name) == partition % log.partitions)

    async def projected(self, runs: Sequence[str], *, ended: bool = True) -> None:
        """Wait until the projections show each of the runs, or its end."""
        pending = list(runs)

        async def look() -> bool:
            while last := pending[-(_FIRST_LOOK if len(pending) == len(runs) else _FURTHER_LOOKS) :]:
                statuses = await self.store.projections.runs.statuses(last)
                if len(statuses) < len(last) or (ended and {"queued", "running"} & set(statuses.values())):
                    return False
                del pending[-len(last) :]
            return True

        await until(look, "the projections to catch up")

    async def statuses(self, workflow: str | None = None) -> dict[str, int]:
        found: Counter[str] = Counter()
        for each in await self.store.projections.runs.counts(RunFilter(workflow=workflow)):
            found[each.status] += each.runs
        return dict(found)


@asynccontextmanager
async def installed(bench: Bench, backend: Backend) -> AsyncIterator[Installation]:
    async with AsyncExitStack() as exits:
        folder = bench.folder(backend)
        exits.callback(shutil.rmtree, folder)
        environment = {
            **bench.environment,
            "MULLIGAN_HOME": str(folder / "home"),
            "MULLIGAN_NODES": "benchmarks.harness.nodes",
            "MULLIGAN_TOKEN": secrets.token_hex(16),
        }
        if backend == "kafka":
            services = await bench.services()
            environment |= {
                "MULLIGAN_KAFKA": services.kafka,
                "MULLIGAN_DATABASE": services.database,
                "MULLIGAN_NAMESPACE": await exits.enter_async_context(services.namespace()),
                "MULLIGAN_PAYLOADS": str(folder / "payloads"),
            }
        store = await exits.enter_async_context(open_store(Settings.from_environment(environment)))
        yield Installation(bench, backend, folder, environment, store)
