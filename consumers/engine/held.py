"""A stream while the engine has it in memory."""

import asyncio
from collections import deque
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
    deadline: asyncio.TimerHandle | None = None
    timed: bool = True  # until its node has answered
    has_worker_place: bool = False

    def stop_the_clock(self) -> None:
        self.timed = False
        if self.deadline is not None:
            self.deadline.cancel()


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
