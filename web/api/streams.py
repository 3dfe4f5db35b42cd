"""Events as they happen, as server-sent events: of the whole log, or of one run."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial
from typing import Annotated, Any, ClassVar

from fastapi import APIRouter, Header, Query, Response
from pydantic import Field
from starlette.types import Receive, Scope, Send

from ...client import views
from ...client.client import Client
from ...client.filters import check_words
from ...client.positions import offsets_of, position_text
from ...client.shapes import Event
from ...client.store import Store
from ...client.values import shown
from ...consumers.reading import decode_at
from ...core.errors import MulliganError, RefusedError
from ...core.events import EVENT_TYPES
from ..answers import ProblemError, json_bytes, problem_for
from ..auth import Reading
from .requests import Keys, Number, Words

MAX_STREAMS = 100
HEARTBEAT_SECONDS = 10.0
READER_SECONDS = 30.0
"""A reader that takes nothing for this long is dropped. It loses nothing, as it can resume."""

_EVENTS_PER_TURN = 100
_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}

router = APIRouter(tags=["streams"])

LastId = Annotated[str | None, Header(description="Go on after the message with this id.")]


class EventStream(Response):
    """Each reader has its own place in the log, so a slow one needs no queue and holds up no other."""

    open: ClassVar[set["EventStream"]] = set()

    def __init__(self, frames: AsyncGenerator[bytes, None]) -> None:
        self.status_code = 200
        self.background = None
        self.media_type = "text/event-stream"
        self.init_headers({"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        self._frames = frames

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if len(self.open) >= MAX_STREAMS:
            raise ProblemError(429, "overloaded", f"{MAX_STREAMS} event streams are open already.")

        async def write(frame: bytes, more: bool = True) -> None:
            async with asyncio.timeout(READER_SECONDS):
                await send({"type": "http.response.body", "body": frame, "more_body": more})

        async def pump() -> None:
            try:
                async with aclosing(self._frames) as frames:
                    async for frame in frames:
                        await write(frame)
            except MulliganError as error:
                await write(b"event: problem\ndata: %b\n\n" % bytes(problem_for(error).response().body))

        async def leaving() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        self.open.add(self)
        tasks = [asyncio.create_task(pump()), asyncio.create_task(leaving())]
        try:
            with suppress(TimeoutError):
                while True:
                    first = asyncio.FIRST_COMPLETED
                    done, _ = await asyncio.wait(tasks, timeout=HEARTBEAT_SECONDS, return_when=first)
                    if done:
                        done.pop().result()
                        return await write(b"", more=False)
                    await write(b": heartbeat\n\n")
        finally:
            self.open.remove(self)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


class LogQuery(Keys):
    workflow: str | None = None
    run: str | None = None
    node: str | None = None
    type: Words = []
    from_start: bool = Field(
        default=False, description="Begin with the log's first event, in place of its next."
    )


class RunQuery(Keys):
    after: Number = Field(default=0, description="Only events with a higher `seq`.")
    type: Words = []


@router.get("/events", response_class=Response, responses=_STREAM)
async def follow_log(
    client: Reading, query: Annotated[LogQuery, Query()], last_event_id: LastId = None
) -> EventStream:
    """Each message is one event. They are in order within a workflow."""
    check_words("event type", query.type, EVENT_TYPES)
    store = await client.store(caught_up=query.run is not None)
    if query.run is not None:
        query.run = await store.projections.runs.resolve(query.run)
    ends = dict(await store.log.ends())
    positions: dict[int, int] | None = dict.fromkeys(ends, 0) if query.from_start else ends
    if last_event_id:
        positions = offsets_of(last_event_id, ends)
    if positions is None:
        raise _bad_id()
    return EventStream(_log_frames(store, positions, query))


async def _log_frames(store: Store, positions: dict[int, int], only: LogQuery) -> AsyncGenerator[bytes, None]:
    def place() -> bytes:
        return b"id: %b\n" % position_text(positions).encode()

    # A message with no data moves the reader's place, so a resume neither skips nor searches much again.
    yield place() + b"\n"
    loop = asyncio.get_running_loop()
    placed_at = loop.time()
    async with aclosing(store.log.read(dict(positions))) as batches:
        async for batch in batches:
            for count, (offset, record) in enumerate(zip(batch.offsets, batch.records, strict=True), 1):
                positions[batch.partition] = offset + 1
                if not count % _EVENTS_PER_TURN:
                    await asyncio.sleep(0)
                if (only.type and record.type not in only.type) or only.run not in (None, record.stream):
                    continue
                event = decode_at(batch.partition, offset, record.data)
                node = getattr(event.body, "node", None)
                if only.workflow in (None, event.workflow) and only.node in (None, node):
                    yield place() + _data(await shown(store.payloads, partial(views.event, event)))
            if loop.time() - placed_at > HEARTBEAT_SECONDS:
                placed_at = loop.time()
                yield place() + b"\n"


@router.get("/runs/{run}/follow", response_class=Response, responses=_STREAM)
async def follow_run(
    client: Reading, run: str, query: Annotated[RunQuery, Query()], last_event_id: LastId = None
) -> EventStream:
    """The run's events so far and as they happen. A message of the type `end` follows its last."""
    check_words("event type", query.type, EVENT_TYPES)
    if last_event_id and not re.fullmatch("[0-9]{1,15}", last_event_id):
        raise _bad_id()
    run = await (await client.store()).projections.runs.resolve(run)
    return EventStream(_run_frames(client, run, int(last_event_id or query.after), query.type))


async def _run_frames(client: Client, run: str, after: int, types: list[str]) -> AsyncGenerator[bytes, None]:
    async with aclosing(client.runs.follow(run, after, types=types)) as events:
        async for event in events:
            yield b"id: %d\n" % event["seq"] + _data(event)
    yield b"event: end\ndata: {}\n\n"


def _data(event: Event) -> bytes:
    return b"data: %b\n\n" % json_bytes(event)


def _bad_id() -> RefusedError:
    return RefusedError("Last-Event-ID is not one that this stream gave out.", "bad-cursor")
