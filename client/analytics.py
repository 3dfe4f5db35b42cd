"""The log for other programs: statistics, exports, and events as they come."""

import asyncio
from collections.abc import AsyncGenerator, Collection
from contextlib import AbstractAsyncContextManager, aclosing
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ..consumers import feed
from ..consumers.feed import Received
from ..core import events as e
from ..core.clock import Instant, rfc3339
from ..core.errors import RefusedError
from ..core.values import Rows
from . import views
from .audit_shapes import Export, Statistics
from .filters import check_limit, check_words
from .operations import Operations, Progress
from .positions import offsets_of, position_text
from .shapes import Event
from .store import exists
from .values import Values, shown

Format = Literal["parquet", "jsonl"]

_LOOK_FOR_A_LOG_SECONDS = 0.25


class _References(Values):
    """An export is made from the log alone, so every stored value stays a reference."""

    def __init__(self) -> None:
        super().__init__(None, 0)

    def _rows(self, value: Rows) -> dict[str, Any]:
        return {"$rows": value.key, "start": value.start, "count": value.count}


class Analytics(Operations):
    async def stats(
        self,
        workflow: str | None = None,
        *,
        since: Instant | None = None,
        until: Instant | None = None,
        causes: int = 10,
    ) -> Statistics:
        check_limit(causes)
        statistics = (await self._session.store()).projections.statistics
        period = workflow, since, until
        return {
            "workflows": [
                {
                    "workflow": each.workflow,
                    "runs": each.runs,
                    "succeeded": each.succeeded,
                    "warning": each.warning,
                    "failed": each.failed,
                    "cancelled": each.cancelled,
                    "handledErrors": each.handled_errors,
                    "failureRate": each.failure_rate,
                    "p50Seconds": each.p50_seconds,
                    "p95Seconds": each.p95_seconds,
                }
                for each in await statistics.workflows(*period)
            ],
            "nodes": [
                {
                    "workflow": each.workflow,
                    "node": each.node,
                    "attempts": each.attempts,
                    "succeeded": each.succeeded,
                    "failed": each.failed,
                    "timeouts": each.timeouts,
                    "lost": each.lost,
                    "cancelled": each.cancelled,
                    "failureRate": each.failure_rate,
                    "retries": each.retries,
                    "retriesHelped": each.retries_helped,
                    "backoffSeconds": round(each.backoff_seconds, 6),
                    "p50Seconds": each.p50_seconds,
                    "p95Seconds": each.p95_seconds,
                }
                for each in await statistics.nodes(*period)
            ],
            "causes": [
                {
                    "workflow": each.workflow,
                    "node": each.node,
                    "kind": each.kind,
                    "code": each.code,
                    "message": each.message,
                    "answer": each.answer,
                    "attempts": each.attempts,
                    "runs": each.runs,
                    "lastAt": rfc3339(each.last_at),
                }
                for each in await statistics.causes(*period, causes)
            ],
        }

    async def export(
        self, out: str | PathLike[str], format: Format = "parquet", *, progress: Progress | None = None
    ) -> Export:
        """Add to the folder the events that it does not hold yet."""
        from ..consumers.export.folder import export

        folder, log = Path(out).expanduser(), (await self._existing_store()).log
        view = partial(views.event, values=_References())
        added = await export(log, folder, format, view, progress=progress)
        return {"format": format, "out": str(folder), "events": added.events, "files": added.files}

    async def export_stream(
        self, format: Format = "parquet", after: str | None = None
    ) -> tuple[str, AsyncGenerator[bytes, None]]:
        """The position to go on from next time, and one file of the events from `after` up to there."""
        from ..consumers.export.formats import check_format
        from ..consumers.export.stream import stream

        await asyncio.to_thread(check_format, format)
        log = (await self._session.open()).log
        ends = dict(sorted((await log.ends()).items()))
        starts = dict.fromkeys(ends, 0) if after is None else offsets_of(after, ends)
        if starts is None:
            raise RefusedError("The position is not one that an export of this log gave.", "bad-cursor")
        view = partial(views.event, values=_References())
        return position_text(ends), stream(log, starts, ends, format, view)

    async def tail(
        self,
        *,
        workflow: str | None = None,
        run: str | None = None,
        node: str | None = None,
        types: Collection[str] = (),
        from_start: bool = False,
        follow: bool = True,
    ) -> AsyncGenerator[Event, None]:
        """The events that match, with `partition` and `offset`: from now on, or from the log's first."""
        check_words("event type", types, e.EVENT_TYPES)
        if run is not None:
            run = await (await self._session.store()).projections.runs.resolve(run)
        if follow:
            from_start |= await self._await_log()
        store = await self._session.open()
        ends = await store.log.ends()
        starts = dict.fromkeys(ends, 0) if from_start else ends
        async with aclosing(feed.read(store.log, starts, None if follow else ends)) as events:
            async for received in events:
                event = received.event
                if (
                    workflow in (None, event.workflow)
                    and run in (None, event.stream)
                    and node in (None, getattr(event.body, "node", None))
                    and (not types or type(event.body).__name__ in types)
                ):
                    found = await shown(store.payloads, partial(views.event, event))
                    yield found | {"partition": received.partition, "offset": received.offset}

    def subscribe(self, group: str) -> AbstractAsyncContextManager[AsyncGenerator[Received, None]]:
        """Every event at least once, as the classes of `core.events`, from where the group had got to.

        ```python
        async with client.analytics.subscribe("billing") as events:
            async for received in events:
                if isinstance(received.event.body, RunFinished): ...
        ```
        """
        return aclosing(self._subscribed(group))

    async def _subscribed(self, group: str) -> AsyncGenerator[Received, None]:
        feed.check_group(group)
        await self._await_log()
        async with aclosing(feed.subscribe((await self._session.open()).log, group)) as events:
            async for received in events:
                yield received

    async def _await_log(self) -> bool:
        """Whether it had to wait for a first command to make the embedded store."""
        waited = False
        while not exists(self._session.settings):
            waited = True
            await asyncio.sleep(_LOOK_FOR_A_LOG_SECONDS)
        return waited
