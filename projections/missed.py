"""Missed runs."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from ..core.clock import Instant
from ..core.events import MissedReason
from ..schemas.codec import decode_event
from .database import Database, Row, model
from .paging import Page, complete_id, page_of, place_in, rows_for
from .statements import statement

MissedStatus = Literal["missed", "started", "discarded"]


@dataclass(frozen=True, slots=True)
class Decision:
    at: Instant
    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class Missed:
    """Of a range, `scheduled_at` and `count` are of the firings left, and `run` is the last one started.

    `decision` is the latest order about it.
    """

    id: str
    workflow: str
    trigger: str
    scheduled_at: Instant
    through: Instant
    count: int
    reason: MissedReason
    status: MissedStatus
    run: str | None
    created_at: Instant
    started: int
    seq: int
    decision: Decision | None


@dataclass(frozen=True, slots=True, kw_only=True)
class MissedFilter:
    """Those that still wait for a decision, unless `statuses` names others or is empty."""

    ids: tuple[str, ...] | None = None
    statuses: tuple[str, ...] = ("missed",)
    workflow: str | None = None
    trigger: str | None = None
    reason: str | None = None
    since: Instant | None = None

    def parameters(self) -> dict[str, Any]:
        return {**asdict(self), "statuses": self.statuses or None}


STILL_MISSED = MissedFilter()


class MissedRuns:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def resolve(self, prefix: str) -> str:
        return await complete_id(self._database, "missed_ids", "missed run", prefix)

    async def get(self, missed: str) -> Missed | None:
        return next(iter((await self.page(MissedFilter(ids=(missed,), statuses=()))).items), None)

    async def page(
        self,
        only: MissedFilter = STILL_MISSED,
        *,
        newest_first: bool = False,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Missed]:
        """By default in the order in which they should have run."""
        query = statement(
            "missed_runs",
            **only.parameters(),
            **place_in(cursor, last_at=int, last_id=str),
            newest_first=newest_first,
            oldest_first=not newest_first,
            limit=rows_for(limit),
        )
        rows = await self._database.fetch(query)
        return page_of(rows, limit, _missed, lambda row: (row[3], row[0]))

    async def seqs(self, only: MissedFilter) -> dict[str, int]:
        """The `seq` of each, by id."""
        rows = await self._database.fetch(statement("missed_seqs", **only.parameters()))
        return {row[0]: row[1] for row in rows}

    async def counts(self, only: MissedFilter = STILL_MISSED) -> dict[str, int]:
        """Firings by workflow, so a range counts as many."""
        rows = await self._database.fetch(statement("missed_counts", **only.parameters()))
        return {row[0]: row[1] for row in rows}


def _missed(row: Row) -> Missed:
    *columns, data = row
    if data is None:
        return model(Missed, *columns, None)
    event = decode_event(data)
    order: Any = event.body
    return model(Missed, *columns, Decision(event.at, order.actor, order.reason))
