"""The in-memory driver whose attempts really execute their nodes, one at a time."""

import asyncio
from functools import partial

from ...core import decision as d
from ...core import machine
from ...core.attempts import TimedOut
from ...core.clock import Instant, after
from ...core.run.state import Run, Step
from ...log.payloads import MemoryPayloads
from ...nodes.catalog import Catalog
from ..runner import Prepared
from ..secrets.sources import Secrets
from .driver import MemoryDriver


class LiveDriver(MemoryDriver):
    def __init__(self, catalog: Catalog, secrets: Secrets, now: Instant) -> None:
        super().__init__(catalog, MemoryPayloads(), secrets, now)
        self.deadline: asyncio.Timeout  # of the attempt that is executing
        self._starting: Prepared

    async def settle(self, stream: str) -> None:
        """Go on until the stream will not move again by itself."""
        clock = self.clock
        while clock.ready or (clock.next_at is not None and machine.owing(self.states.get(stream))):
            await clock.do_next()

    def start_attempt(self, run: Run, step: Step, prepared: Prepared) -> None:
        self._starting = prepared
        super().start_attempt(run, step, prepared)

    def execute(self, stream: str, effect: d.Execute) -> None:
        self.clock.ready.append(partial(self._execute, stream, effect, self._starting))

    async def _execute(self, stream: str, effect: d.Execute, prepared: Prepared) -> None:
        """Also one that has been aborted while it stood in line, as an engine would have sent it at once."""
        try:
            async with asyncio.timeout(effect.timeout_seconds) as self.deadline:
                outcome = await self.runner.execute(prepared, effect.key)
        except TimeoutError:
            outcome, self.clock.now = TimedOut(), after(self.clock.now, effect.timeout_seconds)
        if self.executing.get((stream, effect.step)) is effect:
            self.end(stream, effect.step, outcome)
