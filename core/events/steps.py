"""The events of a step at work: its attempts, waits, child runs and bundles."""

from typing import Literal

from ..clock import Instant
from ..failure import Failure
from ..plan import Directive
from ..values import Items, Value
from .envelope import Body, immutable
from .runs import Phase, RunStatus

BundleStatus = Literal["succeeded", "failed", "parked"]
Why = Literal["exhausted", "kind", "runs-once", "expected", "stopping"]
Excuse = Literal["outage", "rate-limit", "not-sent"]


@immutable
class StepEvent(Body):
    """The fields that say which step an event is about."""

    step: int
    node: str
    bundle: tuple[int, ...]
    phase: Phase


@immutable
class AttemptStarted(StepEvent):
    """An attempt may now reach the far side. `label` is that of its bundle or run, given once."""

    attempt: int
    input: Value
    config: Value | None
    idempotency_key: str | None
    """The key that is sent to the far side."""
    timeout_seconds: float
    label: str | None
    """The label of the step's bundle or, outside loops, of the run."""
    overruled: bool = False
    """The step runs once, although its plan, which an earlier release made, takes it for safe to repeat."""
    writer: int = 0
    far_side: str | None = None
    connection_revision: str | None = None
    """The revision of the connection that it uses."""
    probe: bool = False


@immutable
class AttemptEnded(StepEvent):
    """The fields of the five endings of an attempt."""

    attempt: int
    duration_seconds: float


@immutable
class AttemptSucceeded(AttemptEnded):
    """The step emits `output` on `port`. With no port it emits nothing, or goes on as a loop or a wait."""

    port: str | None
    output: Value | None
    directive: Directive | None
    """The directive that this node applies to the step whose failure began its route."""
    far_side: str | None = None


@immutable
class AttemptFailed(AttemptEnded):
    """The node reported a failure."""

    error: Failure
    retry_after_seconds: float | None
    """How long the far side asked to be left alone."""


@immutable
class AttemptTimedOut(AttemptEnded):
    """The deadline passed, and the work was stopped."""

    error: Failure


@immutable
class AttemptLost(AttemptEnded):
    """The engine died during the attempt, so nobody knows how it ended."""

    error: Failure


@immutable
class AttemptCancelled(AttemptEnded):
    """The work was stopped because the run stopped."""

    error: Failure


@immutable
class RetryScheduled(StepEvent):
    """After failed attempt `attempt`, the step waits and is tried again."""

    attempt: int
    delay_seconds: float
    """The wait, with its jitter."""
    due_at: Instant
    excuse: Excuse | None = None


@immutable
class RetryDeclined(StepEvent):
    """After failed attempt `attempt`, the step is not tried again. `message` says why in a sentence."""

    attempt: int
    why: Why
    message: str


@immutable
class WaitStarted(StepEvent):
    """The step sleeps. With a `memo` a further attempt follows; otherwise the open attempt then succeeds."""

    due_at: Instant
    memo: Value | None


@immutable
class ChildRequested(StepEvent):
    """The open attempt waits for a child run, until `due_at` if the node has a timeout."""

    child: str
    child_workflow: str
    """The child's workflow."""
    input: Value
    """The child's input."""
    due_at: Instant | None


@immutable
class ChildOverdue(StepEvent):
    """The step's timeout has passed, so its child run is being cancelled."""


@immutable
class ChildReturned(StepEvent):
    """The child run has ended. It is `spent` if it did something that must not be repeated."""

    child: str
    status: RunStatus
    spent: bool
    needs_force: bool
    acted: bool = False
    """Whether any of its work may stand at a far side."""


@immutable
class LoopStarted(StepEvent):
    """A loop has `bundles` more bundles to run. With a `memo` a further attempt brings more."""

    items: Items
    """What the bundles are made of."""
    bundles: int
    """How many bundles the items make."""
    concurrency: int
    """The most bundles that run at once."""
    batch_size: int | None
    """How many items make one bundle; null for single items."""
    collect: str | None
    """The node whose outputs are collected."""
    wait_for_parked: bool
    """Whether `done` waits until no record is open."""
    memo: Value | None


@immutable
class BundleStarted(StepEvent):
    """The loop starts its bundle `index`, or takes it up again."""

    index: int


@immutable
class BundleFinished(StepEvent):
    """Nothing is active in bundle `index` of the loop. `previous` is how it ended before a resume."""

    index: int
    status: BundleStatus
    previous: BundleStatus | None
    """How the bundle had ended before, if it had."""


@immutable
class PageRequested(StepEvent):
    """The loop has run the bundles it had, and makes an attempt for more."""


@immutable
class LoopFinished(StepEvent):
    """The loop emits `output` on `done`."""

    total: int
    """How many bundles there were."""
    succeeded: int
    """How many bundles succeeded."""
    failed: int
    """How many bundles failed."""
    parked: int
    """How many bundles are parked."""
    output: Value


@immutable
class MergeReleased(StepEvent):
    """Nothing else can reach the merge, so it may run."""
