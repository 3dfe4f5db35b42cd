"""Whether the tables keep up with the log."""

import asyncio
import time

from ..core.errors import UnreachableError
from ..projections.checkpoints import read_checkpoints
from .store import Store

_GRACE_SECONDS = 5.0
_PROBE_SECONDS = 2.0


class Freshness:
    """The tables are behind if they lack what the log held a while ago. So a busy log is no alarm."""

    def __init__(self) -> None:
        self._ends: dict[int, int] = {}
        self._looked_at = -_GRACE_SECONDS
        self._warning: str | None = None

    async def warning(self, store: Store) -> str | None:
        """Why what is read from them may be out of date, if it may."""
        if time.monotonic() - self._looked_at >= _GRACE_SECONDS:
            self._looked_at = time.monotonic()
            self._warning = await self._look(store)
        return self._warning

    async def _look(self, store: Store) -> str | None:
        reached = await read_checkpoints(store.projections.database)
        behind = any(reached[partition].next_offset < end for partition, end in self._ends.items())
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                self._ends = await store.log.ends()
        except (TimeoutError, UnreachableError):
            return "The log does not answer"
        return "The projections are behind the log" if behind else None
