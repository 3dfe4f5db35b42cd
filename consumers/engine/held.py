"""A stream and its attempts, while the engine has them in memory."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ...core.decision import Prepare
from ...core.machine import State
from ...nodes.runner import Prepared


@dataclass(slots=True, eq=False)
class Attempt:
    """An attempt, from its preparation until its ending."""

    held: "Held"
    step: int
    ticket: int
    prepared: Prepared | None = None
    task: asyncio.Task[None] | None = None
    deadline: "Deadline | None" = None  # until its node has answered
    paced: bool = False  # by a rate limit
    has_worker_place: bool = False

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
class Held:
    stream: str
    workflow: str
    state: State = None
    digest: bytes = b""  # of its last event; empty while it has none
    last_commit: int = 0  # the number of the last commit that has anything of it
    pins: int = 0  # commands that are about to be decided
    claimed: bool = False  # the log knows that it is ours
    released: bool = False  # a commit in flight gives it up
    gone: bool = False  # evicted, or harmed by an error; nothing more is decided on this copy
    in_line: bool = False
    starts: int = 0  # attempts started in the commit `starts_in`
    starts_in: int = 0
    ready: deque[Prepare] | None = None
    attempts: dict[int, Attempt] = field(default_factory=dict)
    timers: dict[int, int] = field(default_factory=dict)  # step: the number of its one live timer
