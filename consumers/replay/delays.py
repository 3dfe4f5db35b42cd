"""Where a recorded run was kept waiting: in its workflow's line, or past a timer. A trial waits as long."""

from collections import defaultdict, deque
from typing import NamedTuple

from ...core import events as e
from ...core.clock import Instant
from ...core.decision import WHOLE_STREAM, Timer
from ...core.run.state import Run, Step
from ...runtime.memory.clock import Time
from .comparison import Place, place_of


class _Overdue(NamedTuple):
    step: int
    due_at: Instant
    ended: Time


class Delays:
    def __init__(self) -> None:
        self._turns = defaultdict[int, deque[tuple[Instant, Time]]](deque)  # by pass: from when, until when
        self._queued: e.Event | None = None
        self._due: dict[int, Instant] = {}  # by step
        self._completion: tuple[Instant, Step] | None = None  # the automatic one that could come next
        self._overdue = defaultdict[Place, list[_Overdue]](list)

    def note(self, event: e.Event, run: Run) -> None:
        body, now = event.body, (event.at, event.seq)
        if run.status == "queued" and self._queued is None:
            self._queued = event
        elif run.status != "queued" and self._queued is not None:
            # A run that was cancelled in line gets no chance to go before that.
            until = now if isinstance(body, e.RunAdmitted) else (event.at, event.seq + 1)
            self._turns[self._queued.pass_].append((self._queued.at, until))
            self._queued = None
        if isinstance(body, e.SignalAwaited) or (isinstance(body, e.WaitStarted) and body.memo is None):
            self._due[body.step] = body.due_at
        elif isinstance(body, e.AttemptEnded) and (due := self._due.pop(body.step, None)) and due <= event.at:
            self._overdue[place_of(body)].append(_Overdue(body.step, due, now))
        before, self._completion = self._completion, _next_completion(run)
        if before and before != self._completion and before[0] < event.at:
            due, step = before
            self._overdue[place_of(step)].append(_Overdue(step.id, due, (event.at, event.seq + 1)))

    def turn(self, run: Run, now: Instant) -> Time:
        """When a run that asks now is admitted. Each recorded turn is given once."""
        turns = self._turns[run.passes]
        while turns and turns[0][1][0] < now:
            turns.popleft()
        return turns.popleft()[1] if turns and turns[0][0] <= now else (now, 0)

    def timer(self, run: Run, timer: Timer) -> Time | None:
        """When the recorded wait ended, if it was still overdue at the time of this timer."""
        if timer.wake.step == WHOLE_STREAM and (completion := _next_completion(run)):
            step = completion[1]
        elif (waiting := run.steps.get(timer.wake.step)) and waiting.awaits:
            step = waiting
        else:
            return None
        spans = self._overdue.get(place_of(step), ())
        fitting = [each for each in spans if each.due_at <= timer.due_at <= each.ended[0]]
        # Where a node waits twice in a bundle, ids decide.
        return min(fitting, key=lambda each: each.step != step.id).ended if fitting else None


def _next_completion(run: Run) -> tuple[Instant, Step] | None:
    return run.next_completion() if run.stop is None else None
