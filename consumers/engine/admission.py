"""One partition's side of the traffic to far sides: which prepared attempts may start, and how they ended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from ...core.attempts import Fail, Task
from ...core.clock import Instant
from ...core.decision import Notice, Prepare
from ...core.far_sides.visits import Again, Go, Notify, Visit
from ...core.run.state import Run, Step
from ...runtime.runner import Runner
from .background import Background
from .backlog import Backlog, Startable
from .control import Control
from .journal import Journal
from .streams import Attempt, Stream


@dataclass(eq=False)
class Admission:
    """`_start` takes the steps whose turn has come, each with its visit if it was to a far side."""

    _control: Control
    _runner: Runner
    _clock: Callable[[], Instant]
    _backlog: Backlog
    _journal: Journal
    _background: Background
    _start: Callable[[Sequence[tuple[Startable, Visit | None]]], None]
    _notify_each: Callable[[Sequence[tuple[Stream, Notice]]], None]
    _wake: Callable[[], None]

    # What the traffic asks

    def is_ready(self, visit: Visit) -> bool:
        return self._backlog.startable(visit.stream, visit.ready) is not None

    def has_room(self, visit: Visit) -> bool:
        return self._backlog.room(visit.run.workflow) > 0 and not self._journal.congested

    def carry_out(self, requests: Sequence[Go | Again | Notify]) -> None:
        """An error here is this partition's, and not the engine's."""
        self._background.call(partial(self._carry_out, requests))
        for request in requests if self._background.closed else ():
            self._leave(request.visit)

    def _carry_out(self, requests: Sequence[Go | Again | Notify]) -> None:
        if notices := [(each.visit.stream, each.notice) for each in requests if isinstance(each, Notify)]:
            self._notify_each(notices)
        starting = []
        for request in requests:
            visit = request.visit
            if isinstance(request, Again) and not visit.stream.gone:
                self._backlog.enqueue(visit.stream, visit.ready)
            elif isinstance(request, Go) and (found := self._backlog.startable(visit.stream, visit.ready)):
                starting.append((found, visit if visit.caller else None))
            elif isinstance(request, Go):
                self._leave(visit)
        self._start(starting)
        self._wake()

    # Before an attempt

    def wait_for_turn(self, stream: Stream, ready: Prepare, run: Run, step: Step) -> None:
        self._control.traffic.wait_for_turn(Visit(run, step, ready, self, stream), self._clock())
        self._control.nudge()

    def connect(self, task: Task) -> bool:
        """Give the task its connection. False if the engine must first hear what the connections are now."""
        if task.action.connection is not None:
            task.connection = self._control.traffic.known.connections.get(task.action.connection)
        elif not self._runner.lacks_connections(task.plan):  # whose secrets any step may be told
            return True
        return self._control.news.is_fresh

    async def connected(self, task: Task) -> None:
        if not self.connect(task):
            await self._control.news.fresh()
            self.connect(task)

    @property
    def is_informed(self) -> bool:
        return self._control.news.is_fresh

    async def informed(self) -> None:
        await self._control.news.fresh()

    def carries(self, attempt: Attempt, visit: Visit) -> None:
        attempt.visit, attempt.leave = visit, partial(self._leave, visit)

    def admits(self, attempt: Attempt, far_side: str) -> bool:
        """If not, its step waits in the traffic, and the attempt is to be forgotten."""
        if attempt.visit is not None:
            if attempt.visit.caller and attempt.visit.caller.far_side == far_side:
                return True
            self._leave(attempt.visit)
            attempt.visit = None
        if (found := self._backlog.startable(attempt.stream, attempt.ready)) is None:
            return False
        stream, ready, run, step = found
        visit = Visit.to(far_side, run, step, ready, self, stream)
        verdict = self._control.traffic.arrive(visit, self._clock())
        if verdict is True:
            self.carries(attempt, visit)
            return True
        self._control.nudge()
        attempt.outcome = verdict or None
        return attempt.outcome is not None

    def still_goes(self, attempt: Attempt) -> bool:
        """If not, its step is in line again."""
        if (
            attempt.visit is None
            or attempt.outcome is not None
            or self._control.traffic.still_goes(attempt.visit)
        ):
            return True
        self._backlog.enqueue(attempt.stream, attempt.ready)
        self._wake()
        return False

    def seconds_to_departure(self, attempt: Attempt) -> float:
        caller = attempt.visit.caller if attempt.visit else None
        return self._control.traffic.lines.seconds_to_departure(caller, self._clock()) if caller else 0.0

    def has_lost_its_turn(self, attempt: Attempt) -> bool:
        """Of one that a failed commit has kept from being sent. It is then not to go outside the limits."""
        visit = attempt.visit
        return attempt.paced or (visit is not None and not self._control.traffic.still_goes(visit))

    # After an attempt

    def judge(
        self, attempts: Sequence[Attempt], judged: Callable[[Sequence[Attempt]], None]
    ) -> list[Attempt]:
        """Those whose outcome now has its excuse, if any. The others come to `judged` later."""
        traffic, now, done = self._control.traffic, self._clock(), []
        for attempt in attempts:
            if (visit := attempt.visit) is not None and attempt.outcome is not None and attempt.live:
                if not visit.judged:  # across a failed commit it may have left, and is still to be judged
                    attempt.outcome, visit.judged = traffic.judge(visit, attempt.outcome, now), True
                    traffic.leave(visit, now)
                if traffic.success_needed_since(visit, attempt.outcome, now) is not None:
                    attempt.task = self._background.spawn(self._find_excuse(attempt, visit, judged))
                    continue
            done.append(attempt)
        # Before the endings are decided, so that a run does not end without the records that it gets back.
        if traffic.due_at == 0:
            self._control.advance()
        self._control.nudge()
        return done

    async def _find_excuse(
        self, attempt: Attempt, visit: Visit, judged: Callable[[Sequence[Attempt]], None]
    ) -> None:
        assert isinstance(attempt.outcome, Fail)
        attempt.outcome = await self._control.excused_if_busy(visit, attempt.outcome)
        attempt.task = attempt.visit = None
        judged([attempt])

    def _leave(self, visit: Visit) -> None:
        if visit.at_work:
            self._control.traffic.leave(visit, self._clock())
            self._control.nudge()
