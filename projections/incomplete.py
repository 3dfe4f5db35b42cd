"""The queue of incomplete executions."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from ..core.clock import Instant
from ..core.events import (
    IncompleteDiscarded,
    OutputRecomputed,
    OutputSupplied,
    Phase,
    RunResumed,
    RunStatus,
    StepParked,
    StepReopened,
)
from ..core.failure import Failure, Kind
from ..core.run.reopening import ENGINE
from ..core.values import Value
from ..schemas.codec import decode_event
from .causes import shared_wording
from .database import Database, Row, model
from .events import body_of
from .paging import Page, complete_id, page_of, place_in, rows_for
from .statements import statement
from .text import containing

RecordStatus = Literal["unresolved", "scheduled", "running", "resolved", "discarded"]
OPEN: tuple[RecordStatus, ...] = ("unresolved", "scheduled", "running")


@dataclass(frozen=True, slots=True)
class Closure:
    """Who closed a record, and why. `choice` is that of a discard."""

    actor: str | None
    reason: str | None
    choice: Literal["commit", "rollback", "superseded"] | None = None


@dataclass(frozen=True, slots=True)
class Resumption:
    """An order that took a record up again, with what it corrected."""

    at: Instant
    actor: str | None
    reason: str | None
    forced: bool
    edit: dict[str, Value]


@dataclass(frozen=True, slots=True)
class Incomplete:
    """As it was last parked, but for `status`, `attempts`, its run's `seq`, and what a new item changed."""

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
    cause: str
    seq: int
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
    closure: Closure | None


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
    cause: str | None = None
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
    """The records that `cause` selects. Where their words differ, ids and numbers are masked."""

    cause: str
    workflow: str
    node: str
    kind: Kind
    code: str
    message: str
    answer: str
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

    async def seqs(self, only: IncompleteFilter) -> dict[str, int]:
        """The `seq` of each record's run, by the record's id."""
        rows = await self._database.fetch(statement("record_seqs", **only.parameters()))
        return {row[0]: row[1] for row in rows}

    async def one_run_of_each_revision(self, only: IncompleteFilter) -> list[str]:
        rows = await self._database.fetch(statement("record_revisions", **only.parameters()))
        return [run for (run,) in rows]

    async def open_places(self, runs: Collection[str]) -> list[tuple[str, str, tuple[int, ...], int]]:
        """Of each open record of these runs: its id, its run, its bundle, and the `seq` that parked it."""
        rows = await self._database.fetch(statement("open_places", runs=list(runs)))
        return [
            (record, run, tuple(map(int, at.split("."))) if at else (), seq) for record, run, at, seq in rows
        ]

    async def groups(self, only: IncompleteFilter = OPEN_RECORDS) -> list[CauseGroup]:
        """The largest first."""
        rows = await self._database.fetch(statement("record_groups", **only.parameters()))
        return [model(CauseGroup, *row[:5], *shared_wording(*row[4:9]), *row[9:]) for row in rows]

    async def resumptions(self, record: Incomplete) -> list[Resumption]:
        """The oldest first. Those by the record's own timer are no orders, and are left out."""
        query = statement("record_orders", run=record.run, step=record.step, record=record.id)
        found: list[Resumption] = []
        for data, resumed in await self._database.fetch(query):
            event = decode_event(data)
            match body := event.body:
                case StepReopened(automatic=False) if body.record or body.step != record.step:
                    order = body_of(resumed, RunResumed)
                    edit = {"input": body.input if body.step == record.step else None, "item": body.item}
                    if body.bundle != record.bundle:
                        edit = {}
                    given = {name: value for name, value in edit.items() if value is not None}
                    found.append(Resumption(event.at, order.actor, order.reason, order.force, given))
                case OutputSupplied() if found and found[-1].at == event.at:
                    found[-1] = replace(found[-1], edit={"output": body.output})
        return found

    async def counts(self, only: IncompleteFilter = OPEN_RECORDS) -> list[RecordCount]:
        rows = await self._database.fetch(statement("record_counts", **only.parameters()))
        return [RecordCount(*row) for row in rows]


def _record(row: Row) -> Incomplete:
    *columns, correction, recomputed, data, closing, resumed = row[:-4]
    parked = body_of(data, StepParked)
    if correction and (item := body_of(correction, StepReopened).item):
        parked = replace(parked, item=item, input=item if parked.input == parked.item else parked.input)
    if recomputed:
        parked = replace(parked, input=body_of(recomputed, OutputRecomputed).output)
    place = (parked.step, parked.node, parked.bundle, parked.phase)
    values = (parked.error, parked.input, parked.item, parked.config, parked.labels, parked.needs_force)
    return model(Incomplete, *columns, *place, *values, _closure(closing, resumed) if closing else None)


def _closure(closing: bytes, resumed: bytes | None) -> Closure:
    body = decode_event(closing).body
    order = body_of(resumed, RunResumed) if resumed else None
    if isinstance(body, IncompleteDiscarded):
        return Closure((order or body).actor, (order and order.reason) or body.reason, body.choice)
    return Closure(order.actor, order.reason) if order else Closure(ENGINE, "automatic completion")
