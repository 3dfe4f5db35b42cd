"""The queue of incomplete executions."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any, Literal

from ..core.clock import Instant
from ..core.events import Phase, RunStatus, StepParked
from ..core.failure import Failure, Kind
from ..core.values import Value
from .database import Database, Row, model
from .events import body_of
from .paging import Page, complete_id, page_of, place_in, rows_for
from .statements import statement
from .text import containing

RecordStatus = Literal["unresolved", "scheduled", "running", "resolved", "discarded"]
OPEN: tuple[RecordStatus, ...] = ("unresolved", "scheduled", "running")


@dataclass(frozen=True, slots=True)
class Incomplete:
    """As it was last parked, at `parked_at`; `status` and `attempts` are live."""

    id: str
    run: str
    workflow: str
    status: RecordStatus
    run_status: RunStatus
    attempts: int
    next_attempt_at: Instant | None
    created_at: Instant
    parked_at: Instant
    closed_at: Instant | None
    step: int
    node: str
    bundle: tuple[int, ...]
    phase: Phase
    error: Failure
    input: Value
    item: Value | None
    config: Value | None
    labels: tuple[str, ...]
    needs_force: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class IncompleteFilter:
    """Open records, unless `statuses` names others or is empty. `search` is any part of a label."""

    ids: tuple[str, ...] | None = None
    statuses: tuple[str, ...] = OPEN
    workflow: str | None = None
    run: str | None = None
    node: str | None = None
    kind: str | None = None
    code: str | None = None
    effect: str | None = None
    since: Instant | None = None
    until: Instant | None = None
    label: str | None = None
    search: str | None = None

    def parameters(self) -> dict[str, Any]:
        pattern = containing(self.search) if self.search else None
        return {**asdict(self), "statuses": self.statuses or None, "pattern": pattern}


@dataclass(frozen=True, slots=True)
class CauseGroup:
    """The records with one cause; its first four fields select them. `message` is that of one of them."""

    workflow: str
    node: str
    kind: Kind
    code: str
    message: str
    records: int
    runs: int
    needing_force: int
    first_at: Instant
    last_at: Instant


@dataclass(frozen=True, slots=True)
class RecordCount:
    workflow: str
    status: RecordStatus
    records: int


OPEN_RECORDS = IncompleteFilter()


class IncompleteExecutions:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def resolve(self, prefix: str) -> str:
        return await complete_id(self._database, "record_ids", "incomplete execution", prefix)

    async def get(self, record: str) -> Incomplete | None:
        rows = await self._database.fetch(statement("newest_records", ids=[record], limit=1))
        return _record(rows[0]) if rows else None

    async def page(
        self,
        only: IncompleteFilter = OPEN_RECORDS,
        *,
        newest_first: bool = False,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Incomplete]:
        """By default in the order for a bulk resume: the oldest run first, and its bundles in order."""
        place = place_in(cursor, last_at=int, last_run=str, last_bundle=str, last_step=int)
        name = "newest_records" if newest_first else "records_in_bundle_order"
        rows = await self._database.fetch(
            statement(name, **only.parameters(), **place, limit=rows_for(limit))
        )
        return page_of(rows, limit, _record, lambda row: row[-4:])

    async def statuses(self, records: Collection[str]) -> dict[str, RecordStatus]:
        rows = await self._database.fetch(statement("record_statuses", ids=list(records)))
        return {row[0]: row[1] for row in rows}

    async def groups(self, only: IncompleteFilter = OPEN_RECORDS) -> list[CauseGroup]:
        """The largest first."""
        rows = await self._database.fetch(statement("record_groups", **only.parameters()))
        return [CauseGroup(*row) for row in rows]

    async def counts(self, only: IncompleteFilter = OPEN_RECORDS) -> list[RecordCount]:
        rows = await self._database.fetch(statement("record_counts", **only.parameters()))
        return [RecordCount(*row) for row in rows]


def _record(row: Row) -> Incomplete:
    *columns, data = row[:-4]
    parked = body_of(data, StepParked)
    place = (parked.step, parked.node, parked.bundle, parked.phase)
    values = (parked.error, parked.input, parked.item, parked.config, parked.labels, parked.needs_force)
    return model(Incomplete, *columns, *place, *values)
