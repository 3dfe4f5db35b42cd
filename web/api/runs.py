"""Runs: starting them, looking at them, and acting on them."""

import asyncio
from collections.abc import Coroutine
from typing import Annotated, Any, Self

from fastapi import APIRouter, Query, Request
from pydantic import Field, model_validator

from ...client.client import Client
from ...client.filters import RunFilter, StepFilter
from ...client.shapes import Event, Page, Run, Step
from ...client.tasks import stop
from ...core.events import Phase
from ..answers import Json
from ..auth import Acting, Reading
from .requests import (
    Correction,
    ExactRoute,
    Keys,
    Limit,
    Number,
    Order,
    Paging,
    Source,
    When,
    Words,
    compiled,
    instant,
    statuses,
)

WAIT_SECONDS = 30.0

_WHOLE = "Read stored values of up to 64 MB, in place of 256 KB."
_NOT_ENDED: dict[int | str, dict[str, Any]] = {202: {"model": Run, "description": "It has not ended yet."}}

router = APIRouter(prefix="/runs", tags=["runs"], route_class=ExactRoute)


class RunQuery(Paging):
    id: Words = []
    workflow: str | None = None
    status: Words = []
    since: When = None
    until: When = None
    label: str | None = Field(default=None, description="A whole label of the run or of a bundle.")
    search: str | None = Field(default=None, description="Part of a label, or the beginning of an id.")
    handled_errors: bool = False
    incomplete: bool = False
    parent: str | None = None
    retry_of: str | None = None
    trigger: str | None = None
    deployed: bool | None = None
    revision: str | None = None
    cause: str | None = Field(
        default=None, description="Of the run's reason, or of what it parked or handled."
    )
    not_retried: bool = False
    ended_since: When = None

    def filter(self) -> RunFilter:
        return RunFilter(
            ids=tuple(self.id) or None,
            statuses=statuses(self.status),
            since=instant(self.since),
            until=instant(self.until),
            ended_since=instant(self.ended_since),
            **self.model_dump(exclude={"id", "status", "since", "until", "ended_since", "limit", "cursor"}),
        )


class StepQuery(Paging):
    limit: Limit = 200
    id: list[Number] = []
    node: str | None = None
    status: Words = []
    phase: Phase | None = None
    bundle: str | None = Field(default=None, pattern=r"^([0-9]{1,15}(\.[0-9]{1,15})*)?$", examples=["2.0"])
    troubled: bool = Field(default=False, description="Only with an error, or more than one attempt.")
    whole: bool = Field(default=False, description=_WHOLE)


class HistoryQuery(Paging):
    limit: Limit = 1000
    after: Number = Field(default=0, description="Only events with a higher `seq`.")
    node: str | None = None
    step: Number | None = None
    type: Words = []
    whole: bool = Field(default=False, description=_WHOLE)


class Patience(Keys):
    timeout_seconds: float = Field(default=WAIT_SECONDS, ge=0, le=300)


class Start(Order):
    """Give either `workflow` or `definition`."""

    workflow: str | None = Field(default=None, description="The name of a deployed workflow.")
    definition: Source | None = None
    input: Any = None
    vars: dict[str, Any] = {}

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.workflow is None) == (self.definition is None):
            raise ValueError("give either `workflow`, a deployed name, or `definition`, a file's text")
        return self


class Cancel(Order):
    rollback: bool = Field(default=False, description="Also run the undo steps.")
    detach: bool = Field(default=False, description="Answer as soon as the order is taken.")


class Retry(Order):
    force: bool = Field(default=False, description="Repeat once-only steps that may have taken effect.")


class Resume(Correction):
    from_node: str | None = Field(
        default=None, alias="from", description="Run this node and what follows again."
    )


@router.get("", response_model=Page[Run])
async def list_runs(client: Reading, query: Annotated[RunQuery, Query()]) -> Json:
    """Newest first, children included."""
    return Json(await client.runs.list(query.filter(), limit=query.limit, cursor=query.cursor))


@router.post("", response_model=Run, status_code=201)
async def start_run(client: Acting, order: Start) -> Json:
    """Answers as soon as the run exists. Starting a definition deploys nothing."""
    workflow = order.workflow or "" if order.definition is None else await compiled(client, order.definition)
    return _created(await client.runs.start(workflow, order.input, order.vars, reason=order.reason))


@router.get("/{run}", response_model=Run)
async def show_run(client: Reading, run: str) -> Json:
    return Json(await client.runs.show(run))


@router.get("/{run}/wait", response_model=Run, responses=_NOT_ENDED)
async def wait_for_run(
    request: Request, client: Reading, run: str, query: Annotated[Patience, Query()]
) -> Json:
    """The run once it has ended, or as it is when the time is up."""
    stopping = asyncio.create_task(request.app.state.stopping.wait())
    try:
        return await _ended(client, run, client.runs.wait(run), query.timeout_seconds, stopping)
    finally:
        stopping.cancel()


@router.get("/{run}/steps", response_model=Page[Step])
async def list_steps(client: Reading, run: str, query: Annotated[StepQuery, Query()]) -> Json:
    only = StepFilter(
        ids=tuple(query.id) or None,
        node=query.node,
        statuses=statuses(query.status),
        phase=query.phase,
        bundle=None if query.bundle is None else tuple(map(int, filter(None, query.bundle.split(".")))),
        troubled=query.troubled,
    )
    return Json(await client.runs.steps(run, only, limit=query.limit, cursor=query.cursor, whole=query.whole))


@router.get("/{run}/history", response_model=Page[Event])
async def list_events(client: Reading, run: str, query: Annotated[HistoryQuery, Query()]) -> Json:
    return Json(await client.runs.history(run, types=query.type, **query.model_dump(exclude={"type"})))


@router.post("/{run}/cancel", response_model=Run, responses=_NOT_ENDED)
async def cancel_run(client: Acting, run: str, order: Cancel | None = None) -> Json:
    """Stops the run and its children, and waits up to 30 s for its end."""
    order = order or Cancel()
    found = await client.runs.cancel(run, rollback=order.rollback, reason=order.reason, detach=True)
    if order.detach:
        return Json(found, 200 if found["finishedAt"] else 202)
    return await _ended(client, found["id"], client.runs.wait(found["id"]), WAIT_SECONDS)


@router.post("/{run}/retry", response_model=Run, status_code=201)
async def retry_run(client: Acting, run: str, order: Retry | None = None) -> Json:
    """Starts a new run from this one's input, and answers with the new one."""
    order = order or Retry()
    return _created(await client.runs.retry(run, force=order.force, reason=order.reason))


@router.post("/{run}/resume", response_model=Run, status_code=202)
async def resume_run(client: Acting, run: str, order: Resume | None = None) -> Json:
    """Answers as soon as the new pass has begun."""
    order = order or Resume()
    return Json(
        await client.runs.resume(run, from_node=order.from_node, **await order.arguments(client)), 202
    )


def _created(run: Run) -> Json:
    return Json(run, 201, {"Location": f"/api/v1/runs/{run['id']}"})


async def _ended(
    client: Client, run: str, ending: Coroutine[Any, Any, Any], seconds: float, *or_else: asyncio.Task[Any]
) -> Json:
    waiting = asyncio.create_task(ending)
    try:
        await asyncio.wait([waiting, *or_else], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if waiting.done():
            return Json(waiting.result())
    finally:
        await stop(waiting)
    found = await client.runs.show(run)
    return Json(found, 200 if found["finishedAt"] else 202)
