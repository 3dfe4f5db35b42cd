"""Figures on failures, retries and durations."""

from typing import Literal

from typing_extensions import TypedDict

from ..core.clock import SECOND, Instant, rfc3339
from ..core.failure import Kind
from .causes import shared_wording
from .database import Row, shaped
from .queries import Queries

DAY = 86_400 * SECOND
AttemptOutcome = Literal["succeeded", "failed", "timed-out", "lost", "cancelled"]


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


class AttemptCount(TypedDict):
    workflow: str
    node: str
    outcome: AttemptOutcome
    attempts: int


class Statistics(Queries):
    """All but `attempt_counts` are exact, and read every event or run of the period."""

    async def nodes(
        self, workflow: str | None = None, since: Instant | None = None, until: Instant | None = None
    ) -> list[NodeStatistics]:
        period = {"workflow": workflow, "since": since, "until": until}
        attempts = await self._rows("attempt_statistics", **period)
        rows = await self._rows("retry_statistics", **period)
        retries = {(row[0], row[1]): row[2:] for row in rows}
        return [_node(row, *retries.get((row[0], row[1]), (0, 0, 0.0))) for row in attempts]

    async def workflows(
        self, workflow: str | None = None, since: Instant | None = None, until: Instant | None = None
    ) -> list[WorkflowStatistics]:
        rows = await self._rows("run_statistics", workflow=workflow, since=since, until=until)
        return list(map(_workflow, rows))

    async def causes(
        self,
        workflow: str | None = None,
        since: Instant | None = None,
        until: Instant | None = None,
        limit: int = 10,
    ) -> list[FailureCause]:
        """The most frequent first."""
        rows = await self._rows("top_causes", workflow=workflow, since=since, until=until, limit=limit)
        return [
            shaped(FailureCause, *row[:4], *shared_wording(*row[3:8]), *row[8:10], rfc3339(row[10]))
            for row in rows
        ]

    async def attempt_counts(
        self, workflow: str | None = None, since: Instant | None = None
    ) -> list[AttemptCount]:
        """Quick at any size, for pages and metrics. `since` stands for the beginning of its day in UTC."""
        day = None if since is None else since // DAY
        rows = await self._rows("attempt_counts", workflow=workflow, day=day)
        return [shaped(AttemptCount, *row) for row in rows]


def _node(row: Row, retries: int, helped: int, backoff_seconds: float) -> NodeStatistics:
    _, _, attempts, _, failed, timeouts, lost, _, *seconds = row
    failure_rate = (failed + timeouts + lost) / attempts
    return shaped(
        NodeStatistics, *row[:8], failure_rate, retries, helped, round(backoff_seconds, 6), *seconds
    )


def _workflow(row: Row) -> WorkflowStatistics:
    _, _, succeeded, warning, failed, cancelled, _, *durations = row
    failure_rate = failed / max(1, succeeded + warning + failed + cancelled)
    seconds = (None if each is None else each / SECOND for each in durations)
    return shaped(WorkflowStatistics, *row[:7], failure_rate, *seconds)
