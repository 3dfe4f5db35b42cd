"""Figures on failures, retries and durations."""

from dataclasses import dataclass
from typing import Literal

from ..core.clock import SECOND, Instant
from ..core.failure import Kind
from .causes import shared_wording
from .database import Database, model
from .statements import statement

DAY = 86_400 * SECOND
AttemptOutcome = Literal["succeeded", "failed", "timed-out", "lost", "cancelled"]


@dataclass(frozen=True, slots=True)
class NodeStatistics:
    """Of attempts that ended. A retry helped if the very next attempt succeeded."""

    workflow: str
    node: str
    attempts: int
    succeeded: int
    failed: int
    timeouts: int
    lost: int
    cancelled: int
    p50_seconds: float
    p95_seconds: float
    retries: int
    retries_helped: int
    backoff_seconds: float

    @property
    def failure_rate(self) -> float:
        """The share of attempts that failed, timed out or were lost."""
        return (self.failed + self.timeouts + self.lost) / self.attempts


@dataclass(frozen=True, slots=True)
class WorkflowStatistics:
    """Of runs that were created in the period. Durations are those of the finished ones."""

    workflow: str
    runs: int
    succeeded: int
    warning: int
    failed: int
    cancelled: int
    handled_errors: int
    p50_seconds: float | None
    p95_seconds: float | None

    @property
    def failure_rate(self) -> float:
        """The share of finished runs that failed."""
        return self.failed / max(1, self.succeeded + self.warning + self.failed + self.cancelled)


@dataclass(frozen=True, slots=True)
class Cause:
    """Attempts that failed in the same way. Where their words differ, ids and numbers are masked."""

    workflow: str
    node: str
    kind: Kind
    code: str
    message: str
    answer: str
    attempts: int
    runs: int
    last_at: Instant


@dataclass(frozen=True, slots=True)
class AttemptCount:
    workflow: str
    node: str
    outcome: AttemptOutcome
    attempts: int


class Statistics:
    """All but `attempt_counts` are exact, and read every event or run of the period."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def nodes(
        self, workflow: str | None = None, since: Instant | None = None, until: Instant | None = None
    ) -> list[NodeStatistics]:
        period = {"workflow": workflow, "since": since, "until": until}
        attempts = await self._database.fetch(statement("attempt_statistics", **period))
        rows = await self._database.fetch(statement("retry_statistics", **period))
        retries = {(row[0], row[1]): row[2:] for row in rows}
        return [model(NodeStatistics, *row, *retries.get((row[0], row[1]), (0, 0, 0.0))) for row in attempts]

    async def workflows(
        self, workflow: str | None = None, since: Instant | None = None, until: Instant | None = None
    ) -> list[WorkflowStatistics]:
        query = statement("run_statistics", workflow=workflow, since=since, until=until)
        return [
            model(
                WorkflowStatistics, *row[:-2], *(None if each is None else each / SECOND for each in row[-2:])
            )
            for row in await self._database.fetch(query)
        ]

    async def causes(
        self,
        workflow: str | None = None,
        since: Instant | None = None,
        until: Instant | None = None,
        limit: int = 10,
    ) -> list[Cause]:
        """The most frequent first."""
        query = statement("top_causes", workflow=workflow, since=since, until=until, limit=limit)
        rows = await self._database.fetch(query)
        return [model(Cause, *row[:4], *shared_wording(*row[3:8]), *row[8:]) for row in rows]

    async def attempt_counts(
        self, workflow: str | None = None, since: Instant | None = None
    ) -> list[AttemptCount]:
        """Quick at any size, for pages and metrics. `since` stands for the beginning of its day in UTC."""
        query = statement("attempt_counts", workflow=workflow, day=None if since is None else since // DAY)
        return [AttemptCount(*row) for row in await self._database.fetch(query)]
