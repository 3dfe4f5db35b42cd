"""The JSON of audits, exports and statistics."""

from typing_extensions import TypedDict

from ..core.failure import Kind


class Finding(TypedDict):
    """Something that is not as it was written. Whatever is not known of its place is null.

    `kind` is one of undecodable, altered, missing, reordered, repeated, impossible, payload, checkpoint
    and projection.
    """

    kind: str
    message: str
    run: str | None
    stream: str | None
    seq: int | None
    partition: int | None
    offset: int | None


class Verification(TypedDict):
    """`findings` are the earliest. `checkpoint` is of what was checked, and null unless all is `ok`.

    `movedOn` runs got new events during the audit, so their rows in the projections were not compared.
    """

    ok: bool
    events: int
    streams: int
    payloads: int
    checkpoints: int
    movedOn: int
    findings: list[Finding]
    moreFindings: bool
    checkpoint: str | None


class Checkpoint(TypedDict):
    """A digest of the log's `events` so far, to keep elsewhere."""

    checkpoint: str
    events: int
    at: str


class Rebuilt(TypedDict):
    """The projections have been made again from so many events."""

    events: int


class Export(TypedDict):
    """What one export added to its folder."""

    format: str
    out: str
    events: int
    files: list[str]


class WorkflowStatistics(TypedDict):
    """Of the runs created in the period. The failure rate and durations are of those that have ended."""

    workflow: str
    runs: int
    succeeded: int
    warning: int
    failed: int
    cancelled: int
    handledErrors: int
    failureRate: float
    p50Seconds: float | None
    p95Seconds: float | None


class NodeStatistics(TypedDict):
    """Of the attempts that ended in the period. A retry helped if the very next attempt succeeded."""

    workflow: str
    node: str
    attempts: int
    succeeded: int
    failed: int
    timeouts: int
    lost: int
    cancelled: int
    failureRate: float
    retries: int
    retriesHelped: int
    backoffSeconds: float
    p50Seconds: float
    p95Seconds: float


class FailureCause(TypedDict):
    """Attempts that failed in the same way. `message` and `answer` are worded as those of a `Cause`."""

    workflow: str
    node: str
    kind: Kind
    code: str
    message: str
    answer: str
    attempts: int
    runs: int
    lastAt: str


class Statistics(TypedDict):
    """`causes` are the most frequent."""

    workflows: list[WorkflowStatistics]
    nodes: list[NodeStatistics]
    causes: list[FailureCause]
