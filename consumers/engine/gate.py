"""Keeps down the once-only attempts that a crash would leave in doubt for no good reason.

Such an attempt needs a place before its start is recorded. It keeps the place until it ends or, if its far
side takes a while, until its request has had ample time to leave.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from .background import Background
from .fair_queue import FairQueue
from .streams import Attempt

PLACES = 64
"""In one engine. Up to half are kept empty for the slow answers that may have come and not be durable yet."""

_ROUNDS = 4
"""A partition may fill all places so often before the next has its turn. Shares would make commits tiny."""

# A request leaves within a few turns of the event loop, however long a busy loop takes over them.
_STAY_SECONDS = 0.02
_STAY_TURNS = 12
_CONNECT_TURNS = 4
"""After so many, an attempt that has found an open connection is in line."""


class Gate:
    """That of one partition. `gates` are all those of the engine, in the order in which they get places."""

    def __init__(
        self,
        gates: list["Gate"],
        background: Background,
        wake: Callable[[], None],
        connect: Callable[[Attempt], None],
    ) -> None:
        self._gates = gates
        self._background = background
        self._wake = wake
        self._connect = connect
        self._line: FairQueue[str, Attempt] = FairQueue()
        self._unconnected: FairQueue[str, Attempt] = FairQueue()
        self._connected: set[Attempt] = set()  # those in line that hold a connection
        self._line_moved = asyncio.Event()
        self._placed: set[Attempt] = set()
        self._slow: set[Attempt] = set()
        # A partition fills a place anew at once, since the ending is in the log before the next start.
        # Another must wait until that ending is durable.
        self._placed_when_sealed = 0
        self._placed_durably = 0
        self._admitted = 0  # since it last went to the back
        gates.append(self)

    def approach(self, attempt: Attempt) -> None:
        """Let it connect once the line is short, so that its connection does not go stale there."""
        self._unconnected.add(attempt.stream.workflow, attempt, first=attempt.paced)
        self._background.ensure(self._let_connect)

    async def _let_connect(self) -> None:
        while self._unconnected.size:
            while len(self._connected) >= PLACES:
                self._line_moved.clear()
                await self._line_moved.wait()
            for attempt in self._unconnected.take(PLACES - len(self._connected)):
                if attempt.live:
                    self._connect(attempt)
            for _ in range(_CONNECT_TURNS if self._unconnected.size else 0):
                await asyncio.sleep(0)

    def join(self, attempt: Attempt) -> None:
        if attempt.may_send is not None:
            self._connected.add(attempt)
            self._slow.add(attempt)  # its answer has a network to cross
            self._wake()
        # One with a rate limit has had its wait, and in line they would bunch up.
        self._line.add(attempt.stream.workflow, attempt, first=attempt.paced)

    @property
    def room(self) -> int:
        """How many of those in line may start now."""
        if not self._line.size:
            return 0
        slow, taken, is_ahead = 0, len(self._placed), True
        for gate in self._gates:
            slow += len(gate._slow)
            if gate is self:
                is_ahead = False
            else:
                wanted = len(gate._placed) + (gate._line.size if is_ahead else 0)
                taken += max(wanted, gate._placed_when_sealed, gate._placed_durably)
        return max(0, PLACES - min(slow, PLACES // 2) - taken)

    def admit(self) -> list[Attempt]:
        admitted: list[Attempt] = []
        while (room := self.room) > 0:
            taken = self._line.take(room)
            self._connected.difference_update(taken)
            self._line_moved.set()
            live = [attempt for attempt in taken if attempt.live and attempt.outcome is None]
            self._placed.update(live)
            admitted += live
        self._admitted += len(admitted)
        if self._admitted >= _ROUNDS * PLACES:
            self._admitted = 0
            self._gates.remove(self)
            self._gates.append(self)
            self._wake_all()
        return admitted

    def readmit(self, attempt: Attempt) -> None:
        """It was admitted under an earlier lease."""
        (self._slow if attempt.sent else self._placed).add(attempt)

    def launched(self, attempts: Sequence[Attempt]) -> None:
        if staying := [each for each in attempts if each in self._placed and each.outcome is None]:
            self._background.later(_STAY_SECONDS, partial(self._move_on, staying, _STAY_TURNS))

    def _move_on(self, attempts: Sequence[Attempt], turns: int) -> None:
        if not (staying := self._placed.intersection(attempts)):
            return
        if turns:
            self._background.soon(partial(self._move_on, attempts, turns - 1))
            return
        self._placed -= staying
        self._slow |= staying
        self._placed_when_sealed = max(0, self._placed_when_sealed - len(staying))
        self._placed_durably = max(0, self._placed_durably - len(staying))
        self._wake_all()

    def leave(self, attempt: Attempt) -> None:
        self._placed.discard(attempt)
        self._slow.discard(attempt)

    def sealed(self) -> None:
        self._placed_when_sealed = len(self._placed)

    def committed(self) -> None:
        self._placed_durably = self._placed_when_sealed
        self._wake_all()

    def close(self) -> None:
        self._gates.remove(self)
        self._wake_all()

    def _wake_all(self) -> None:
        for gate in self._gates:
            if gate._line.size:
                gate._wake()
