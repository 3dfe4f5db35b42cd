"""Executes the attempts whose starts are durable, a wave at a time, and holds them to their deadlines."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from ...core.attempts import Outcome, TimedOut
from ...core.clock import SECOND, Instant
from ...runtime.runner import Runner
from .background import Background
from .descendants import Descendants
from .streams import Attempt, Deadline

WAVE = 64
"""So many steps go through each stage together, which keeps that stage's code in the processor's caches.
One at a time, `chain` takes 40 % more processor time."""

# Between waves others get the event loop, since an answer from Kafka or Postgres needs several turns to
# reach its caller. For each pause that they make of it, the next wave is as large again.
_PAUSE_TURNS = 8
_PAUSE_SECONDS = 0.005
_MOST_PAUSES = 8  # a wave holds the loop while the timeouts of all its attempts run


@dataclass(eq=False)
class Launcher:
    _runner: Runner
    _clock: Callable[[], Instant]
    _descendants: Descendants
    _background: Background
    _seconds_to_departure: Callable[[Attempt], float]
    _tell_launched: Callable[[Sequence[Attempt]], None]
    _tell_ended: Callable[[Sequence[Attempt]], None]
    _loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    _waiting: deque[Attempt] = field(default_factory=deque)
    _ended: list[Attempt] = field(default_factory=list)
    _launching: bool = False

    @property
    def unlaunched(self) -> int:
        return len(self._waiting)

    def approach(self, attempt: Attempt, ready: Callable[[Attempt], None]) -> None:
        """Run a node that connects first, up to where it would send. There it waits to be executed."""

        async def record_start() -> None:
            attempt.may_send = self._loop.create_future()
            ready(attempt)
            await attempt.may_send

        attempt.tell = self._collect
        attempt.task = self._background.spawn(self._execute(attempt, None, record_start))

    def adopt(self, attempt: Attempt) -> None:
        """It was sent under an earlier lease, and is still at work."""
        attempt.tell = self._collect
        if attempt.task is not None:
            self._background.watch(attempt.task)

    def execute(self, attempts: Sequence[Attempt]) -> None:
        # Those with a rate limit have had their wait, and in line they would bunch up.
        if paced := {attempt: self._seconds_to_departure(attempt) for attempt in attempts if attempt.paced}:
            self._launch([attempt for attempt, seconds in paced.items() if not seconds])
            for attempt in filter(paced.get, paced):
                self._background.later(paced[attempt], partial(self._launch, [attempt]))
        # Those that run once are in doubt while they wait.
        self._waiting.extendleft([each for each in reversed(attempts) if each.runs_once and not each.paced])
        self._waiting += [each for each in attempts if not (each.runs_once or each.paced)]
        if self._waiting and not self._launching:
            self._launching = True
            self._launch_wave(WAVE)

    def _launch_wave(self, size: int) -> None:
        self._launch([self._waiting.popleft() for _ in range(min(len(self._waiting), size))])
        self._background.soon(self._after_wave)

    def _after_wave(self) -> None:
        self._launching = bool(self._waiting)
        if self._launching:
            self._background.soon(partial(self._pause, None, _PAUSE_TURNS))

    def _pause(self, since: float | None, turns: int) -> None:
        now = self._loop.time()
        since = now if since is None else since
        pauses = int((now - since) / _PAUSE_SECONDS)
        if pauses or not turns:
            self._launch_wave(WAVE * min(max(1, pauses), _MOST_PAUSES))
        else:
            self._background.soon(partial(self._pause, since, turns - 1))

    def _launch(self, attempts: Iterable[Attempt]) -> None:
        launched, tasks, collect = [], [], self._collect
        deadlines: dict[float, Deadline] = {}
        for attempt in attempts:
            if (order := attempt.order) is None or not attempt.live or attempt.outcome is not None:
                continue
            assert attempt.prepared is not None
            attempt.prepared.hold_to(order.deadline, order.strict)
            seconds = max(0, order.deadline - self._clock()) / SECOND if order.strict else 0
            if (deadline := deadlines.get(seconds := seconds or order.timeout_seconds)) is None:
                deadline = deadlines[seconds] = Deadline(seconds, _time_out)
            deadline.attempts[attempt] = None
            attempt.deadline, attempt.sent, attempt.tell = deadline, True, collect
            launched.append(attempt)
            if attempt.may_send is None:
                attempt.task = self._loop.create_task(self._execute(attempt, order.key))
                tasks.append(attempt.task)
            elif not attempt.may_send.done():
                attempt.may_send.set_result(None)
        self._background.soon(partial(self._watch, launched, tasks))

    def _watch(self, launched: Sequence[Attempt], tasks: Iterable[asyncio.Task[None]]) -> None:
        """Each task has had its first turn by now, and many have ended in it."""
        for task in tasks:
            if not task.done() or task.cancelled() or task.exception():
                self._background.watch(task)
        self._tell_launched(launched)
        self._report()

    async def _execute(
        self, attempt: Attempt, key: str | None, record_start: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        assert attempt.prepared is not None
        # One that is safe to repeat has started without its connection, and a cancel may come before that.
        waits = attempt.above and not attempt.runs_once
        cleared = partial(self._descendants.cleared, attempt.above) if waits else None
        outcome = await self._runner.execute(
            attempt.prepared, key, attempt.stop_the_clock, record_start, cleared
        )
        # A node may answer though it has been stopped, when the attempt has its ending already.
        if attempt.task is asyncio.current_task():
            _end(attempt, outcome)

    def _collect(self, attempt: Attempt) -> None:
        if not self._ended:
            self._background.soon(self._report)
        self._ended.append(attempt)

    def _report(self) -> None:
        ended, self._ended = self._ended, []
        for first in range(0, len(ended), WAVE):
            self._tell_ended(ended[first : first + WAVE])


def _time_out(attempt: Attempt) -> None:
    if attempt.task is not None:
        attempt.task.cancel()
    _end(attempt, TimedOut())


def _end(attempt: Attempt, outcome: Outcome) -> None:
    attempt.stop_the_clock()
    attempt.task, attempt.outcome = None, outcome
    assert attempt.tell is not None
    attempt.tell(attempt)
