"""The steps that are ready, and whose turn it is to start one: workflows take turns, and so do their runs."""

from collections import Counter, deque
from collections.abc import Callable

from ...core.decision import Prepare
from ...core.run.state import Run, Step
from ...core.run.tasks import may_start
from .descendants import Descendants
from .fair_queue import FairQueue
from .launcher import WAVE
from .streams import Attempt, Stream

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
"""Pauses every child run until it is known which runs have been cancelled."""

Ready = tuple[Stream, Prepare]
Startable = tuple[Stream, Prepare, Run, Step]


class Backlog:
    def __init__(self, descendants: Descendants, wake: Callable[[], None]) -> None:
        self.descendants = descendants
        self.stopping = False
        self.in_flight = 0
        self.resting: list[Stream] = []  # those that have had their share of the commit
        self._wake = wake
        self._line: FairQueue[str, Stream] = FairQueue()  # by workflow
        self._commit = 0
        self._paused: dict[str, list[Ready]] = {_RECOVERY: []}  # by the cancelled run above them
        self._in_flight_of: Counter[str] = Counter()

    def enqueue(self, stream: Stream, ready: Prepare) -> None:
        if stream.ready is None:
            stream.ready = deque()
        stream.ready.append(ready)
        self._line_up(stream)

    def _line_up(self, stream: Stream) -> None:
        if stream.ready and not stream.in_line and len(stream.attempts) < MAX_ATTEMPTS_OF_A_RUN:
            stream.in_line = True
            if stream.starts_in == self._commit and stream.starts >= MAX_STARTS_OF_A_RUN:
                self.resting.append(stream)
            else:
                self._line.add(stream.workflow, stream)

    def next_commit(self) -> None:
        self._commit += 1
        for stream in self.resting:
            self._line.add(stream.workflow, stream)
        self.resting.clear()

    def crowded(self, workflow: str) -> bool:
        return self._line.size > MAX_BACKLOG and self._line.length(workflow) > RESERVE

    def room(self, workflow: str) -> int:
        return max(MAX_ATTEMPTS - self.in_flight, RESERVE - self._in_flight_of[workflow])

    @property
    def can_start(self) -> bool:
        return any(self.room(workflow) > 0 for workflow in self._line)

    def start_some(self, start: Callable[[list[Startable]], None]) -> None:
        """Start a step of each of the next runs in line. No run gets two, as the one may decide the other."""
        streams, starting = self._line.take(WAVE, self.room), []
        for stream in streams:
            if not stream.ready:
                continue
            ready = stream.ready.popleft()
            if not stream.ready:
                stream.ready = None
            if found := self.startable(stream, ready):
                stream.starts = stream.starts + 1 if stream.starts_in == self._commit else 1
                stream.starts_in = self._commit
                starting.append(found)
        start(starting)
        for stream in streams:
            stream.in_line = False
            if stream.ready:
                self._line_up(stream)

    def startable(self, stream: Stream, ready: Prepare) -> Startable | None:
        """If it is only paused, it gets in line again when the pause ends."""
        run = stream.state
        if stream.gone or self.stopping or not isinstance(run, Run):
            return None
        step = run.steps.get(ready.step)
        if step is None or step.ticket != ready.ticket or not may_start(run, step):
            return None
        if run.above and step.phase == "main" and not step.asks:
            cancelled = _RECOVERY if _RECOVERY in self._paused else self.descendants.cancelled_above(run)
            if cancelled is not None:
                self._paused.setdefault(cancelled, []).append((stream, ready))
                return None
        return stream, ready, run, step

    def release(self, cancelled: str = _RECOVERY) -> None:
        if waiting := self._paused.pop(cancelled, None):
            for stream, ready in waiting:
                if not stream.gone:
                    self.enqueue(stream, ready)
            self._wake()

    def add(self, attempt: Attempt) -> None:
        attempt.stream.attempts[attempt.step] = attempt
        self.in_flight += 1
        self._in_flight_of[attempt.stream.workflow] += 1

    def remove(self, attempt: Attempt) -> None:
        stream = attempt.stream
        del stream.attempts[attempt.step]
        self.in_flight -= 1
        self._in_flight_of[stream.workflow] -= 1
        if stream.ready:
            self._line_up(stream)
