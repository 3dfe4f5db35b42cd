"""The state of a step: what it is doing now, its attempts, its effect and its record.

A step that simply works goes from `Ready` by `InFlight` to `Closed`. From `Failing` it is tried again,
closed, `Parked` or `Stopped`, and a merge or a loop also spends time `Waiting`. An event moves its own step
as `MOVES` says. The only other moves are those of `commit`, which closes what is open, and those in
`resume/moves.py`.

A step that is held stays `Ready`. One that asks about a write in doubt goes round the same states once more.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .. import events as e
from ..clock import Instant
from ..failure import Failure
from ..values import Value

Awaited = Literal["node", "timer", "child", "signal", "key"]


@dataclass(frozen=True, slots=True)
class Ready:
    """It may start an attempt: at once, or when that is due."""

    due_at: Instant | None = None


@dataclass(frozen=True, slots=True)
class InFlight:
    """Its attempt is open. A timer is due, or a child run or a signal overdue, at `due_at`."""

    awaits: Awaited
    due_at: Instant | None = None


@dataclass(frozen=True, slots=True)
class Failing:
    """Its attempt has failed, and what follows is not yet decided."""


@dataclass(frozen=True, slots=True)
class Waiting:
    """It waits for other steps: a merge for those that can still reach it, a loop for its bundles."""


@dataclass(frozen=True, slots=True)
class Parked:
    """It waits for its record to be resumed: by a person, or at `due_at`. The rest of the run goes on."""

    due_at: Instant | None = None


@dataclass(frozen=True, slots=True)
class Stopped:
    """It stopped the run, or was cut off by that. It waits for the run to be resumed."""

    how: Literal["failed", "cancelled"]


@dataclass(frozen=True, slots=True)
class Closed:
    """Nothing waits for it any more. A step is `dropped` when a resume takes it back."""

    how: Literal["succeeded", "substituted", "routed", "ignored", "discarded", "dropped"]


StepState = Ready | InFlight | Failing | Waiting | Parked | Stopped | Closed

# A state with no time in it exists once, so `is` tells it, and a step that just succeeds allocates none.
READY, RUNNING, FAILING, WAITING = Ready(), InFlight("node"), Failing(), Waiting()
FAILED, CANCELLED = Stopped("failed"), Stopped("cancelled")
SUCCEEDED, SUBSTITUTED, ROUTED = Closed("succeeded"), Closed("substituted"), Closed("routed")
IGNORED, DISCARDED, DROPPED = Closed("ignored"), Closed("discarded"), Closed("dropped")

MOVES: dict[type[e.StepEvent], StepState | Callable[[Any], StepState]] = {
    # From Ready
    e.AttemptStarted: RUNNING,
    e.OutputSupplied: lambda body: SUBSTITUTED if body.phase == "main" else SUCCEEDED,
    e.QuestionAsked: RUNNING,
    # From InFlight. A loop, or a node that polls, goes on from its attempt's success.
    e.ChildRequested: lambda body: InFlight("child", body.due_at),
    e.SignalAwaited: lambda body: InFlight("signal", body.due_at),
    e.ClaimRequested: InFlight("key"),
    e.WaitStarted: lambda body: InFlight("timer", body.due_at) if body.memo is None else Ready(body.due_at),
    e.AttemptSucceeded: SUCCEEDED,
    e.LoopStarted: WAITING,
    e.AttemptFailed: FAILING,
    e.AttemptTimedOut: FAILING,
    e.AttemptLost: FAILING,
    e.AttemptCancelled: FAILING,
    e.QuestionAnswered: lambda body: SUCCEEDED if body.found else FAILING,
    e.QuestionFailed: FAILING,
    # From Failing. A directive at the end of an error route settles a routed step once more.
    e.RetryScheduled: lambda body: Ready(body.due_at),
    e.QuestionScheduled: lambda body: Ready(body.due_at),
    e.ErrorRouted: ROUTED,
    e.ErrorIgnored: IGNORED,
    e.ErrorCommitted: IGNORED,
    e.OutputSubstituted: SUBSTITUTED,
    e.StepFailed: FAILED,
    e.StepParked: lambda body: Parked(body.next_attempt_at),
    # From Ready or Failing, when the run stops
    e.StepCancelled: lambda body: CANCELLED if body.record is None else Parked(),
    # From Waiting
    e.MergeReleased: READY,
    e.PageRequested: READY,
    e.LoopFinished: SUCCEEDED,
}


class View(NamedTuple):
    """What an attempt sees of its bundle."""

    input: Value
    item: Value | None
    nodes: Mapping[str, Value]


@dataclass(slots=True)
class Write:
    """What a question is about: the latest attempts of a once-only step that all saw the same data."""

    view: View
    was_unknown: bool  # the step's `Effect` before them, which no answer changes
    was_spent: bool
    in_doubt: bool = False
    landed_at: Instant = 0  # when those in doubt were answered, or else their deadline


@dataclass(slots=True)
class Attempts:
    """A step's attempts come in sets, each with its own retries. A resume, a page or a poll begins one."""

    count: int = 0
    tries: int = 0  # those of the present set, less those that were excused
    losses: int = 0  # those of the present set that were lost
    limited_since: Instant | None = None  # when a rate limit first excused one of the present set
    waited_out: bool = False  # an outage has excused one of the present set
    outages: int = 0  # the sets that ended with a record that waits for its far side
    completions: int = 0  # the sets that automatic completion began
    memo: Value | None = None  # what the node has left for its next attempt
    # Of the last attempt or question:
    began_at: Instant = 0
    far_side: str | None = None
    probe: bool = False
    config: Value | None = None
    revision: str = ""
    writer: int = 0
    # Of the last attempt alone:
    deadline: Instant = 0
    overruled: bool = False  # it ran once, whatever its plan says

    def begin_set(self) -> None:
        self.tries = self.losses = 0
        self.limited_since, self.waited_out = None, False

    def excuse(self, why: e.Excuse | None, at: Instant) -> None:
        """One that was not sent counts as lost instead, so that there is an end to those too."""
        self.tries -= why in ("outage", "rate-limit")
        self.losses += why == "not-sent"
        self.waited_out |= why == "outage"
        if why == "rate-limit" and self.limited_since is None:
            self.limited_since = at


@dataclass(slots=True)
class Question:
    """What a step is asking about an attempt of unknown effect."""

    attempts: Attempts = field(default_factory=Attempts)  # only its tries are counted
    error: Failure | None = None


@dataclass(frozen=True, slots=True)
class Held:
    far_side: str
    why: e.HeldFor
    since: Instant


@dataclass(slots=True)
class Effect:
    """What a step has done at the far side."""

    key: str | None = None  # the idempotency key that it has sent
    key_revision: str | None = None
    unknown: bool = False  # some attempt may have had an effect that nobody saw
    spent: bool = False  # it did, or may have done, something that must not be repeated
    undone: bool = False  # by a rollback of the run, so a resume does it again
    stands: bool = False  # it has succeeded at some time, and that has not been undone
    entries: int = 0  # in the ledger, or settled by a commit
    write: Write | None = None  # while it is under way or in doubt

    @property
    def may_stand(self) -> bool:
        return self.stands or self.unknown

    def forget_one(self) -> None:
        """One of its entries has been undone, or a later one has taken its place."""
        self.entries -= 1
        self.stands = self.entries > 0


@dataclass(slots=True)
class Record:
    """A step's incomplete execution, for as long as that is open."""

    id: str
    changed_seq: int  # of the last event that was about the step or its item
    parked_seq: int
    parked_at: Instant
    waits_for: str | None  # a far side, whose return resumes it
