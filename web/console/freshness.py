"""Whether the tables that the pages read keep up with the log."""

import asyncio
import time

from ...client.store import Store
from ...core.errors import UnreachableError
from ...projections.checkpoints import read_checkpoints

_GRACE_SECONDS = 5.0
_PROBE_SECONDS = 2.0


class Freshness:
    """The tables are behind if they lack what the log held a while ago. So a busy log is no alarm."""

    def __init__(self) -> None:
        self._ends: dict[int, int] = {}
        self._looked_at = -_GRACE_SECONDS
        self._doubt: str | None = None

    async def doubt(self, store: Store) -> str | None:
        """Why the pages may be out of date, if they may."""
        if time.monotonic() - self._looked_at >= _GRACE_SECONDS:
            self._looked_at = time.monotonic()
            self._doubt = await self._look(store)
        return self._doubt

    async def _look(self, store: Store) -> str | None:
        reached = await read_checkpoints(store.projections.database)
        behind = any(reached[partition].next_offset < end for partition, end in self._ends.items())
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                self._ends = await store.log.ends()
        except (TimeoutError, UnreachableError):
            return "The log does not answer"
        return "The projections are behind the log" if behind else None
