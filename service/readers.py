"""Keeps a feed running for each Kafka trigger of the active workflows that this process's engine holds."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ..core.connection import Connection
from ..core.errors import MulliganError
from ..core.ids import workflow_stream
from ..core.workflow.bookmarks import Source, sources_of
from .session import Session
from .store import Store
from .tasks import stop

_LOOK_SECONDS = 0.5


class _Job(NamedTuple):
    workflow: str
    revision: str
    trigger: str
    connection: Connection | None


async def read_topics(session: Session, holds: Callable[[str], bool]) -> None:
    """Until cancelled. Two processes may read one topic for a while, and the core takes each record once."""
    store, sources = await session.open(), dict[str, list[Source]]()
    feeds: dict[_Job, asyncio.Task[None]] = {}
    try:
        while True:
            with suppress(MulliganError):  # while the database is down, they stay as they are
                jobs = await _jobs(store, holds, sources)
                for job in feeds.keys() - jobs:
                    await stop(feeds.pop(job))
                for job in jobs - feeds.keys():
                    from .feed import Feed  # slow to import

                    feeds[job] = asyncio.create_task(Feed(session, store, *job).run())
            await asyncio.sleep(_LOOK_SECONDS)
    finally:
        for feed in feeds.values():
            await stop(feed)


async def _jobs(store: Store, holds: Callable[[str], bool], sources: dict[str, list[Source]]) -> set[_Job]:
    """`sources` remembers those of each revision."""
    rows = await store.projections.workflows.deployed()
    rows = [row for row in rows if row.active and holds(workflow_stream(row.name))]
    for revision in {row.revision for row in rows} - sources.keys():
        sources[revision] = sources_of((await store.revision(revision)).plan)
    found = [(row, source) for row in rows for source in sources[row.revision]]
    is_needed = any(source.connection for _, source in found)
    connections = await store.projections.connections.deployed() if is_needed else {}
    return {_Job(row.name, row.revision, s.trigger, connections.get(s.connection or "")) for row, s in found}
