"""The JSON of replays."""

from typing import Any, Literal

from typing_extensions import TypedDict

from ..core.events import Phase, RunStatus
from .shapes import Event, Failure, Supplier


class StepThen(TypedDict):
    """A step at some event. `status` and `state` are a step's usual words, or `ready` before an attempt."""

    id: int
    node: str
    bundle: list[int]
    status: str
    attempts: int
    port: str | None
    output: Any
    error: Failure | None
    state: str
    phase: Phase
    dueAt: str | None
    supplied: Supplier | None


class NodeCount(TypedDict):
    """How many steps of a node are in one state, having left by one port."""

    node: str
    phase: Phase
    state: str
    port: str | None
    steps: int


class BundleTally(TypedDict):
    """The bundles of a loop. The rest of `total` is active or has not begun."""

    node: str
    total: int
    succeeded: int
    failed: int
    parked: int


class RunThen(TypedDict):
    """A run just after its `event` number `seq`. `nodes` counts every step, also the `stepsLeftOut`."""

    id: str
    workflow: str
    revision: str
    seq: int
    lastSeq: int
    at: str
    status: RunStatus
    reason: Failure | None
    handledErrors: int
    incomplete: int
    passes: int
    outputs: dict[str, Any]
    event: Event
    nodes: list[NodeCount]
    bundles: list[BundleTally]
    steps: list[StepThen]
    stepsLeftOut: int


class Difference(TypedDict):
    """A `request` has `{nodeSlug, config, idempotencyKey, input}` on each side; `changed` says where.

    The other kinds have `{state, attempts, port, output, error}`, or null where the step does not run.
    """

    kind: Literal["request", "ending", "added", "removed"]
    node: str
    bundle: list[int]
    phase: Phase
    changed: list[str]
    recorded: dict[str, Any] | None
    replayed: dict[str, Any] | None


class Unanswered(TypedDict):
    """The attempt that a replay stopped at, with the request that it would send.

    `status` is the run's at that point. If it was already on its way to an end, as during a rollback,
    `stopping` is the status that it was heading for and `reason` the failure behind that.
    """

    node: str
    bundle: list[int]
    phase: Phase
    attempt: int
    request: dict[str, Any] | None
    why: str
    status: RunStatus
    stopping: RunStatus | None
    reason: Failure | None


class RepeatedOrder(TypedDict):
    """A recorded resume, discard or cancel. `refusal` says why it did not apply to the replay."""

    order: str
    seq: int
    actor: str | None
    reason: str | None
    refusal: str | None


class Trial(TypedDict):
    """A run under another definition. If it is `stopped` for want of an answer, it has no `status`.

    `passes` holds how each pass ended. `assumedAnswers` counts the changed requests that got an old answer.
    """

    id: str
    workflow: str
    revision: str
    status: RunStatus | None
    reason: Failure | None
    handledErrors: int
    incomplete: int
    outputs: dict[str, Any]
    passes: list[RunStatus]
    recordedRevision: str
    recordedStatus: RunStatus
    recordedPasses: list[RunStatus]
    same: bool
    stopped: Unanswered | None
    differences: list[Difference]
    differenceCount: int
    assumedAnswers: int
    orders: list[RepeatedOrder]
