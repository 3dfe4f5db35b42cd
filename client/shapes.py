"""The JSON that every front end shows. Times are RFC 3339 in UTC.

A stored value that is too large to show is a reference in its place: `{"$stored": KEY, "sizeBytes": N}` or,
for a row set, `{"$rows": KEY, "start": N, "count": N, "preview": [ROW, ...]}`.
A `seq` is that of the last event in a stream. An order about `ID@SEQ` is refused if that has changed since.
A value that is nested over 200 deep is `{"$json": TEXT}`.
"""

from typing import Any, Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict  # pydantic reads typing's own only from Python 3.12

from ..core.events import MissedReason, Phase, RunStatus
from ..core.failure import Effect, Kind

Item = TypeVar("Item")

RecordStatus = Literal["unresolved", "scheduled", "running", "resolved", "discarded"]

Event = dict[str, Any]
"""`{run, stream, seq, type, at, workflow, revision, pass, step, node, bundle, attempt}` and its own keys."""


class Page(TypedDict, Generic[Item]):
    """`cursor` asks for the next page, and is null on the last."""

    items: list[Item]
    cursor: str | None


class Failure(TypedDict):
    """Why an attempt, a step or a run failed. `details.cause` is the failure that began an error route."""

    kind: Kind
    code: str
    message: str
    status: int | None
    effect: Effect
    node: str | None
    attempts: int
    input: Any
    details: dict[str, Any]


class Inconsistency(TypedDict):
    """A step whose work may have been left half done."""

    step: int
    node: str
    bundle: list[int]
    why: str


class Run(TypedDict):
    """`outputs` holds the output of each final node outside loops, by node id.

    `supplied` names the nodes at which a person typed an output in.
    """

    id: str
    workflow: str
    revision: str
    status: RunStatus
    reason: Failure | None
    handledErrors: int
    incomplete: int
    passes: int
    retryOf: str | None
    startedAt: str
    finishedAt: str | None
    outputs: dict[str, Any]
    label: str | None
    trigger: str | None
    scheduledAt: str | None
    parent: str | None
    deployed: bool
    seq: int
    inconsistent: list[Inconsistency]
    supplied: list[str]


class Supplier(TypedDict):
    """Who typed a step's output in, and why. It did not come from the far side."""

    actor: str | None
    reason: str | None


class Step(TypedDict):
    """`state` is `status`, but tells apart the failures that were `routed` or `committed`."""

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
    label: str | None
    child: str | None
    startedAt: str
    finishedAt: str | None
    dueAt: str | None
    supplied: Supplier | None


class Closure(TypedDict):
    """Who closed a record, and why. A `superseded` one was discarded since a step before it ran again."""

    actor: str | None
    reason: str | None
    choice: Literal["commit", "rollback", "superseded"] | None


class Incomplete(TypedDict):
    """An incomplete execution, as it was last parked. `attempts` is a count, and `cause` names its group."""

    id: str
    run: str
    workflow: str
    node: str
    bundle: list[int]
    status: RecordStatus
    error: Failure
    input: Any
    item: Any
    config: Any
    attempts: int
    nextAttemptAt: str | None
    step: int
    phase: Phase
    labels: list[str]
    needsForce: bool
    runStatus: RunStatus
    parkedAt: str
    closedAt: str | None
    closure: Closure | None
    cause: str
    seq: int


class Attempt(TypedDict):
    """One try of a step. `ending` is the type of the event that ended it; `delaySeconds` the wait after."""

    attempt: int
    startedAt: str
    config: Any
    idempotencyKey: str | None
    ending: str | None
    durationSeconds: float | None
    error: Failure | None
    delaySeconds: float | None


class Edit(TypedDict, total=False):
    """What a resume changes: the step's input, the bundle's item, or an output that skips the step."""

    input: Any
    item: Any
    output: Any


class Resumption(TypedDict):
    """An order that took a record up again. `edit` is its correction."""

    at: str
    actor: str | None
    reason: str | None
    forced: bool
    edit: Edit


class IncompleteDetail(Incomplete):
    """An incomplete execution with every attempt and every resume so far, the oldest first."""

    history: list[Attempt]
    resumes: list[Resumption]


class Cause(TypedDict):
    """The records with one cause, which `cause` selects. `answer` is what the far side said.

    Where their messages or answers differ, `#` stands for ids and numbers, and `…` for paths.
    """

    cause: str
    workflow: str
    node: str
    kind: Kind
    code: str
    message: str
    answer: str
    count: int
    runs: int
    needingForce: int
    firstAt: str
    lastAt: str


class RecordResult(TypedDict):
    """What became of one record. `skipped` says why it was left alone, if it was.

    After it was resolved, a later step may have parked, as the record `parkedNext`, or failed the run.
    """

    id: str
    run: str
    workflow: str
    node: str
    bundle: list[int]
    status: RecordStatus
    skipped: str | None
    parkedNext: str | None
    runFailed: bool


class RecordsReport(TypedDict):
    """Of the `records`, `accepted` were taken (in a dry run, would be) and `open` are still open.

    `stoppedLater` were resolved, and then a later step parked or failed the run.
    """

    dryRun: bool
    accepted: int
    skipped: int
    open: int
    stoppedLater: int
    records: list[RecordResult]


class Decision(TypedDict):
    """The latest order that started or discarded firings of a missed run."""

    at: str
    actor: str | None
    reason: str | None


class Missed(TypedDict):
    """Of a range, `scheduledAt` and `count` are of the firings left, and `run` is the last one started."""

    id: str
    workflow: str
    trigger: str
    scheduledAt: str
    count: int
    reason: MissedReason
    status: Literal["missed", "started", "discarded"]
    run: str | None
    through: str
    started: int
    decision: Decision | None
    seq: int


class MissedResult(Missed):
    """A missed run afterwards. `skipped` says why it was left alone, if it was."""

    skipped: str | None


class MissedReport(TypedDict):
    """`firings` were started or discarded (in a dry run, would be). `runs` are those that were started."""

    dryRun: bool
    firings: int
    skipped: int
    missed: list[MissedResult]
    runs: list[Run]


class Trigger(TypedDict, total=False):
    """Each has an `id` and a `type`. The other keys are those of its type, as in the workflow file."""

    id: str
    type: str
    cron: str | None
    everySeconds: float | None
    timezone: str
    overlap: str
    catchUp: str
    nextFirings: list[str]
    path: str
    mode: str
    secret: str | None
    workflows: list[str]
    statuses: list[str]


class Deactivation(TypedDict):
    """With no `actor`, `lastRun` was one failure in a row too many."""

    at: str
    actor: str | None
    reason: str | None
    lastRun: str | None


class Workflow(TypedDict):
    """A deployed workflow."""

    name: str
    revision: str
    active: bool
    consecutiveErrors: int
    deployedAt: str
    lastSucceededAt: str | None
    seq: int
    deactivation: Deactivation | None
    triggers: list[Trigger]
    uncheckedSecrets: NotRequired[list[str]]
    """After a deployment or an activation: its webhooks' secrets, if no server could be asked about them."""


class Deployment(TypedDict):
    """A revision becoming the workflow's own."""

    revision: str
    at: str
    actor: str | None
    reason: str | None


class WorkflowDetail(Workflow):
    """A deployed workflow with its definition, and its deployments, newest first."""

    source: str
    vars: dict[str, Any]
    revisions: list[Deployment]


class Validation(TypedDict):
    """`problems` has the errors and the warnings, each with `file`, `line`, `severity` and `message`."""

    file: str
    valid: bool
    workflow: str | None
    revision: str | None
    problems: list[dict[str, Any]]


class WebhookAnswer(TypedDict):
    """`status` is `running` if time ran out, and `missed` if the workflow is not active.

    The caller is an outsider, so `reason` holds only the `code` and, from `stop-and-error`, the `message`.
    If `outputs` has masks, `masked` has the path to each.
    """

    id: str
    status: RunStatus | Literal["missed"]
    outputs: dict[str, Any]
    reason: dict[str, str] | None
    masked: NotRequired[list[list[str | int]]]
