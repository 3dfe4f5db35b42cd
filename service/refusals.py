"""Counts refused requests in memory, and adds them to the database's counts twice a second."""

import asyncio
from contextlib import suppress

from ..core.errors import MulliganError
from ..log.clock import wall_clock
from ..projections.store import Projections
from ..projections.webhooks import Cause, Tally
from .orders import new_id

_PAUSE_SECONDS = 0.5
_PARTING_SECONDS = 2.0


class Refusals:
    def __init__(self) -> None:
        self._tallies: dict[tuple[str, str, Cause], Tally] = {}
        self._batch: tuple[str, list[Tally]] | None = None  # which the database may or may not have
        self._unsaved = asyncio.Event()

    def add(self, workflow: str, trigger: str, cause: Cause) -> None:
        key, now = (workflow, trigger, cause), wall_clock()
        tally = self._tallies.setdefault(key, Tally(*key, 0, now, now))
        tally.requests += 1
        tally.last_at = now
        self._unsaved.set()

    async def keep_saved(self, projections: Projections) -> None:
        """Until cancelled, and once more then. While the database is down, the counts wait."""
        try:
            while True:
                await self._unsaved.wait()
                with suppress(MulliganError):
                    await self._save(projections)
                await asyncio.sleep(_PAUSE_SECONDS)
        finally:
            with suppress(MulliganError, TimeoutError):
                async with asyncio.timeout(_PARTING_SECONDS):
                    while self._unsaved.is_set():
                        await self._save(projections)

    async def _save(self, projections: Projections) -> None:
        if self._batch is None:
            self._batch, self._tallies = (new_id(), list(self._tallies.values())), {}
        await projections.webhooks.add_refusals(*self._batch)
        self._batch = None
        if not self._tallies:
            self._unsaved.clear()
