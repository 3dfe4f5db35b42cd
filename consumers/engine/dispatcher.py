"""Starts the steps that are ready, a run at a time in turn, and reports how their attempts end."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from ...core.attempts import Outcome, Task
from ...core.decision import EndAttempt, Evaluate, Prepare, Signal, StartAttempt, Substitute
from ...core.run.state import Run, Step
from ...core.run.tasks import may_start, task_for
from ...log.interface import Archive
from ...nodes.runner import Runner
from .chores import Chores
from .held import Attempt, Held
from .launcher import WAVE, Launcher
from .patience import LOOK_FOR_ROOM_SECONDS, patiently

MAX_ATTEMPTS = 4000
"""In flight at once in a partition."""
MAX_ATTEMPTS_OF_A_RUN = 1000
MAX_STARTS_OF_A_RUN = 100
"""In one commit. Every run waits for the commit, so a huge one must not make it long."""


class Dispatcher:
    def __init__(
        self,
        runner: Runner,
        archive: Archive,
        signal_each: Callable[[Iterable[tuple[Held, Signal]]], None],
        chores: Chores,
    ) -> None:
        self._runner = runner
        self._archive = archive
        self._signal_each = signal_each
        self._chores = chores
        self._line: deque[Held] = deque()
        self._resting: list[Held] = []  # those that have had their share of the commit
        self._commit = 0
        self._paced: dict[tuple[str, str], deque[tuple[Held, Prepare]]] = {}
        self.launcher = Launcher(runner, chores, self._end)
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

    def start_some(self) -> None:
        """Start a step of each of the next runs in line. No run gets two, as the one may decide the other."""
        line, starting = self._line, []
        turns = [line.popleft() for _ in range(min(len(line), WAVE, MAX_ATTEMPTS - self.in_flight))]
        for held in turns:
            if not held.ready:
                continue
            ready = held.ready.popleft()
            if not held.ready:
                held.ready = None
            if found := _startable(held, ready):
                run, step = found
                held.starts = held.starts + 1 if held.starts_in == self._commit else 1
                held.starts_in = self._commit
                if step.node.per_second is None or step.phase != "main":
                    starting.append(self._claim(held, run, step))
                else:
                    self._pace((held.workflow, step.node.id), held, ready)
        self._start(starting)
        for held in turns:
            held.in_line = False
            if held.ready:
                self._line_up(held)

    def _pace(self, node: tuple[str, str], held: Held, ready: Prepare) -> None:
        if node not in self._paced:
            self._paced[node] = deque()
            self._chores.spawn(self._give_turns(node))
        self._paced[node].append((held, ready))

    async def _give_turns(self, node: tuple[str, str]) -> None:
        """Turns are booked one at a time, so the steps of a run that has stopped use none up."""
        line = self._paced[node]
        while line and not self.stopping:
            held, ready = line.popleft()
            if not (found := _startable(held, ready)):
                continue
            while self.in_flight >= MAX_ATTEMPTS:
                await asyncio.sleep(LOOK_FOR_ROOM_SECONDS)
            interval_seconds = 1 / (found[1].node.per_second or 1)
            await asyncio.sleep(
                await patiently("book a turn", self._archive.turn, "/".join(node), interval_seconds)
            )
            if (found := _startable(held, ready)) and not self.stopping:
                attempt, task = self._claim(held, *found)
                attempt.paced = True
                self._start([(attempt, task)])
        del self._paced[node]

    def _claim(self, held: Held, run: Run, step: Step) -> tuple[Attempt, Task]:
        if step.id in held.attempts:
            self.abort(held, step.id)
        attempt = held.attempts[step.id] = Attempt(held, step.id, step.ticket)
        self.in_flight += 1
        return attempt, task_for(run, step)

    def _start(self, starting: Iterable[tuple[Attempt, Task]]) -> None:
        runner, prepared = self._runner, []
        for attempt, task in starting:
            attempt.prepared = None if runner.needs_worker(task) else runner.prepare_now(task)
            if attempt.prepared is None:
                attempt.task = self._chores.spawn(self._prepare(attempt, task))
            else:
                prepared.append(attempt)
        self._begin(prepared)

    async def _prepare(self, attempt: Attempt, task: Task) -> None:
        prepared = None
        if self._runner.needs_worker(task):
            # Before the attempt starts, so that the wait can neither time out nor leave a step in doubt.
            attempt.has_worker_place = await self._runner.worker_places.acquire()
            prepared = self._runner.prepare_now(task)
        attempt.prepared = prepared or await self._runner.prepare(task)
        attempt.task = None
        self._begin([attempt])

    def _begin(self, attempts: Sequence[Attempt]) -> None:
        self._signal_each(
            [
                (each.held, StartAttempt(each.step, each.ticket, its.config, its.key, its.label, its.outcome))
                for each in attempts
                if (its := each.prepared) is not None
            ]
        )
        for attempt in attempts:
            run = attempt.held.state
            step = run.steps.get(attempt.step) if type(run) is Run else None
            if step is None or step.status != "running":
                self._forget(attempt)

    # After an attempt

    def _end(self, ended: Iterable[tuple[Attempt, Outcome]]) -> None:
        self._signal_each(
            [
                (attempt.held, EndAttempt(attempt.step, attempt.ticket, outcome))
                for attempt, outcome in ended
                if self._forget(attempt)
            ]
        )

    def abort(self, held: Held, step: int) -> None:
        if attempt := held.attempts.get(step):
            self._forget(attempt)

    def stop_starting(self, streams: Iterable[Held]) -> None:
        """Steps that are only being prepared have no event yet, so the next owner simply starts them."""
        self.stopping = True
        for held in streams:
            for attempt in [attempt for attempt in held.attempts.values() if attempt.prepared is None]:
                self._forget(attempt)

    def abandon(self, held: Held) -> None:
        held.ready = None
        for attempt in list(held.attempts.values()):
            self._forget(attempt)

    def _forget(self, attempt: Attempt) -> bool:
        held = attempt.held
        if held.attempts.get(attempt.step) is not attempt:
            return False
        del held.attempts[attempt.step]
        self.in_flight -= 1
        attempt.stop_the_clock()
        if attempt.task is not None:
            attempt.task.cancel()
        if attempt.has_worker_place:
            self._runner.worker_places.release()
        if held.ready:
            self._line_up(held)
        return True

    def evaluate(self, held: Held, order: Evaluate) -> None:
        assert isinstance(held.state, Run)
        step = held.state.steps.get(order.step)
        if step is not None and step.ticket == order.ticket:
            self._chores.spawn(self._substitute(held, order, task_for(held.state, step)))

    async def _substitute(self, held: Held, order: Evaluate, task: Task) -> None:
        outcome = await self._runner.substitute(task, order.template)
        self._signal_each([(held, Substitute(order.step, order.ticket, outcome))])


def _startable(held: Held, ready: Prepare) -> tuple[Run, Step] | None:
    run = held.state
    if held.gone or not isinstance(run, Run):
        return None
    step = run.steps.get(ready.step)
    return (run, step) if step is not None and step.ticket == ready.ticket and may_start(run, step) else None
