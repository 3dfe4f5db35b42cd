"""The core and a runner, driven in memory one effect at a time, on a clock that jumps to the next timer."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from ..core import decision as d
from ..core import machine
from ..core.attempts import Outcome, Task, TimedOut
from ..core.clock import Instant, after
from ..core.commands import Command
from ..core.events import Event
from ..core.plan import Plan
from ..core.run.state import Run, Step
from ..core.run.tasks import may_start, task_for
from ..log.payloads import MemoryPayloads
from ..nodes.catalog import Catalog
from ..nodes.runner import Prepared, Runner
from ..nodes.secrets import Secrets


class Simulation:
    """`route` may change a task before it is prepared. There is no jitter, and no rate limit."""

    def __init__(
        self, catalog: Catalog, secrets: Secrets, now: Instant, route: Callable[[Run, Step, Task], Task]
    ) -> None:
        self.now = now
        self.payloads = MemoryPayloads()
        self.plans: dict[str, Plan] = {}
        self.states: dict[str, machine.State] = {}
        self.events: list[Event] = []
        self._route = route
        self._runner = Runner(catalog, self.payloads, secrets, clock=lambda: self.now)
        self._effects: deque[tuple[str, d.Effect]] = deque()
        self._timers: dict[tuple[str, int], d.Timer] = {}
        self._prepared: dict[tuple[str, int], Prepared] = {}
        self._deadline: asyncio.Timeout | None = None

    def decide(self, stream: str, request: Command | d.Signal) -> None:
        moment = d.Moment(self.now, 0.0, self.plans)
        self.states[stream], decision = machine.decide(self.states.get(stream), request, moment)
        self.payloads.contents.update(decision.payloads)
        self.events += decision.events
        self._effects.extend((stream, effect) for effect in decision.effects)

    async def settle(self, stream: str) -> None:
        """Go on until the stream will not move again by itself."""
        while self._effects or (self._timers and machine.owing(self.states.get(stream))):
            if self._effects:
                await self._carry_out(*self._effects.popleft())
            else:
                owner, step = min(self._timers, key=lambda key: self._timers[key].due_at)
                timer = self._timers.pop((owner, step))
                self.now = max(self.now, timer.due_at)
                self.decide(owner, timer.wake)

    def time_out(self) -> None:
        """Let the deadline of the attempt that is executing pass."""
        assert self._deadline is not None
        self._deadline.reschedule(0)

    async def close(self) -> None:
        await self._runner.close()

    async def _carry_out(self, stream: str, effect: d.Effect) -> None:
        if isinstance(effect, d.Tell | d.Send):
            self.decide(effect.command.stream, effect.command)
        elif isinstance(effect, d.Timer):
            self._timers[stream, effect.wake.step] = effect
        elif isinstance(effect, d.Abort):
            self._prepared.pop((stream, effect.step), None)
        else:
            run = self.states[stream]
            assert isinstance(run, Run)
            step = run.steps.get(effect.step)
            if step is not None and (isinstance(effect, d.Execute) or step.ticket == effect.ticket):
                await self._attend(run, step, effect)

    async def _attend(self, run: Run, step: Step, effect: d.Prepare | d.Execute | d.Evaluate) -> None:
        if isinstance(effect, d.Evaluate):
            substitute = await self._runner.substitute(task_for(run, step), effect.template)
            self.decide(run.id, d.Substitute(step.id, effect.ticket, substitute))
        elif isinstance(effect, d.Execute):
            if prepared := self._prepared.pop((run.id, step.id), None):
                outcome = await self._execute(prepared, effect)
                self.decide(run.id, d.EndAttempt(step.id, effect.ticket, outcome))
        elif may_start(run, step):
            task = self._route(run, step, task_for(run, step))
            ready = self._runner.prepare_now(task) or await self._runner.prepare(task)
            if ready.outcome is None:
                self._prepared[run.id, step.id] = ready
            start = d.StartAttempt(
                step.id, effect.ticket, ready.config, ready.key, ready.label, ready.outcome
            )
            self.decide(run.id, start)

    async def _execute(self, prepared: Prepared, order: d.Execute) -> Outcome:
        with suppress(TimeoutError):
            async with asyncio.timeout(order.timeout_seconds) as self._deadline:
                return await self._runner.execute(prepared, order.key)
        self.now = after(self.now, order.timeout_seconds)
        return TimedOut()
