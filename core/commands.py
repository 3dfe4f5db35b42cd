"""Requests that travel through the log. Each may arrive twice, and takes effect once.

The engine answers an `Order` with `CommandAccepted` or `CommandRejected` in the command's receipt stream,
after the events it caused. `StartRun` and `Fire` get only rejections: their run or missed run is the answer.
"""

from dataclasses import dataclass, field
from typing import Literal

from .clock import Instant
from .connection import Connection
from .events import (
    Bookmark,
    ClaimState,
    Gate,
    MissedReason,
    Pace,
    Parent,
    Provenance,
    RunMissed,
    RunStatus,
    Standing,
    UndoneKey,
)
from .failure import Failure
from .ids import (
    FAR_SIDES,
    NO_WORKFLOW,
    claim_stream,
    derived_id,
    missed_stream,
    revision_stream,
    workflow_stream,
)
from .plan import Plan
from .subclasses import leaves
from .values import NULL, Value

MAX_RECORDS = 10_000
"""The most incomplete executions that one command may name."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Command:
    """`workflow` picks the partition, and `stream` is the stream that decides."""

    workflow: str

    @property
    def stream(self) -> str:
        return workflow_stream(self.workflow)


@dataclass(frozen=True, slots=True, kw_only=True)
class Order(Command):
    """A command from outside the engine. It is refused if what it is about has changed since `seen`."""

    id: str
    """The command's id, which names its receipt."""
    actor: str | None = None
    reason: str | None = None
    seen: int | None = None
    """The `seq` of the stream's last event that the sender knew."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOrder(Order):
    """An order about one run."""

    run: str

    @property
    def stream(self) -> str:
        return self.run


@dataclass(frozen=True, slots=True, kw_only=True)
class MissedOrder(Order):
    """An order about one missed run."""

    missed: str

    @property
    def stream(self) -> str:
        return missed_stream(self.missed)


@dataclass(frozen=True, slots=True, kw_only=True)
class RunMessage(Command):
    """What the engine tells a run."""

    run: str

    @property
    def stream(self) -> str:
        return self.run


@dataclass(frozen=True, slots=True)
class Seen:
    """An incomplete execution that an order names."""

    step: int
    attempts: int | None = None
    """In place of `seen` in version 1: how many attempts the step had had."""


# Orders


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordRevision(Order):
    """Log a plan. Other commands name only revisions that have been recorded."""

    source: str
    plan: Plan

    @property
    def stream(self) -> str:
        return revision_stream(self.plan.revision)


@dataclass(frozen=True, slots=True, kw_only=True)
class StartRun(RunOrder):
    """Start a run of a given revision. The fields from `deployed` on are the workflow's to set."""

    revision: str
    payload: Value = NULL
    vars: str = "{}"
    scheduled_at: Instant | None = None
    retry_of: str | None = None
    original: str | None = None
    undone_keys: tuple[UndoneKey, ...] = ()
    nodes_in_doubt: tuple[str, ...] = ()
    deployed: bool = False
    trigger: str | None = None
    gate: Gate = "open"
    last_succeeded_at: Instant | None = None
    parent: Parent | None = None
    alerting: bool = False
    cancelled: bool = False  # a child whose parent stopped before it could start
    provenance: Provenance = "ordinary"
    awaited: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Fire(Order):
    """Start the deployed revision as `run`: by hand, or for a `trigger`, in which case it may be missed.

    A `late` firing is a missed run being started, or a retry, and is never missed.
    """

    run: str
    payload: Value = NULL
    vars: str = "{}"
    trigger: str | None = None
    scheduled_at: Instant | None = None
    late: bool = False
    """Whether it starts even where a firing would be missed."""
    retry_of: str | None = None
    original: str | None = None
    undone_keys: tuple[UndoneKey, ...] = ()
    nodes_in_doubt: tuple[str, ...] = ()
    parent: Parent | None = None
    alerting: bool = False
    cancelled: bool = False  # a child whose parent stopped before it could start
    provenance: Provenance = "ordinary"
    awaited: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class CancelRun(RunOrder):
    """Stop a run and its children."""

    rollback: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class RetryRun(RunOrder):
    """Start the run `retry` from this one's payload."""

    retry: str
    """The id of the new run."""
    deployed: str | None = None
    """The deployed revision, as the sender knows it."""
    force: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Resume(RunOrder):
    """The fields of both kinds of resume.

    The core can evaluate nothing, so the sender works out the fields from `keys` on, for the run that it saw.
    """

    revision: str | None = None
    """The revision to go on with, if the operator has chosen one."""
    deployed: str | None = None
    """The deployed revision, as the sender knows it."""
    input: Value | None = None
    """The input that replaces the step's."""
    item: Value | None = None
    """The item that replaces the bundle's."""
    output: Value | None = None
    """The output to use in place of running the step."""
    force: bool = False
    keys: dict[str, str] = field(default_factory=dict)
    """By step id, the idempotency key after the change. One that is missing counts as changed."""
    recomputed: dict[str, Value] = field(default_factory=dict)
    """By step id, the output of a finished step for the new item."""
    outdated: dict[str, str] = field(default_factory=dict)
    """By step id, the finished steps that read a part of the item that changes and have no such output. Each
    has how it went when it was done over, or an empty text if it cannot be."""
    reads: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """With an item, by node, which of `input`, `nodes` and `nodes.ID` it reads."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ResumeRun(Resume):
    """Continue a run: from its failure, else its open records."""

    seen_pass: int | None = None
    """In place of `seen` in version 1: the pass in which the run was seen."""
    from_node: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ResumeRecords(Resume):
    """Run parked steps again. Rejected if none of them can be; otherwise the others are skipped."""

    records: tuple[Seen, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class DiscardRecords(RunOrder):
    """Give parked steps up. Rejected if none of them can be; otherwise the others are skipped."""

    records: tuple[Seen, ...]
    choice: Literal["commit", "rollback"] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class SendSignal(RunOrder):
    """Give a step the signal that it waits for, or will."""

    signal: str
    bundle: tuple[int, ...] | None = None
    """The bundle whose step is meant; null for the only one that waits."""
    data: Value = NULL
    """What the signal carries."""
    choice: str | None = None
    """One of the step's choices."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SetState(Order):
    """Change a workflow's state. What runs that have begun set for these names is dropped."""

    values: dict[str, Value] = field(default_factory=dict)
    unset: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Deploy(Order):
    """Make a revision the workflow's own. Only a first deployment activates it."""

    revision: str
    bookmarks: tuple[Bookmark, ...] = ()
    """Where its triggers would begin to read their topics, as far as the sender could find out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SetActive(Order):
    """Activate or deactivate a deployed workflow."""

    active: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckSecret(Order):
    """Accepted only by an engine that knows a webhook's secret to be set. It changes nothing."""

    secret: str
    """The name of the secret."""


@dataclass(frozen=True, slots=True, kw_only=True)
class StartMissed(MissedOrder):
    """Start the earliest firing that is left of a missed run."""

    seen_count: int | None = None
    """In place of `seen` in version 1: how many firings were left."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DiscardMissed(MissedOrder):
    """Give up all the firings left of a missed run."""


# From those who read topics


@dataclass(frozen=True, slots=True)
class Taken:
    """A record of a topic, or the first of some that are gone."""

    partition: int
    """The topic's partition."""
    offset: int
    """Its offset there."""
    payload: Value
    missed: MissedReason | None = None
    """Why it is to be a missed run, if it is."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TakeRecords(Order):
    """Move a trigger's bookmark, and make a run or a missed run of each record on the way."""

    revision: str
    before: Bookmark | None
    """Where the trigger must stand; null if it has never read the topic."""
    after: Bookmark
    """Where it stands afterwards."""
    taken: tuple[Taken, ...] = ()
    """The records, in the order of each partition."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportTopic(Order):
    """Note what keeps a trigger from reading on."""

    revision: str
    trigger: str
    trouble: str | None
    """What is in the way; null if nothing is."""


# About far sides


@dataclass(frozen=True, slots=True, kw_only=True)
class FarSideCommand(Command):
    """A command for the stream that all workflows share."""

    workflow: str = NO_WORKFLOW

    @property
    def stream(self) -> str:
        return FAR_SIDES


@dataclass(frozen=True, slots=True, kw_only=True)
class FarSideOrder(Order):
    """An order for that stream."""

    workflow: str = NO_WORKFLOW

    @property
    def stream(self) -> str:
        return FAR_SIDES


@dataclass(frozen=True, slots=True, kw_only=True)
class DeployConnections(FarSideOrder):
    """Make these the current revisions, all at once. Other connections stay as they are."""

    connections: tuple[Connection, ...]
    """The connections."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SetHeld(FarSideOrder):
    """Place or lift an operator's hold. Lifting also releases the nodes that an outage holds there."""

    name: str
    held: bool
    """Whether its steps are to be held."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportNode(FarSideCommand):
    """An engine has held or released a node, and says so until it sees that recorded."""

    standing: Standing
    """How the node stands."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportPace(FarSideCommand):
    """An engine has slowed down."""

    pace: Pace
    """Its new pace."""


# Between the runs of different workflows: sent after the commit, and asked again until answered


@dataclass(frozen=True, slots=True, kw_only=True)
class CallChild(RunMessage):
    """What a parent wants of its child: to start, to go on or, with `cancel`, to stop; then to answer."""

    parent: Parent
    payload: Value
    alerting: bool = False
    force: bool = False
    cancel: bool = False
    """Whether the child is to stop."""
    rollback: bool = False
    gentle: bool = False
    provenance: Provenance = "ordinary"
    awaited: bool = False

    @property
    def id(self) -> str:
        """The same for each repeat."""
        return derived_id("call", self.run, self.parent.attempt)


@dataclass(frozen=True, slots=True, kw_only=True)
class ChildEnded(RunMessage):
    """A child's answer to the attempt that called it."""

    step: int
    attempt: int
    status: RunStatus
    outputs: Value = NULL
    error: Failure | None = None
    spent: bool = False
    needs_force: bool = False
    acted: bool = False
    """Whether any of its work may stand at a far side."""

    @classmethod
    def declining(cls, parent: Parent, error: Failure) -> "ChildEnded":
        """The answer to a call for which no child is started."""
        return cls(
            workflow=parent.workflow,
            run=parent.run,
            step=parent.step,
            attempt=parent.attempt,
            status="failed",
            error=error,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class HoldDescendants(Command):
    """Tells another engine to start no step below these runs, while their cancellation is on its way down.

    It replaces the last one of its `source`, lapses unless it is repeated, and is decided by no stream.
    """

    source: int
    """The partition that speaks."""
    runs: tuple[str, ...]
    """Its runs that have been cancelled and still wait for child runs."""


# Within one workflow: delivered in the commit that causes them


@dataclass(frozen=True, slots=True, kw_only=True)
class Enlist(Command):
    """A run asks its workflow for its turn."""

    run: str
    trigger: str | None
    gate: Gate
    queued: bool = True
    key_rule: str | None = None
    order_key: str | None = None
    concurrency: int | None = None
    """The cap of the run's own revision."""
    asked_seq: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class StandAside(Command):
    """A run that only waits gives up its place, and keeps its turn."""

    run: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Admit(RunMessage):
    """A queued run may go."""

    last_succeeded_at: Instant | None
    state: Value = NULL
    """The workflow's state."""
    as_of: int = 0
    asked_seq: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportRun(Command):
    """A run tells its workflow how a pass ended. `clean_start` is its start if nothing at all went wrong."""

    run: str
    verdict: Literal["success", "error", "neutral"]
    """What the pass means for the count of errors."""
    holds: bool
    clean_start: Instant | None
    """The run's start, if nothing went wrong."""
    values: dict[str, Value] = field(default_factory=dict)
    as_of: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class AnswerClaim(RunMessage):
    """A key's answer to a run."""

    node: str
    claimed_key: str
    asked_seq: int
    granted: bool
    """Whether the run has the key now."""
    changed: bool
    """Whether the request changed who has it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangeClaim(Command):
    """A run asks for a key or lets it go, and says so again until it is answered."""

    node: str
    claimed_key: str
    run: str
    original: str
    asked_seq: int
    to: ClaimState
    keep_seconds: float
    """How long the key is to be held."""
    only_reads: bool = False
    """Whether the run is only told if it could have the key."""

    @property
    def stream(self) -> str:
        return claim_stream(self.workflow, self.node, self.claimed_key)

    def answered(self, *, granted: bool, changed: bool) -> AnswerClaim:
        return AnswerClaim(
            workflow=self.workflow,
            run=self.run,
            node=self.node,
            claimed_key=self.claimed_key,
            asked_seq=self.asked_seq,
            granted=granted,
            changed=changed,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordMissed(Command):
    """A workflow notes firings that started no run."""

    revision: str
    missed: RunMissed
    """The firings."""

    @property
    def stream(self) -> str:
        return missed_stream(self.missed.missed)


COMMAND_TYPES = leaves(Command, globals())
