"""Audits, replays and analytics. Nothing here writes to a path, and long work lets the event loop turn."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import Field
from starlette.types import Message, Receive, Scope, Send

from ...client.analytics import Format
from ...client.audit_shapes import Checkpoint, Rebuilt, Statistics, Verification
from ...client.replay_shapes import RunThen, Trial
from ...client.shapes import Page
from ..answers import Json, ProblemError
from ..auth import Acting, Reading
from .requests import Keys, Limit, Number, Source, When, compiled, instant
from .runs import RunQuery
from .streams import READER_SECONDS

MAX_LONG_OPERATIONS = 2
"""Each reads the whole log, or many runs, and shares the process with an engine."""

REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; sandbox"
_MEDIA_TYPES = {"parquet": "application/vnd.apache.parquet", "jsonl": "application/jsonl"}
_EXPORT: dict[int | str, dict[str, Any]] = {
    200: {
        "content": {kind: {} for kind in _MEDIA_TYPES.values()},
        "headers": {"Mulligan-Position": {"description": "The next `after`.", "schema": {"type": "string"}}},
    }
}

router = APIRouter(tags=["log"])


class Against(Keys):
    against: str | None = Field(
        default=None, max_length=1_000_000, description="Text that holds checkpoints."
    )


class At(Keys):
    at: Number | None = Field(default=None, description="The `seq` of an event; by default the last.")


class Other(Keys):
    definition: Source
    assume_same_answers: bool = Field(
        default=False, description="Give a changed request the old one's answer."
    )


class OtherForMany(Other):
    runs: RunQuery = Field(default=RunQuery(), description="The filters and paging of the list of runs.")


class StatsQuery(Keys):
    workflow: str | None = None
    since: When = None
    until: When = None
    causes: Limit = 10


class ExportQuery(Keys):
    format: Format = "jsonl"
    after: str | None = Field(default=None, description="The `Mulligan-Position` of the export before.")


@contextmanager
def _long_operation(request: Request) -> Iterator[None]:
    state = request.app.state
    running = getattr(state, "long_operations", 0)
    if running >= MAX_LONG_OPERATIONS:
        raise ProblemError(429, "overloaded", f"{running} audits, replays or exports are under way already.")
    state.long_operations = running + 1
    try:
        yield
    finally:
        state.long_operations -= 1


class _Download(StreamingResponse):
    """An error on the way breaks the connection, so a part is never taken for the whole."""

    def __init__(self, content: AsyncGenerator[bytes, None], format: Format, position: str) -> None:
        name = f'attachment; filename="events.{format}"'
        headers = {"Mulligan-Position": position, "Content-Disposition": name}
        super().__init__(content, headers=headers, media_type=_MEDIA_TYPES[format])
        self._content = content

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def promptly(message: Message) -> None:
            async with asyncio.timeout(READER_SECONDS):  # or a stalled reader would keep its turn for ever
                await send(message)

        async with aclosing(self._content):
            with _long_operation(Request(scope)):
                await super().__call__(scope, receive, promptly)


@router.post("/audit/verify", response_model=Verification)
async def verify_log(request: Request, client: Reading, order: Against | None = None) -> Json:
    """Changes nothing. The answer is 200 whatever is found: look at `ok`."""
    with _long_operation(request):
        return Json(await client.audit.verify(order.against if order else None))


@router.post("/audit/checkpoint", response_model=Checkpoint)
async def take_checkpoint(request: Request, client: Reading) -> Json:
    """Changes nothing. Keep the answer where those who can write to the log cannot."""
    with _long_operation(request):
        return Json(await client.audit.checkpoint())


@router.get("/runs/{run}/report", response_class=HTMLResponse)
async def report_on_run(client: Reading, run: str) -> Response:
    return HTMLResponse(await client.audit.report(run), headers={"Content-Security-Policy": REPORT_POLICY})


@router.post("/rebuild", response_model=Rebuilt)
async def rebuild_projections(request: Request, client: Acting) -> Json:
    with _long_operation(request):
        return Json(await client.audit.rebuild())


@router.get("/runs/{run}/replay", response_model=RunThen)
async def replay_run_to_event(client: Reading, run: str, query: Annotated[At, Query()]) -> Json:
    return Json(await client.replay.at(run, query.at))


@router.post("/runs/{run}/replay", response_model=Trial)
async def try_definition_on_run(request: Request, client: Acting, run: str, order: Other) -> Json:
    """Changes nothing. It takes an operator, since it runs a definition's inline nodes on the server."""
    with _long_operation(request):
        definition, assuming = await compiled(client, order.definition), order.assume_same_answers
        return Json(await client.replay.trial(run, definition, assume_same_answers=assuming))


@router.post("/replay", response_model=Page[Trial])
async def try_definition_on_runs(request: Request, client: Acting, order: OtherForMany) -> Json:
    """A page of trials, of the workflow's runs that match and have ended, newest first."""
    with _long_operation(request):
        page = await client.replay.trial_page(
            await compiled(client, order.definition),
            order.runs.filter(),
            limit=order.runs.limit,
            cursor=order.runs.cursor,
            assume_same_answers=order.assume_same_answers,
        )
    return Json(page)


@router.get("/stats", response_model=Statistics)
async def show_stats(client: Reading, query: Annotated[StatsQuery, Query()]) -> Json:
    since, until = instant(query.since), instant(query.until)
    return Json(await client.analytics.stats(query.workflow, since=since, until=until, causes=query.causes))


@router.get("/export", response_class=Response, responses=_EXPORT)
async def export_events(client: Reading, query: Annotated[ExportQuery, Query()]) -> Response:
    """One file, with a row for each event."""
    position, content = await client.analytics.export_stream(query.format, query.after)
    return _Download(content, query.format, position)
