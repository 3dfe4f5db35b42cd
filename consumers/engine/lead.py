"""Keeps a partition's runs from outrunning the projector, through which every order gets its answer."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ...core.errors import UnreachableError
from ...log.interface import Batch
from .chores import Chores
from .patience import LOOK_FOR_ROOM_SECONDS

MAX_LEAD_EVENTS = 8000
"""Two of the projector's largest writes. Beyond it runs go at half its pace, so that it catches up."""

_PATIENCE_SECONDS = 2.0
"""Runs do not wait for a projector that has stood still for so long."""


class Lead:
    """`projected` gives the partition's checkpoint, whichever process moves it."""

    def __init__(
        self, projected: Callable[[], Awaitable[int]], chores: Chores, wake: Callable[[], None]
    ) -> None:
        self.decided = 0  # events, as are the next two
        self._durable = 0
        self._allowed: float = MAX_LEAD_EVENTS
        self._end = 0  # offsets, as is the next
        self._checkpoint: int | None = None
        self._projected = projected
        self._chores = chores
        self._wake = wake
        self._watching = False

    @property
    def too_long(self) -> bool:
        return self.decided >= self._allowed

    def committed(self, batch: Batch) -> None:
        self._durable += len(batch.records)
        self._end = batch.next_offset
        if not self._watching and self._is_tight():
            self._watching = True
            self._chores.spawn(self._watch())

    def _is_tight(self) -> bool:
        return self._allowed - self.decided < MAX_LEAD_EVENTS / 2

    async def _watch(self) -> None:
        clock = self._chores.loop.time
        moved_at = clock()
        while True:
            if await self._look():
                moved_at = clock()
            elif clock() - moved_at >= _PATIENCE_SECONDS:
                self._allowed = math.inf
            self._wake()
            if self._allowed == math.inf:
                await asyncio.sleep(_PATIENCE_SECONDS)
            elif self._is_tight():
                await asyncio.sleep(LOOK_FOR_ROOM_SECONDS)
            else:
                self._watching = False
                return

    async def _look(self) -> bool:
        """Allow what the projector has made room for, and say whether it has moved or has nothing to do."""
        before = self._checkpoint
        with suppress(TimeoutError, UnreachableError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                self._checkpoint = await self._projected()
        if (now := self._checkpoint) is None or (now == before and now < self._end):
            return False
        gained = 0 if before is None else max(0, now - before)
        # What commands and answers have written past the allowance counts, but cannot stop runs for long.
        spent = max(min(self._allowed, self.decided), self.decided - MAX_LEAD_EVENTS)
        self._allowed = max(self._durable - max(0, self._end - now) + MAX_LEAD_EVENTS, spent + gained / 2)
        return True
