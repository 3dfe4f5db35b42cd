"""Child processes that end with their benchmark, and what they cost."""

import asyncio
import os
import re
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import psutil

from benchmarks.harness.errors import BenchmarkError
from scripts.servers.machine import listening

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 900

_STOP_SECONDS = 30
_QUIET_SECONDS = 1
_QUIET_SHARE = 0.05
_SAMPLE_SECONDS = 0.05
_SAMPLES_BETWEEN_SEARCHES = 10

_Found = TypeVar("_Found")


async def until(
    look: Callable[[], Awaitable[_Found | None]], what: str, every_seconds: float = 0.01
) -> _Found:
    """The first true answer of `look`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (answer := await look()):
        if time.monotonic() > deadline:
            raise BenchmarkError(f"Gave up waiting for {what}.")
        await asyncio.sleep(every_seconds)
    return answer


class Child:
    def __init__(self, process: asyncio.subprocess.Process, log: Path) -> None:
        self.process = process
        self.log = log
        self._peaks_kilobytes: dict[int, int] = {}

    def failure(self, what: str) -> BenchmarkError:
        return BenchmarkError(f"{self.log.stem} {what}:\n{self.log.read_text(errors='replace')[-3000:]}")

    def check_alive(self) -> None:
        if self.process.returncode is not None:
            raise self.failure(f"has ended with status {self.process.returncode}")

    async def listens(self, port: int) -> None:
        async def look() -> bool:
            self.check_alive()
            return listening(port)

        await until(look, f"{self.log.stem} to listen")

    def cpu_seconds(self) -> float:
        parent = psutil.Process(self.process.pid)
        return float(sum(sum(each.cpu_times()[:2]) for each in [parent, *parent.children(recursive=True)]))

    async def busy_until(self) -> float:
        """Wait until it has gone quiet, and return when that was, on the clock of `time.perf_counter`."""

        async def quiet_since() -> float | None:
            self.check_alive()
            since, used = time.perf_counter(), self.cpu_seconds()
            await asyncio.sleep(_QUIET_SECONDS)
            return since if self.cpu_seconds() - used < _QUIET_SHARE * _QUIET_SECONDS else None

        return await until(quiet_since, f"{self.log.stem} to go quiet")

    def peak_megabytes(self) -> float:
        """The kernel's high-water marks of resident memory, summed over the process and its children."""
        self._sample()
        return sum(self._peaks_kilobytes.values()) * 1024 / 1e6

    def _sample(self) -> None:
        for pid in {self.process.pid, *self._peaks_kilobytes}:
            with suppress(OSError):
                if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                    self._peaks_kilobytes[pid] = int(peak[1])

    async def watch_memory(self) -> None:
        # A process's mark goes when it ends, and the one that `wait4` reports includes its parent's memory.
        for sample in count():
            await asyncio.sleep(_SAMPLE_SECONDS)
            if sample % _SAMPLES_BETWEEN_SEARCHES == 0:
                with suppress(psutil.NoSuchProcess):
                    for each in psutil.Process(self.process.pid).children(recursive=True):
                        self._peaks_kilobytes.setdefault(each.pid, 0)
            self._sample()

    async def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        await self.process.wait()


@asynccontextmanager
async def spawned(
    command: Sequence[object],
    log: Path,
    environment: Mapping[str, str],
    *,
    stop: signal.Signals = signal.SIGTERM,
    **streams: Any,
) -> AsyncIterator[Child]:
    """Runs in the folder of its log, and finds the benchmarks' modules."""
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *map(str, command),
            cwd=log.parent,
            env={**environment, "PYTHONPATH": str(ROOT)},
            start_new_session=True,
            **{"stdin": asyncio.subprocess.DEVNULL, "stdout": output, "stderr": output, **streams},
        )
    child = Child(process, log)
    watcher = asyncio.create_task(child.watch_memory())
    try:
        yield child
    finally:
        watcher.cancel()
        with suppress(ProcessLookupError, TimeoutError):
            process.send_signal(stop)
            await asyncio.wait_for(process.wait(), _STOP_SECONDS)
        await child.kill()
