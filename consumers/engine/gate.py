"""Keeps down the once-only attempts that a crash would leave in doubt for no good reason.

Such an attempt needs a place before its start is recorded. It keeps the place until it ends or, if its far
side takes a while, until its request has had ample time to leave.
"""

from collections.abc import Callable, Sequence
from functools import partial

from .chores import Chores
from .held import Attempt
from .turns import Turns

PLACES = 64
"""In one engine. Up to half are kept empty for the slow answers that may have come and not be durable yet."""

# A request leaves within a few turns of the event loop, however long a busy loop takes over them.
_STAY_SECONDS = 0.02
_STAY_TURNS = 12


class Gate:
    """That of one partition. `gates` are all those of the engine, which share the places."""

    def __init__(self, gates: list["Gate"], chores: Chores, wake: Callable[[], None]) -> None:
        self._gates = gates
        self._chores = chores
        self._wake = wake
        self._line: Turns[str, Attempt] = Turns()
        self._placed: set[Attempt] = set()
        self._slow: set[Attempt] = set()
        # A partition fills a place anew at once, since the ending is in the log before the next start.
        # Another must wait until that ending is durable.
        self._placed_when_sealed = 0
        self._placed_durably = 0
        gates.append(self)

    def join(self, attempt: Attempt) -> None:
        if attempt.may_send is not None:  # its answer has a network to cross
            self._slow.add(attempt)
        # One with a rate limit has had its wait, and in line they would bunch up.
        self._line.add(attempt.held.workflow, attempt, first=attempt.paced)

    @property
    def room(self) -> int:
        """How many of those in line may start now."""
        if not self._line.size:
            return 0
        slow = wanting = elsewhere = 0
        for gate in self._gates:
            slow += len(gate._slow)
            wanting += gate._line.size > 0
            if gate is not self:
                elsewhere += max(len(gate._placed), gate._placed_when_sealed, gate._placed_durably)
        places = PLACES - min(slow, PLACES // 2)
        return max(0, min(-(-places // wanting), places - elsewhere) - len(self._placed))

    def admit(self) -> list[Attempt]:
        admitted: list[Attempt] = []
        while (room := self.room) > 0:
            live = [attempt for attempt in self._line.take(room) if attempt.live and attempt.outcome is None]
            self._placed.update(live)
            admitted += live
        return admitted

    def seat(self, attempt: Attempt) -> None:
        """It was admitted under an earlier lease."""
        (self._slow if attempt.sent else self._placed).add(attempt)

    def launched(self, attempts: Sequence[Attempt]) -> None:
        if staying := [
            attempt for attempt in attempts if attempt in self._placed and attempt.outcome is None
        ]:
            self._chores.later(_STAY_SECONDS, partial(self._move_on, staying, _STAY_TURNS))

    def _move_on(self, attempts: Sequence[Attempt], turns: int) -> None:
        if not (staying := self._placed.intersection(attempts)):
            return
        if turns:
            self._chores.soon(partial(self._move_on, attempts, turns - 1))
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
