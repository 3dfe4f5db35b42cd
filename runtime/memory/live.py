"""The in-memory driver whose attempts really execute their nodes, one at a time.

An attempt takes no time by the virtual clock, unless it times out.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from ...core import decision as d
from ...core import machine
from ...core.attempts import Fail, Outcome, TimedOut
from ...core.clock import Instant, after
from ...core.connection import Connection
from ...core.far_sides.visits import Visit
from ...core.run.state import Run, Step
from ...log.payloads import MemoryPayloads
from ...nodes.catalog import Catalog
from ..probes import probe
from ..runner import Prepared
from ..secrets.sources import Secrets
from .driver import MemoryDriver


class LiveDriver(MemoryDriver):
    def __init__(self, catalog: Catalog, secrets: Secrets, now: Instant) -> None:
        super().__init__(catalog, MemoryPayloads(), secrets, now)
        self.deadline: asyncio.Timeout  # of the attempt or the probe that is executing
        self._starting: Prepared

    async def settle(self, stream: str) -> None:
        """Go on until the stream will not move again by itself."""
        clock = self.clock
        while clock.ready or (clock.next_at is not None and self._may_move(self.states.get(stream))):
            await clock.do_next()

    def _may_move(self, state: machine.State) -> bool:
        """A run that has ended gets its records back if a connection's probe finds their far side again."""
        records = state.records.values() if isinstance(state, Run) else ()
        return machine.owing(state) or any(step.record and step.record.waits_for for step in records)

    def start_attempt(self, run: Run, step: Step, prepared: Prepared, *, probe: bool = False) -> None:
        self._starting = prepared
        super().start_attempt(run, step, prepared, probe=probe)

    def execute(self, stream: str, effect: d.Execute) -> None:
        """Also one that is aborted while it stands in line, as an engine would have sent it at once."""

        def end(outcome: Outcome) -> None:
            if self.executing.get((stream, effect.step)) is effect:
                self.end(stream, effect.step, outcome)

        work = partial(self.runner.execute, self._starting, effect.key)
        self.clock.ready.append(partial(self._await, work, effect.timeout_seconds, end))

    async def probe(self, visit: Visit, connection: Connection | None) -> None:
        assert connection is not None
        assert connection.probe is not None
        work = partial(probe, self.runner, visit.run.plan, connection)
        await self._await(work, connection.probe.timeout_seconds, partial(self.traffic.probed, visit))

    async def _await(
        self, work: Callable[[], Awaitable[Outcome]], timeout_seconds: float, end: Callable[[Outcome], None]
    ) -> None:
        try:
            async with asyncio.timeout(timeout_seconds) as self.deadline:
                outcome = await work()
        except TimeoutError:
            self.clock.at((after(self.clock.now, timeout_seconds), 0), partial(end, TimedOut()))
            return
        if isinstance(outcome, Fail) and outcome.error.kind == "rate-limit":
            # As in an engine, it waits for those that were sent with it, whose success would excuse it.
            self.clock.ready.append(partial(end, outcome))
        else:
            end(outcome)
