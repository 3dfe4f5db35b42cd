"""What needs a person, in summaries that stay quick however much is stored."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from ..core.clock import SECOND, Instant
from ..core.events import MissedReason, RunStatus
from ..core.failure import Failure, Kind
from ..schemas.codec import decode_event
from .causes import shared_wording
from .database import Database, model
from .incomplete import IncompleteFilter
from .missed import STILL_MISSED, MissedFilter
from .runs import RunFilter
from .statements import statement


class Backlog(NamedTuple):
    records: int
    firings: int


class RunGroup(NamedTuple):
    """The runs that `cause` selects. `newest` is the one that ended last, at `last_at`."""

    cause: str
    workflow: str
    node: str | None
    kind: Kind
    code: str
    message: str
    answer: str
    runs: int
    inconsistent: int
    last_at: Instant
    newest: str
    newest_label: str | None


class MissedGroup(NamedTuple):
    workflow: str
    reason: MissedReason
    firings: int
    first_at: Instant
    last_at: Instant


class RunGlance(NamedTuple):
    id: str
    status: RunStatus
    handled_errors: int
    created_at: Instant


class Attention:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def position(self) -> int:
        """A number that changes whenever the projections do."""
        return int((await self._database.fetch(statement("position")))[0][0])

    async def backlog(self) -> Backlog:
        """Open incomplete executions, and missed firings that wait for a decision."""
        return Backlog(*(await self._database.fetch(statement("backlog")))[0])

    async def run_groups(self, only: RunFilter) -> list[RunGroup]:
        """The runs that met a failure, by its cause.

        The workflows take turns, each with its largest group first, so that one does not hide another.
        """
        parameters = only.parameters() | {"not_succeeded": False}  # so that SQLite takes the index by end
        rows = await self._database.fetch(statement("run_groups", **parameters))
        return [model(RunGroup, *row[:5], *shared_wording(*row[4:9]), *row[9:]) for row in rows]

    async def first_run_at(self) -> Instant | None:
        first: Instant | None = (await self._database.fetch(statement("first_run_at")))[0][0]
        return first

    async def volume(
        self, since: Instant, interval_seconds: int, workflow: str | None = None
    ) -> dict[int, Counter[str]]:
        """Runs by interval and status. Those that succeeded with handled errors count as `handled`."""
        query = statement("run_volume", since=since, width=interval_seconds * SECOND, workflow=workflow)
        intervals: dict[int, Counter[str]] = {}
        for interval, status, runs in await self._database.fetch(query):
            counts = intervals.setdefault(interval, Counter())
            counts["succeeded"] += runs if status == "all" else -runs
            if status != "all":
                counts[status] += runs
        return intervals

    async def troubles(self, runs: Collection[str]) -> dict[str, Failure]:
        """Of each run, its reason; or else a failure that it parked; or else one that it handled."""
        rows = await self._database.fetch(statement("troubles", ids=list(runs)))
        return {run: getattr(decode_event(data).body, "error") for run, data in rows if data}  # noqa: B009

    async def waiting_records(self, only: IncompleteFilter) -> int:
        """How many of the records cannot be resumed before their run is."""
        return int((await self._database.fetch(statement("waiting_records", **only.parameters())))[0][0])

    async def missed_groups(self, only: MissedFilter = STILL_MISSED) -> list[MissedGroup]:
        rows = await self._database.fetch(statement("missed_groups", **only.parameters()))
        return [MissedGroup(*row) for row in rows]

    async def latest_runs(self, workflow: str, limit: int) -> list[RunGlance]:
        rows = await self._database.fetch(statement("latest_runs", workflow=workflow, limit=limit))
        return [RunGlance(*row) for row in rows]
