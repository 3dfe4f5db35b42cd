"""A stream and its attempts, while the engine has them in memory."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ...core.attempts import Outcome
from ...core.clock import Instant
from ...core.decision import Execute, Prepare
from ...core.far_sides.visits import Visit
from ...core.machine import State
from ...runtime.runner import Prepared


@dataclass(slots=True, eq=False)
class Attempt:
    """An attempt, from its preparation until its ending."""

    stream: "Stream"
    ready: Prepare
    step: int
    ticket: int
    runs_once: bool
    has_key: bool  # from an earlier attempt
    above: tuple[str, ...] = ()  # the runs whose cancel would stop it
    prepared: Prepared | None = None
    task: asyncio.Task[None] | None = None
    deadline: "Deadline | None" = None  # until its node has answered
    paced: bool = False  # it has waited for its turn
    visit: Visit | None = None  # to its far side
    leave: Callable[[], None] | None = None  # ends that
    needs_worker: bool = False
    worker_places: asyncio.Semaphore | None = None  # while it has one of them
    order: Execute | None = None  # once its start has been decided
    start: tuple[int, Instant, int] | None = None  # its number, time and writer, which no other has
    may_send: asyncio.Future[None] | None = None  # what a node that has got ready waits for
    sent: bool = False  # its node has been let go
    outcome: Outcome | None = None
    tell: "Callable[[Attempt], None] | None" = None  # who hears of its outcome

    @property
    def live(self) -> bool:
        return self.stream.attempts.get(self.step) is self

    @property
    def accounted_for(self) -> bool:
        """Whether its true ending is known, or can still be had."""
        return self.outcome is not None or not self.sent or (self.task is not None and not self.task.done())

    async def take_worker_place(self, places: asyncio.Semaphore) -> None:
        await places.acquire()
        self.worker_places = places

    def stop(self) -> None:
        """End its work, if any goes on, and give back what it has."""
        self.stop_the_clock()
        if self.task is not None:
            self.task.cancel()
        self.task = self.may_send = None
        if self.leave is not None:
            self.leave()
        if self.worker_places is not None:
            self.worker_places.release()
            self.worker_places = None

    def stop_the_clock(self) -> None:
        if (deadline := self.deadline) is not None:
            self.deadline = None
            del deadline.attempts[self]
            if not deadline.attempts:
                deadline.timer.cancel()


class Deadline:
    """One timer for the attempts that begin together and have the same timeout."""

    __slots__ = ("attempts", "timer")

    def __init__(self, seconds: float, time_out: Callable[[Attempt], None]) -> None:
        self.attempts: dict[Attempt, None] = {}
        self.timer = asyncio.get_running_loop().call_later(seconds, self._pass, time_out)

    def _pass(self, time_out: Callable[[Attempt], None]) -> None:
        for attempt in list(self.attempts):
            time_out(attempt)


@dataclass(slots=True, eq=False)
class Stream:
    id: str
    workflow: str
    state: State = None
    digest: bytes = b""  # of its last event; empty while it has none
    last_commit: int = 0  # the number of the last commit that has anything of it
    pins: int = 0  # commands that are about to be decided
    claimed: bool = False  # the log knows that it is ours
    released: bool = False  # a commit in flight gives it up
    gone: bool = False  # evicted, or harmed by an error; nothing more is decided on this copy
    has_posted: bool = False  # a run's word to its workflow went through the log, so all further ones do
    in_line: bool = False
    starts: int = 0  # attempts started in the commit `starts_in`
    starts_in: int = 0
    ready: deque[Prepare] | None = None
    attempts: dict[int, Attempt] = field(default_factory=dict)
    timers: dict[int, int] = field(default_factory=dict)  # step: the number of its one live timer
