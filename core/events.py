"""Every event, defined once. The Avro schemas are generated from these classes.

An event says enough for a reader that keeps no state: `handled` is the change in the run's count of
handled errors, and `record` names the incomplete execution that the event is about.
"""

from dataclasses import dataclass
from typing import Literal

from .clock import Instant
from .construction import build_quickly
from .failure import Failure
from .plan import Directive, Plan
from .values import Items, Value

RunStatus = Literal["queued", "running", "succeeded", "warning", "failed", "cancelled"]
Phase = Literal["main", "undo", "confirm"]
BundleStatus = Literal["succeeded", "failed", "parked"]
MissedReason = Literal["downtime", "overlap", "inactive"]
Scope = Literal["run", "staged", "discarded"]
Why = Literal["exhausted", "kind", "runs-once", "expected", "stopping"]
Gate = Literal["open", "watched", "trigger", "workflow"]
"""What a run waits for: nothing; nothing, but its schedule knows of it; its trigger's runs; all runs."""
Provenance = Literal["ordinary", "unproven", "other-vars"]
"""What a run goes back to: nothing special; a caller who proved no secret; a start with other variables."""


@dataclass(frozen=True, slots=True)
class Body:
    """What happened. The name of the class is the type of the event."""


@dataclass(frozen=True, slots=True)
class Event:
    """One fact in one stream. `revision` is null, and `pass_` 0, where no run or revision is concerned."""

    stream: str
    seq: int
    at: Instant
    workflow: str
    revision: str | None
    pass_: int
    body: Body


# Parts of events


@dataclass(frozen=True, slots=True)
class Parent:
    """The step that waits for a child run. `ancestors` are the workflows above the child."""

    workflow: str
    run: str
    step: int
    attempt: int
    ancestors: tuple[str, ...]
    above: tuple[str, ...] = ()
    in_retry: bool = False


@dataclass(frozen=True, slots=True)
class UndoneKey:
    """An idempotency key whose work has been undone, so that new work needs another."""

    node: str
    phase: Phase
    key: str


@dataclass(frozen=True, slots=True)
class Inconsistency:
    """A step whose work may have been left half done, for a person to look at."""

    step: int
    node: str
    bundle: tuple[int, ...]
    why: Literal["undo-failed", "confirm-failed", "effect-unknown"]


@dataclass(frozen=True, slots=True)
class Seat:
    """A run that its workflow keeps track of, so that others do not overlap it."""

    run: str
    trigger: str | None
    gate: Gate
    state: Literal["waiting", "admitted", "holding"]


# A run


@dataclass(frozen=True, slots=True)
class RunStarted(Body):
    """A run exists. If `queued`, its steps start only after `RunAdmitted`."""

    payload: Value
    vars: str
    deployed: bool
    trigger: str | None
    scheduled_at: Instant | None
    last_succeeded_at: Instant | None
    gate: Gate
    queued: bool
    retry_of: str | None
    parent: Parent | None
    alerting: bool
    actor: str | None
    reason: str | None
    provenance: Provenance = "ordinary"
    nodes_in_doubt: tuple[str, ...] = ()
    masks_noted: bool = False


@dataclass(frozen=True, slots=True)
class UndoneKeysInherited(Body):
    """A run takes over the keys that were undone in the run that it retries, or in another retry of that."""

    keys: tuple[UndoneKey, ...]


@dataclass(frozen=True, slots=True)
class RunAdmitted(Body):
    """A queued run has its turn. `started_at` is the run's start from now on."""

    started_at: Instant
    last_succeeded_at: Instant | None


@dataclass(frozen=True, slots=True)
class CancelRequested(Body):
    """The run is to stop. If `gentle`, attempts that cannot be repeated finish first."""

    rollback: bool
    gentle: bool
    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class RollbackStarted(Body):
    """Steps are undone, newest first: all that can be, only staged work, or work that is discarded."""

    scope: Scope
    steps: int
    by_bundle: bool = False


@dataclass(frozen=True, slots=True)
class CommitStarted(Body):
    """The steps that no open record holds back are confirmed, oldest first."""

    steps: int


@dataclass(frozen=True, slots=True)
class RunFinished(Body):
    """A pass has ended. `error` is the run's reason; `inconsistent` names the first 100 such steps."""

    status: RunStatus
    error: Failure | None
    outputs: Value
    handled_errors: int
    incomplete: int
    inconsistent: tuple[Inconsistency, ...]
    alerting: bool
    provenance: Provenance = "ordinary"


@dataclass(frozen=True, slots=True)
class RunResumed(Body):
    """A new pass begins, on this event's revision: for the whole run, or only to settle `records`."""

    scope: Literal["run", "records"]
    previous_revision: str
    from_node: str | None
    force: bool
    queued: bool
    parent_attempt: int | None
    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class RunRetried(Body):
    """The run `retry` starts from this one's payload."""

    retry: str
    force: bool
    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class ParentCalled(Body):
    """A further attempt of the parent's step takes this run as it is. No late copy of the call resumes it."""

    parent_attempt: int


# The steps of a run


@dataclass(frozen=True, slots=True)
class StepEvent(Body):
    """The fields that say which step an event is about."""

    step: int
    node: str
    bundle: tuple[int, ...]
    phase: Phase


@dataclass(frozen=True, slots=True)
class AttemptStarted(StepEvent):
    """An attempt may now reach the far side. `label` is that of its bundle or run, given once."""

    attempt: int
    input: Value
    config: Value | None
    idempotency_key: str | None
    timeout_seconds: float
    label: str | None
    overruled: bool = False
    writer: int = 0


@dataclass(frozen=True, slots=True)
class AttemptEnded(StepEvent):
    """The fields of the five endings of an attempt."""

    attempt: int
    duration_seconds: float


@dataclass(frozen=True, slots=True)
class AttemptSucceeded(AttemptEnded):
    """The step emits `output` on `port`. With no port it emits nothing, or goes on as a loop or a wait."""

    port: str | None
    output: Value | None
    directive: Directive | None


@dataclass(frozen=True, slots=True)
class AttemptFailed(AttemptEnded):
    """The node reported a failure."""

    error: Failure
    retry_after_seconds: float | None


@dataclass(frozen=True, slots=True)
class AttemptTimedOut(AttemptEnded):
    """The deadline passed, and the work was stopped."""

    error: Failure


@dataclass(frozen=True, slots=True)
class AttemptLost(AttemptEnded):
    """The engine died during the attempt, so nobody knows how it ended."""

    error: Failure


@dataclass(frozen=True, slots=True)
class AttemptCancelled(AttemptEnded):
    """The work was stopped because the run stopped."""

    error: Failure


@dataclass(frozen=True, slots=True)
class RetryScheduled(StepEvent):
    """After failed attempt `attempt`, the step waits and is tried again."""

    attempt: int
    delay_seconds: float
    due_at: Instant


@dataclass(frozen=True, slots=True)
class RetryDeclined(StepEvent):
    """After failed attempt `attempt`, the step is not tried again. `message` says why in a sentence."""

    attempt: int
    why: Why
    message: str


@dataclass(frozen=True, slots=True)
class WaitStarted(StepEvent):
    """The step sleeps. With a `memo` a further attempt follows; otherwise the open attempt then succeeds."""

    due_at: Instant
    memo: Value | None


@dataclass(frozen=True, slots=True)
class ChildRequested(StepEvent):
    """The open attempt waits for a child run, until `due_at` if the node has a timeout."""

    child: str
    child_workflow: str
    input: Value
    due_at: Instant | None


@dataclass(frozen=True, slots=True)
class ChildOverdue(StepEvent):
    """The step's timeout has passed, so its child run is being cancelled."""


@dataclass(frozen=True, slots=True)
class ChildReturned(StepEvent):
    """The child run has ended. It is `spent` if it did something that must not be repeated."""

    child: str
    status: RunStatus
    spent: bool
    needs_force: bool


@dataclass(frozen=True, slots=True)
class LoopStarted(StepEvent):
    """A loop has `bundles` more bundles to run. With a `memo` a further attempt brings more."""

    items: Items
    bundles: int
    concurrency: int
    batch_size: int | None
    collect: str | None
    wait_for_parked: bool
    memo: Value | None


@dataclass(frozen=True, slots=True)
class BundleStarted(StepEvent):
    """The loop starts its bundle `index`, or takes it up again."""

    index: int


@dataclass(frozen=True, slots=True)
class BundleFinished(StepEvent):
    """Nothing is active in bundle `index` of the loop. `previous` is how it ended before a resume."""

    index: int
    status: BundleStatus
    previous: BundleStatus | None


@dataclass(frozen=True, slots=True)
class PageRequested(StepEvent):
    """The loop has run the bundles it had, and makes an attempt for more."""


@dataclass(frozen=True, slots=True)
class LoopFinished(StepEvent):
    """The loop emits `output` on `done`."""

    total: int
    succeeded: int
    failed: int
    parked: int
    output: Value


@dataclass(frozen=True, slots=True)
class MergeReleased(StepEvent):
    """Nothing else can reach the merge, so it may run."""


@dataclass(frozen=True, slots=True)
class ErrorSettled(StepEvent):
    """The fields of the events that say what became of a failed step."""

    error: Failure
    handled: int


@dataclass(frozen=True, slots=True)
class StepFailed(ErrorSettled):
    """The step's failure fails the run."""


@dataclass(frozen=True, slots=True)
class ErrorRouted(ErrorSettled):
    """The failure leaves by the `error` port."""


@dataclass(frozen=True, slots=True)
class ErrorIgnored(ErrorSettled):
    """The step emits nothing, and the rest of the run goes on."""


@dataclass(frozen=True, slots=True)
class ErrorCommitted(ErrorSettled):
    """The run stops at this failure, keeps what it has done and drops the rest."""


@dataclass(frozen=True, slots=True)
class OutputSubstituted(ErrorSettled):
    """The failed step emits a substitute."""

    port: str
    output: Value


@dataclass(frozen=True, slots=True)
class StepParked(ErrorSettled):
    """The step is an incomplete execution: `scheduled` if it has `next_attempt_at`, else `unresolved`."""

    record: str
    input: Value
    item: Value | None
    config: Value | None
    labels: tuple[str, ...]
    needs_force: bool
    next_attempt_at: Instant | None


@dataclass(frozen=True, slots=True)
class StepCancelled(StepEvent):
    """The run stopped before the step ended. If it has a `record`, it is parked and `unresolved` again."""

    record: str | None


@dataclass(frozen=True, slots=True)
class UndoRequested(StepEvent):
    """A new step undoes the step `target`."""

    target: int


@dataclass(frozen=True, slots=True)
class ConfirmRequested(StepEvent):
    """A new step confirms the step `target`."""

    target: int


@dataclass(frozen=True, slots=True)
class StepReopened(StepEvent):
    """The step gets a fresh set of attempts, with `input` or `item` replaced if given; its `record` runs.

    What it caused is dropped, unless it was parked. `restart` means that it had ended well, or was undone.
    """

    restart: bool
    automatic: bool
    input: Value | None
    item: Value | None
    keeps_key: bool
    record: str | None
    handled: int


@dataclass(frozen=True, slots=True)
class EditDeferred(StepEvent):
    """Steps before this one run again, so an operator's edit waits for the step that takes its place."""

    input: Value | None
    output: Value | None
    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class OutputSupplied(StepEvent):
    """An operator gave the step's output, so it is skipped."""

    port: str
    output: Value
    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class OutputRecomputed(StepEvent):
    """A finished step that has no side effect was done over with its bundle's corrected item."""

    input: Value
    output: Value
    feeds: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class IncompleteResolved(StepEvent):
    """The parked step has ended in another way, and its record is closed."""

    record: str


@dataclass(frozen=True, slots=True)
class IncompleteDiscarded(StepEvent):
    """The record is closed without running its step: by choice, or as the steps before it run again."""

    record: str
    choice: Literal["commit", "rollback", "superseded"] | None
    handled: int
    actor: str | None
    reason: str | None
    lasting: bool = False


# A workflow


@dataclass(frozen=True, slots=True)
class RevisionRecorded(Body):
    """A definition and the plan that it compiled to. The only event of its stream."""

    source: str
    plan: Plan


@dataclass(frozen=True, slots=True)
class WorkflowDeployed(Body):
    """This event's revision takes the workflow's triggers and new runs."""

    active: bool
    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class WorkflowActivated(Body):
    """Firings start runs again, and the count of errors is 0."""

    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class WorkflowDeactivated(Body):
    """Firings become missed runs. With no `actor`, `last_run` was one failure in a row too many."""

    last_run: str | None
    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class ScheduleAdvanced(Body):
    """Every firing of the trigger up to `through` has been started or missed."""

    trigger: str
    through: Instant


@dataclass(frozen=True, slots=True)
class SeatTaken(Body):
    """A run joins the workflow's line, or is admitted from it."""

    seat: Seat


@dataclass(frozen=True, slots=True)
class RunCounted(Body):
    """The workflow takes note of the end of `counted_run`, which gives up its seat unless it `holds` it."""

    counted_run: str
    holds: bool
    consecutive_errors: int
    last_succeeded_at: Instant | None


@dataclass(frozen=True, slots=True)
class WorkflowSummarized(Body):
    """The workflow's whole state, so that recovery need not read its earlier events."""

    active: bool
    consecutive_errors: int
    last_succeeded_at: Instant | None
    cursors: dict[str, Instant]
    seats: tuple[Seat, ...]
    changed_seq: int = 0


# A missed run


@dataclass(frozen=True, slots=True)
class RunMissed(Body):
    """`count` firings, from `scheduled_at` to `through`, started no run. The first would be `firing`."""

    missed: str
    firing: str
    trigger: str
    scheduled_at: Instant
    through: Instant
    count: int
    reason: MissedReason
    payload: Value
    alerting: bool
    provenance: Provenance = "ordinary"
    masks_noted: bool = False


@dataclass(frozen=True, slots=True)
class MissedRunStarted(Body):
    """The earliest firing left is now `started_run`. `remaining` stay missed, the first at `next_at`."""

    missed: str
    started_run: str
    remaining: int
    next_at: Instant | None
    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class MissedRunDiscarded(Body):
    """The firings that were left will never start."""

    missed: str
    actor: str | None
    reason: str | None


# The answer to a command


@dataclass(frozen=True, slots=True)
class CommandAccepted(Body):
    """The command took effect. `skipped` gives the reason for each record that it left alone."""

    command: str
    request: str
    skipped: dict[str, str]


@dataclass(frozen=True, slots=True)
class CommandRejected(Body):
    """The command changed nothing."""

    command: str
    request: str
    code: str
    message: str
    actor: str | None


def _leaves(base: type[Body]) -> list[type[Body]]:
    # `slots=True` makes each class twice, so only the one that the module holds counts.
    kinds = [kind for kind in base.__subclasses__() if globals().get(kind.__name__) is kind]
    return [leaf for kind in kinds for leaf in _leaves(kind) or [kind]]


EVENT_TYPES: dict[str, type[Body]] = {kind.__name__: kind for kind in _leaves(Body)}
build_quickly(Event, *EVENT_TYPES.values())
