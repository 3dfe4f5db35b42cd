"""What one run of the benchmarks shares: sizes, folders, services and fixtures."""

import os
import sys
import tempfile
from collections.abc import Awaitable, Callable, Hashable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from benchmarks.harness import tally
from benchmarks.harness.broker import Services
from benchmarks.harness.processes import ROOT
from scripts.services import temporary_services

Backend = Literal["embedded", "kafka"]

BUILD = ROOT / "build" / "benchmarks"

_WARMING_TRANSACTIONS = 4000

_Made = TypeVar("_Made")


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass
class Bench:
    """`exits` ends with the whole run. `round` counts the repeats of the benchmark in hand."""

    scratch: Path
    exits: AsyncExitStack
    scale: float = 1
    with_peers: bool = True
    profiler: Literal["py-spy", "cprofile"] | None = None
    round: int = 0
    _made: dict[Hashable, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.tally = tally.Tally(self.scratch / "tally")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("MULLIGAN_")}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program starts from bytecode
        self.environment = {**inherited, tally.VARIABLE: str(self.tally.path)}

    def sized(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))

    def folder(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.scratch))

    async def once(self, key: Hashable, make: Callable[[], Awaitable[_Made]]) -> _Made:
        if key not in self._made:
            self._made[key] = await make()
        made: _Made = self._made[key]
        return made

    async def services(self) -> Services:
        async def start() -> Services:
            kafka, database = (os.environ.get(f"MULLIGAN_TEST_{name}") for name in ("KAFKA", "DATABASE"))
            if not (kafka and database):
                say("Starting Kafka and Postgres")
                cluster, postgres = self.exits.enter_context(temporary_services())
                kafka, database = cluster.bootstrap, postgres.url
            services = Services(kafka, database)
            say("Warming the broker")
            await services.warm(self.sized(_WARMING_TRANSACTIONS))
            return services

        return await self.once("services", start)
