"""Executes the attempts whose starts are durable, a wave at a time, and holds them to their deadlines."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ...core.attempts import Outcome, TimedOut
from ...core.decision import Execute
from ...nodes.runner import Runner
from .chores import Chores
from .held import Attempt, Deadline

WAVE = 64
"""So many steps go through each stage together, which keeps that stage's code in the processor's caches."""

# Between waves others get the event loop, since an answer from Kafka or Postgres needs several turns to
# reach its caller. For each pause that they make of it, the next wave is as large again.
_PAUSE_TURNS = 8
_PAUSE_SECONDS = 0.005
_MOST_PAUSES = 8  # a wave holds the loop while the timeouts of all its attempts run

Order = tuple[Attempt, Execute]


class Launcher:
    def __init__(
        self, runner: Runner, chores: Chores, ended: Callable[[Sequence[tuple[Attempt, Outcome]]], None]
    ) -> None:
        self._runner = runner
        self._chores = chores
        self._loop = chores.loop
        self._tell_ended = ended
        self._waiting: deque[Order] = deque()
        self._ended: list[tuple[Attempt, Outcome]] = []
        self._launching = False

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def execute(self, orders: Sequence[Order]) -> None:
        # Those with a rate limit have had their wait, and in line they would bunch up.
        if paced := [order for order in orders if order[0].paced]:
            self._launch(paced)
        self._waiting += [order for order in orders if not order[0].paced]
        if self._waiting and not self._launching:
            self._launching = True
            self._launch_wave(WAVE)

    def _launch_wave(self, size: int) -> None:
        self._launch([self._waiting.popleft() for _ in range(min(len(self._waiting), size))])
        self._chores.soon(self._after_wave)

    def _after_wave(self) -> None:
        self._launching = bool(self._waiting)
        if self._launching:
            self._chores.soon(partial(self._pause, None, _PAUSE_TURNS))

    def _pause(self, since: float | None, turns: int) -> None:
        now = self._loop.time()
        since = now if since is None else since
        pauses = int((now - since) / _PAUSE_SECONDS)
        if pauses or not turns:
            self._launch_wave(WAVE * min(max(1, pauses), _MOST_PAUSES))
        else:
            self._chores.soon(partial(self._pause, since, turns - 1))

    def _launch(self, orders: Iterable[Order]) -> None:
        tasks = []
        deadlines: dict[float, Deadline] = {}
        for attempt, order in orders:
            if attempt.held.attempts.get(attempt.step) is attempt:
                if (deadline := deadlines.get(seconds := order.timeout_seconds)) is None:
                    deadline = deadlines[seconds] = Deadline(seconds, self._time_out)
                deadline.attempts[attempt] = None
                attempt.ticket, attempt.deadline = order.ticket, deadline
                attempt.task = self._loop.create_task(self._execute(attempt, order))
                tasks.append(attempt.task)
        self._chores.soon(partial(self._watch, tasks))

    def _watch(self, tasks: Iterable[asyncio.Task[None]]) -> None:
        """Each task has had its first turn by now, and many have ended in it."""
        for task in tasks:
            if not task.done() or task.cancelled() or task.exception():
                self._chores.watch(task)
        self._report()

    async def _execute(self, attempt: Attempt, order: Execute) -> None:
        assert attempt.prepared is not None
        outcome = await self._runner.execute(attempt.prepared, order.key, attempt.stop_the_clock)
        attempt.task = None
        self._end(attempt, outcome)

    def _time_out(self, attempt: Attempt) -> None:
        if attempt.task is not None:
            attempt.task.cancel()
        attempt.task = None
        self._end(attempt, TimedOut())

    def _end(self, attempt: Attempt, outcome: Outcome) -> None:
        attempt.stop_the_clock()
        if not self._ended:
            self._chores.soon(self._report)
        self._ended.append((attempt, outcome))

    def _report(self) -> None:
        ended, self._ended = self._ended, []
        for first in range(0, len(ended), WAVE):
            self._tell_ended(ended[first : first + WAVE])
