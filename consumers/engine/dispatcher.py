"""Starts the steps that are ready, a run at a time in turn, and sees their attempts to an end."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from ...core.attempts import Outcome, Task, TimedOut
from ...core.decision import EndAttempt, Evaluate, Execute, Prepare, Signal, StartAttempt, Substitute
from ...core.run.state import Run, Step
from ...core.run.tasks import may_start, task_for
from ...log.interface import Archive
from ...nodes.runner import Prepared, Runner
from .held import Attempt, Held
from .patience import patiently

MAX_ATTEMPTS = 4000
"""In flight at once in a partition."""
MAX_ATTEMPTS_OF_A_RUN = 1000
MAX_STARTS_OF_A_RUN = 100
"""In one commit. Every run waits for the commit, so a huge one must not make it long."""

_LOOK_FOR_ROOM_SECONDS = 0.02


class Dispatcher:
    def __init__(
        self,
        runner: Runner,
        archive: Archive,
        signal: Callable[[Held, Signal], None],
        spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
    ) -> None:
        self._runner = runner
        self._archive = archive
        self._signal = signal
        self._spawn = spawn
        self._line: deque[Held] = deque()
        self._resting: list[Held] = []  # those that have had their share of the commit
        self._commit = 0
        self._paced: dict[tuple[str, str], deque[tuple[Held, Prepare]]] = {}
        self.in_flight = 0
        self.stopping = False

    # Before an attempt

    def enqueue(self, held: Held, ready: Prepare) -> None:
        if held.ready is None:
            held.ready = deque()
        held.ready.append(ready)
        self._line_up(held)

    def _line_up(self, held: Held) -> None:
        if held.ready and not held.in_line and len(held.attempts) < MAX_ATTEMPTS_OF_A_RUN:
            held.in_line = True
            has_had_share = held.starts_in == self._commit and held.starts >= MAX_STARTS_OF_A_RUN
            (self._resting if has_had_share else self._line).append(held)

    @property
    def resting(self) -> bool:
        return bool(self._resting)

    def next_commit(self) -> None:
        self._commit += 1
        self._line += self._resting
        self._resting.clear()

    @property
    def backlog(self) -> int:
        return len(self._line)

    @property
    def can_start(self) -> bool:
        return bool(self._line) and self.in_flight < MAX_ATTEMPTS and not self.stopping

    def start_next(self) -> None:
        held = self._line.popleft()
        held.in_line = False
        if not held.ready:
            return
        ready = held.ready.popleft()
        if not held.ready:
            held.ready = None
        if found := _startable(held, ready):
            run, step = found
            held.starts = held.starts + 1 if held.starts_in == self._commit else 1
            held.starts_in = self._commit
            if step.node.per_second is None or step.phase != "main":
                self._start(held, run, step)
            else:
                self._pace((held.workflow, step.node.id), held, ready)
        self._line_up(held)

    def _pace(self, node: tuple[str, str], held: Held, ready: Prepare) -> None:
        if node not in self._paced:
            self._paced[node] = deque()
            self._spawn(self._give_turns(node))
        self._paced[node].append((held, ready))

    async def _give_turns(self, node: tuple[str, str]) -> None:
        """Turns are booked one at a time, so the steps of a run that has stopped use none up."""
        line = self._paced[node]
        while line and not self.stopping:
            held, ready = line.popleft()
            if not (found := _startable(held, ready)):
                continue
            while self.in_flight >= MAX_ATTEMPTS:
                await asyncio.sleep(_LOOK_FOR_ROOM_SECONDS)
            interval_seconds = 1 / (found[1].node.per_second or 1)
            await asyncio.sleep(
                await patiently("book a turn", self._archive.turn, "/".join(node), interval_seconds)
            )
            if (found := _startable(held, ready)) and not self.stopping:
                self._start(held, *found)
        del self._paced[node]

    def _start(self, held: Held, run: Run, step: Step) -> None:
        self.abort(held, step.id)
        task = task_for(run, step)
        attempt = held.attempts[step.id] = Attempt(step.id)
        self.in_flight += 1
        prepared = None if self._runner.needs_worker(task) else self._runner.prepare_now(task)
        if prepared is None:
            attempt.task = self._spawn(self._prepare(held, attempt, step.ticket, task))
        else:
            self._begin(held, attempt, step.ticket, prepared)

    async def _prepare(self, held: Held, attempt: Attempt, ticket: int, task: Task) -> None:
        prepared = None
        if self._runner.needs_worker(task):
            # Before the attempt starts, so that the wait can neither time out nor leave a step in doubt.
            attempt.has_worker_place = await self._runner.worker_places.acquire()
            prepared = self._runner.prepare_now(task)
        prepared = prepared or await self._runner.prepare(task)
        attempt.task = None
        self._begin(held, attempt, ticket, prepared)

    def _begin(self, held: Held, attempt: Attempt, ticket: int, prepared: Prepared) -> None:
        attempt.prepared = prepared
        start = StartAttempt(
            attempt.step, ticket, prepared.config, prepared.key, prepared.label, prepared.outcome
        )
        self._signal(held, start)
        step = held.state.steps.get(attempt.step) if isinstance(held.state, Run) else None
        if step is None or step.status != "running":
            self._forget(held, attempt)

    # The attempt itself

    def execute(self, held: Held, attempt: Attempt, order: Execute) -> None:
        """`AttemptStarted` is durable now."""
        if held.attempts.get(attempt.step) is attempt:
            loop = asyncio.get_running_loop()
            attempt.deadline = loop.call_later(order.timeout_seconds, self._time_out, held, attempt, order)
            attempt.task = self._spawn(self._execute(held, attempt, order))

    async def _execute(self, held: Held, attempt: Attempt, order: Execute) -> None:
        assert attempt.prepared is not None
        assert attempt.deadline is not None
        outcome = await self._runner.execute(attempt.prepared, order.key, attempt.deadline.cancel)
        attempt.task = None
        self._end(held, attempt, order, outcome)

    def _time_out(self, held: Held, attempt: Attempt, order: Execute) -> None:
        self._end(held, attempt, order, TimedOut())

    def _end(self, held: Held, attempt: Attempt, order: Execute, outcome: Outcome) -> None:
        if self._forget(held, attempt):
            self._signal(held, EndAttempt(attempt.step, order.ticket, outcome))

    def abort(self, held: Held, step: int) -> None:
        if attempt := held.attempts.get(step):
            self._forget(held, attempt)

    def stop_starting(self, streams: Iterable[Held]) -> None:
        """Steps that are only being prepared have no event yet, so the next owner simply starts them."""
        self.stopping = True
        for held in streams:
            for attempt in [attempt for attempt in held.attempts.values() if attempt.prepared is None]:
                self._forget(held, attempt)

    def abandon(self, held: Held) -> None:
        held.ready = None
        for attempt in list(held.attempts.values()):
            self._forget(held, attempt)

    def _forget(self, held: Held, attempt: Attempt) -> bool:
        if held.attempts.get(attempt.step) is not attempt:
            return False
        del held.attempts[attempt.step]
        self.in_flight -= 1
        if attempt.deadline is not None:
            attempt.deadline.cancel()
        if attempt.task is not None:
            attempt.task.cancel()
        if attempt.has_worker_place:
            self._runner.worker_places.release()
        self._line_up(held)
        return True

    def evaluate(self, held: Held, order: Evaluate) -> None:
        assert isinstance(held.state, Run)
        step = held.state.steps.get(order.step)
        if step is not None and step.ticket == order.ticket:
            self._spawn(self._substitute(held, order, task_for(held.state, step)))

    async def _substitute(self, held: Held, order: Evaluate, task: Task) -> None:
        outcome = await self._runner.substitute(task, order.template)
        self._signal(held, Substitute(order.step, order.ticket, outcome))


def _startable(held: Held, ready: Prepare) -> tuple[Run, Step] | None:
    run = held.state
    if held.gone or not isinstance(run, Run):
        return None
    step = run.steps.get(ready.step)
    return (run, step) if step is not None and step.ticket == ready.ticket and may_start(run, step) else None
