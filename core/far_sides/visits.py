"""A step on its way to a far side, and what its engine is asked to do about such steps."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..clock import Instant
from ..commands import FarSideCommand
from ..decision import Hold, Prepare, Widen
from ..events import Caller, HeldFor, Standing
from ..run.holds import waits_out_outages
from ..run.state import Run, Step
from .sharing import Book, Claim

StepKey = tuple[str, int]


@dataclass(slots=True, eq=False)
class Visit:
    """From when a ready step asks to go until its attempt has ended.

    One with no `caller` only waits for its turn under its node's own rate limit, before it is prepared.
    """

    run: Run
    step: Step
    ready: Prepare
    driver: Any  # who starts it, and what that knows its run by
    stream: Any
    caller: Caller | None = None
    waits_out: bool = False  # whether an outage holds it
    tries: int = 0  # of its present set, with this one
    tried_at: Instant = 0  # when it was last tried
    probe: bool = False
    in_place: bool = False  # the connection's own probe goes, and the step stays where it is
    went_at: Instant = 0
    at_work: bool = False
    judged: bool = False

    @classmethod
    def to(
        cls, far_side: str, run: Run, step: Step, ready: Prepare, driver: object, stream: object
    ) -> "Visit":
        asks = step.question is not None
        caller = Caller(far_side, step.next_action.connection, run.workflow, step.node.id, step.phase, asks)
        tries = step.tally.tries + 1, step.attempts.began_at
        return cls(run, step, ready, driver, stream, caller, waits_out_outages(run, step), *tries)

    @property
    def key(self) -> StepKey:
        return self.run.id, self.step.id

    @property
    def order(self) -> tuple[Instant, str, tuple[int, ...], int]:
        """The same in any engine."""
        return self.run.started_at, self.run.id, self.step.frame.bundle, self.step.id

    def held_for(self, why: HeldFor) -> "Notify":
        assert self.caller is not None
        target = self.caller.far_side, self.caller.connection
        return Notify(self, Hold(self.ready.step, self.ready.ticket, *target, why))


def in_order(visits: Iterable[Visit]) -> list[Visit]:
    return sorted(visits, key=lambda visit: visit.order)


@dataclass(frozen=True, slots=True)
class Go:
    """Prepare the step anew, and start it. Or else say that it has left."""

    visit: Visit


@dataclass(frozen=True, slots=True)
class Again:
    """Treat the step as if it had just become ready."""

    visit: Visit


@dataclass(frozen=True, slots=True)
class Notify:
    visit: Visit
    notice: Hold | Widen


@dataclass(frozen=True, slots=True)
class Reopen:
    """Resume the records that the node's outage has parked, and say with `expect` which they are."""

    standing: Standing


@dataclass(frozen=True, slots=True)
class Report:
    command: FarSideCommand


Request = Go | Again | Notify | Reopen | Report | Book | Claim
"""The last two are answered with `booked` and `placed`."""
