"""Starts the steps that are ready, a run at a time in turn, and reports how their attempts end."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ...core.attempts import Task
from ...core.decision import (
    EndAttempt,
    Evaluate,
    Overruled,
    Prepare,
    Signal,
    StartAttempt,
    Substitute,
)
from ...core.run.state import Run, Step
from ...core.run.tasks import may_start, task_for
from ...log.interface import Archive
from .chores import Chores
from .gate import Gate
from .held import Attempt, Held
from .journal import Journal, Pending
from .launcher import WAVE, Launcher
from .pacing import Pacing, Ready
from .parts import Parts
from .survivors import Survivors
from .turns import Turns

MAX_ATTEMPTS = 4000
"""In flight at once in a partition."""
MAX_BACKLOG = 20_000
"""While this many runs of a partition wait to start a step, firings wait too."""
RESERVE = 64
"""What each workflow may have of either, however much the others take."""
MAX_ATTEMPTS_OF_A_RUN = 1000
MAX_STARTS_OF_A_RUN = 100
"""In one commit. Every run waits for the commit, so a huge one must not make it long."""

_RECOVERY = ""
"""Holds every child run until it is known which runs have been cancelled."""


class Dispatcher:
    def __init__(
        self,
        parts: Parts,
        archive: Archive,
        journal: Journal,
        chores: Chores,
        overruled: Overruled,
        signal_each: Callable[[Sequence[tuple[Held, Signal]]], None],
        wake: Callable[[], None],
    ) -> None:
        self._runner = parts.runner
        self._descendants = parts.descendants
        self._journal = journal
        self._chores = chores
        self._overruled = overruled
        self._signal_each = signal_each
        self._wake = wake
        self._line: Turns[str, Held] = Turns()  # by workflow
        self._resting: list[Held] = []  # those that have had their share of the commit
        self._commit = 0
        # Two engines can decide the same start, even at the same time by their clocks.
        self._writer = 1 + int(parts.random() * 2**48)
        self._pacing = Pacing(
            archive, parts.descendants, journal, chores, self._startable, self._room, self._start_paced
        )
        self._on_hold: dict[str, list[Ready]] = {_RECOVERY: []}
        self._in_flight_of: Counter[str] = Counter()
        self.gate = Gate(parts.gates, chores, wake)
        self.launcher = Launcher(parts.runner, parts.descendants, chores, self.gate.launched, self._end)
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
            if held.starts_in == self._commit and held.starts >= MAX_STARTS_OF_A_RUN:
                self._resting.append(held)
            else:
                self._line.add(held.workflow, held)

    @property
    def resting(self) -> bool:
        return bool(self._resting)

    def next_commit(self) -> None:
        self._commit += 1
        self.gate.sealed()
        for held in self._resting:
            self._line.add(held.workflow, held)
        self._resting.clear()

    def crowded(self, workflow: str) -> bool:
        return self._line.size > MAX_BACKLOG and self._line.length(workflow) > RESERVE

    def _room(self, workflow: str) -> int:
        return max(MAX_ATTEMPTS - self.in_flight, RESERVE - self._in_flight_of[workflow])

    @property
    def can_start(self) -> bool:
        if self.stopping:
            return False
        return any(self._room(workflow) > 0 for workflow in self._line) or self.gate.room > 0

    def start_some(self) -> None:
        """Start a step of each of the next runs in line. No run gets two, as the one may decide the other."""
        turns, starting = self._line.take(WAVE, self._room), []
        for held in turns:
            if not held.ready:
                continue
            ready = held.ready.popleft()
            if not held.ready:
                held.ready = None
            if found := self._startable(held, ready):
                run, step = found
                held.starts = held.starts + 1 if held.starts_in == self._commit else 1
                held.starts_in = self._commit
                if not self._pacing.delays(held, ready, run, step):
                    starting.append(self._claim(held, run, step))
        self._start(starting)
        for held in turns:
            held.in_line = False
            if held.ready:
                self._line_up(held)

    def _startable(self, held: Held, ready: Prepare) -> tuple[Run, Step] | None:
        """If it is only on hold, it gets in line again when the hold ends."""
        run = held.state
        if held.gone or self.stopping or not isinstance(run, Run):
            return None
        step = run.steps.get(ready.step)
        if step is None or step.ticket != ready.ticket or not may_start(run, step):
            return None
        if run.above and step.phase == "main":
            holder = _RECOVERY if _RECOVERY in self._on_hold else self._descendants.holder(run)
            if holder is not None:
                self._on_hold.setdefault(holder, []).append((held, ready))
                return None
        return run, step

    def release(self, holder: str = _RECOVERY) -> None:
        if waiting := self._on_hold.pop(holder, None):
            for held, ready in waiting:
                if not held.gone:
                    self.enqueue(held, ready)
            self._wake()

    def _start_paced(self, steps: Sequence[Ready]) -> bool:
        found = ((held, self._startable(held, ready)) for held, ready in steps)
        starting = [self._claim(held, *its) for held, its in found if its]
        for attempt, _ in starting:
            attempt.paced = True
        self._start(starting)
        return bool(starting)

    def _claim(self, held: Held, run: Run, step: Step) -> tuple[Attempt, Task]:
        if earlier := held.attempts.get(step.id):
            self._forget(earlier)
        task = task_for(run, step)
        overruled = self._overruled.get(task.plan.revision, ())
        runs_once = not task.action.repeatable or (task.node, step.phase) in overruled
        attempt = Attempt(held, step.id, step.ticket, runs_once, step.key is not None)
        if step.phase == "main":
            attempt.above = run.above
        self._add(attempt)
        return attempt, task

    def _add(self, attempt: Attempt) -> None:
        attempt.held.attempts[attempt.step] = attempt
        self.in_flight += 1
        self._in_flight_of[attempt.held.workflow] += 1

    def _start(self, starting: Iterable[tuple[Attempt, Task]]) -> None:
        runner, prepared = self._runner, []
        for attempt, task in starting:
            attempt.needs_worker = runner.needs_worker(task)
            attempt.prepared = None if attempt.needs_worker else runner.prepare_now(task)
            if attempt.prepared is None:
                attempt.task = self._chores.spawn(self._prepare(attempt, task))
            else:
                prepared.append(attempt)
        self._begin(prepared)

    async def _prepare(self, attempt: Attempt, task: Task) -> None:
        prepared = None
        if attempt.needs_worker:
            # Before the attempt starts, so that the wait can neither time out nor leave a step in doubt.
            await attempt.take_worker_place(self._runner.worker_places)
            prepared = self._runner.prepare_now(task)
        attempt.prepared = prepared or await self._runner.prepare(task)
        attempt.task = None
        self._begin([attempt])

    def _begin(self, attempts: Sequence[Attempt]) -> None:
        free = []
        for attempt in attempts:
            prepared = attempt.prepared
            assert prepared is not None
            if not attempt.runs_once or prepared.outcome is not None:
                free.append(attempt)
            elif prepared.connects_first and prepared.key is None and not attempt.has_key:
                self.gate.approach(attempt, self._connect)
            else:
                self.gate.join(attempt)
        self._record_starts(free + self.gate.admit())

    def _connect(self, attempt: Attempt) -> None:
        self.launcher.approach(attempt, self.gate.join)

    def _record_starts(self, attempts: Sequence[Attempt]) -> None:
        if not attempts:
            return
        # A hold may have begun while they were prepared, or stood in line.
        starting = attempts
        if self._descendants.holds:
            starting = [
                each for each in attempts if self._startable(each.held, Prepare(each.step, each.ticket))
            ]
        self._signal_each([(attempt.held, _start_of(attempt, self._writer)) for attempt in starting])
        for attempt in attempts:
            run = attempt.held.state
            step = run.steps.get(attempt.step) if type(run) is Run else None
            if step is None or step.status != "running" or attempt.order is None:
                self._forget(attempt)
            else:
                attempt.start = step.attempts, step.began_at, step.writer

    # After an attempt

    def _end(self, attempts: Iterable[Attempt]) -> None:
        ended, unstarted = [], []
        for attempt in attempts:
            if attempt.order is None:
                unstarted.append(attempt)
            elif self._forget(attempt):
                ended.append(attempt)
        if ended:
            self._signal_each([(a.held, EndAttempt(a.step, a.ticket, a.outcome)) for a in ended if a.outcome])
            self._journal.open().endings += ended
        # One that ended as it got ready has sent nothing, so its start and its ending go together.
        self._record_starts([attempt for attempt in unstarted if attempt.live])

    def abort(self, held: Held, step: int, pending: Pending) -> None:
        """What has been sent goes on until its ending is durable, since that commit may fail."""
        if (attempt := held.attempts.get(step)) is None:
            return
        if attempt.sent:
            pending.then.append(partial(self._forget, attempt))
        else:
            self._forget(attempt)
            pending.endings.append(attempt)

    def stop_starting(self, streams: Iterable[Held]) -> None:
        """Steps that are only being prepared have no event yet, so the next owner simply starts them."""
        self.stopping = True
        for held in streams:
            for attempt in [attempt for attempt in held.attempts.values() if attempt.order is None]:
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
        self._in_flight_of[held.workflow] -= 1
        attempt.stop()
        if attempt.runs_once:
            self.gate.leave(attempt)
        if held.ready:
            self._line_up(held)
        return True

    # Across a failed commit

    def close(self, streams: Iterable[Held], survivors: Survivors) -> None:
        """Attempts that have been sent go on, with nobody to tell of their ending for now."""
        self.stopping = True
        self.gate.close()
        survivors.keep(self._journal.endings_in_doubt())
        for held in streams:
            survivors.keep(attempt for attempt in held.attempts.values() if attempt.order is not None)
            for attempt in [attempt for attempt in held.attempts.values() if attempt.sent]:
                if attempt.outcome is None:
                    del held.attempts[attempt.step]
                    attempt.tell = Attempt.stop
                    self._chores.spare(attempt.task)

    def take_back(self, held: Held, survivors: Survivors) -> list[Attempt]:
        if type(run := held.state) is not Run:
            return []
        alive = survivors.take(run)
        for attempt in alive:
            attempt.held, attempt.ticket = held, run.steps[attempt.step].ticket
            self._add(attempt)
            if attempt.runs_once:
                self.gate.seat(attempt)
        return alive

    def carry_on(self, alive: Sequence[Attempt]) -> None:
        self._end([attempt for attempt in alive if attempt.outcome is not None])
        for attempt in [attempt for attempt in alive if attempt.live]:
            if attempt.sent:
                self.launcher.adopt(attempt)
            else:
                attempt.task = self._chores.spawn(self._send_late(attempt))

    async def _send_late(self, attempt: Attempt) -> None:
        if attempt.needs_worker:
            await attempt.take_worker_place(self._runner.worker_places)
        attempt.task = None
        self._journal.open().attempts.append(attempt)

    # Substitutes

    def evaluate(self, held: Held, order: Evaluate) -> None:
        assert isinstance(held.state, Run)
        step = held.state.steps.get(order.step)
        if step is not None and step.ticket == order.ticket:
            self._chores.spawn(self._substitute(held, order, task_for(held.state, step)))

    async def _substitute(self, held: Held, order: Evaluate, task: Task) -> None:
        outcome = await self._runner.substitute(task, order.template)
        self._signal_each([(held, Substitute(order.step, order.ticket, outcome))])


def _start_of(attempt: Attempt, writer: int) -> StartAttempt:
    its = attempt.prepared
    assert its is not None
    outcome = attempt.outcome or its.outcome
    return StartAttempt(attempt.step, attempt.ticket, its.config, its.key, its.label, outcome, writer)
