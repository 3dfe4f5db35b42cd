"""What waits for a person: incomplete executions and missed runs."""

from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Query
from pydantic import Field, model_validator

from ...client.filters import IncompleteFilter, MissedFilter
from ...client.shapes import Cause, Incomplete, IncompleteDetail, Missed, MissedReport, Page, RecordsReport
from ...projections.paging import PAGE_LIMIT
from ..answers import Json
from ..auth import Acting, Reading
from .requests import Correction, ExactRoute, Keys, Number, Order, Paging, When, Words, instant, statuses

_DETACH = "Answer once the orders have been taken, without waiting for what comes of them."

router = APIRouter()
_incomplete = APIRouter(prefix="/incomplete", tags=["incomplete executions"], route_class=ExactRoute)
_missed = APIRouter(prefix="/missed", tags=["missed runs"])


class RecordConditions(Keys):
    id: Words | None = None
    status: Words = Field(default=[], description="The open ones unless given. `all` is any.")
    workflow: str | None = None
    run: str | None = None
    node: str | None = None
    kind: str | None = None
    code: str | None = None
    cause: str | None = Field(default=None, description="The `cause` of a group, which selects just it.")
    effect: str | None = None
    since: When = None
    label: str | None = None
    search: str | None = Field(default=None, description="Part of a label.")

    def only(self) -> IncompleteFilter:
        return IncompleteFilter(
            ids=None if self.id is None else tuple(self.id),
            statuses=statuses(self.status, IncompleteFilter().statuses),
            since=instant(self.since),
            **self.model_dump(include=RecordConditions.model_fields.keys() - {"id", "status", "since"}),
        )


class MissedConditions(Keys):
    id: Words | None = None
    status: Words = Field(default=[], description="`missed` unless given. `all` is any.")
    workflow: str | None = None
    trigger: str | None = None
    reason: str | None = None
    since: When = None

    def only(self) -> MissedFilter:
        return MissedFilter(
            ids=None if self.id is None else tuple(self.id),
            statuses=statuses(self.status, MissedFilter().statuses),
            since=instant(self.since),
            **self.model_dump(include={"workflow", "trigger", "reason"}),
        )


class RecordQuery(RecordConditions, Paging):
    newest_first: bool = False


class MissedQuery(MissedConditions, Paging):
    newest_first: bool = False


class _Selection(Order):
    ids: list[str] | None = Field(default=None, max_length=PAGE_LIMIT, description="Ids, or unique prefixes.")
    filter: Any = None
    limit: Number | None = None
    dry_run: bool = False

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.ids is None) == (self.filter is None):
            raise ValueError("give either `ids`, or `filter`, which is {} for all")
        return self

    def which(self) -> Any:
        return self.filter.only() if self.ids is None else self.ids


class ResumeRecords(_Selection, Correction):
    """Give either `ids` or `filter`."""

    filter: RecordConditions | None = None
    detach: bool = Field(default=False, description=_DETACH)


class DiscardRecords(_Selection):
    """Give either `ids` or `filter`."""

    filter: RecordConditions | None = None
    choice: Literal["commit", "rollback"] | None = Field(
        default=None, description="For steps that await either."
    )
    detach: bool = Field(default=False, description=_DETACH)


class DiscardMissed(_Selection):
    """Give either `ids` or `filter`."""

    filter: MissedConditions | None = None


class StartMissed(DiscardMissed):
    """Give either `ids` or `filter`. `limit` counts firings."""

    detach: bool = Field(default=False, description=_DETACH)


@_incomplete.get("", response_model=Page[Incomplete])
async def list_incomplete(client: Reading, query: Annotated[RecordQuery, Query()]) -> Json:
    """In the order in which a bulk resume takes them."""
    paging = query.model_dump(include={"newest_first", "limit", "cursor"})
    return Json(await client.incomplete.list(query.only(), **paging))


@_incomplete.get("/groups", response_model=Page[Cause])
async def group_incomplete(client: Reading, query: Annotated[RecordConditions, Query()]) -> Json:
    """By cause, the largest group first."""
    return Json({"items": await client.incomplete.groups(query.only()), "cursor": None})


@_incomplete.post("/resume", response_model=RecordsReport)
async def resume_incomplete(client: Acting, order: ResumeRecords) -> Json:
    options = order.model_dump(include={"limit", "dry_run", "detach"}) | await order.arguments(client)
    return Json(await client.incomplete.resume(order.which(), **options))


@_incomplete.post("/discard", response_model=RecordsReport)
async def discard_incomplete(client: Acting, order: DiscardRecords) -> Json:
    return Json(await client.incomplete.discard(order.which(), **order.model_dump(exclude={"ids", "filter"})))


@_incomplete.get("/{record}", response_model=IncompleteDetail)
async def show_incomplete(client: Reading, record: str) -> Json:
    return Json(await client.incomplete.show(record))


@_missed.get("", response_model=Page[Missed])
async def list_missed(client: Reading, query: Annotated[MissedQuery, Query()]) -> Json:
    """In the order in which they should have run."""
    paging = query.model_dump(include={"newest_first", "limit", "cursor"})
    return Json(await client.missed.list(query.only(), **paging))


@_missed.post("/start", response_model=MissedReport)
async def start_missed(client: Acting, order: StartMissed) -> Json:
    return Json(await client.missed.start(order.which(), **order.model_dump(exclude={"ids", "filter"})))


@_missed.post("/discard", response_model=MissedReport)
async def discard_missed(client: Acting, order: DiscardMissed) -> Json:
    return Json(await client.missed.discard(order.which(), **order.model_dump(exclude={"ids", "filter"})))


@_missed.get("/{missed}", response_model=Missed)
async def show_missed(client: Reading, missed: str) -> Json:
    return Json(await client.missed.show(missed))


router.include_router(_incomplete)
router.include_router(_missed)
