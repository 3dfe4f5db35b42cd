"""Keeps a partition's runs from outrunning the projector, through which every order gets its answer."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ...core.errors import UnreachableError
from ...log.interface import Batch
from ..waiting import LOOK_FOR_ROOM_SECONDS
from .background import Background
from .journal import Journal

MAX_LAG_EVENTS = 8000
"""Two of the projector's largest writes. Beyond it runs go at half its pace, so that it catches up."""

_STALLED_SECONDS = 2.0
"""Runs do not wait for a projector that has stood still for so long."""


class ProjectorLag:
    """`projected` gives the partition's checkpoint, whichever process moves it."""

    def __init__(
        self,
        projected: Callable[[], Awaitable[int]],
        journal: Journal,
        background: Background,
        wake: Callable[[], None],
    ) -> None:
        self._journal = journal
        self._durable = 0  # events, as is the next
        self._allowed: float = MAX_LAG_EVENTS
        self._end = 0  # offsets, as is the next
        self._checkpoint: int | None = None
        self._projected = projected
        self._background = background
        self._wake = wake

    @property
    def too_long(self) -> bool:
        return self._journal.decided >= self._allowed

    def committed(self, batch: Batch) -> None:
        self._durable += len(batch.records)
        self._end = batch.next_offset
        if self._is_tight():
            self._background.ensure(self._watch)

    def _is_tight(self) -> bool:
        return self._allowed - self._journal.decided < MAX_LAG_EVENTS / 2

    async def _watch(self) -> None:
        clock = self._background.loop.time
        moved_at = clock()
        while True:
            if await self._look():
                moved_at = clock()
            elif clock() - moved_at >= _STALLED_SECONDS:
                self._allowed = math.inf
            self._wake()
            if self._allowed == math.inf:
                await asyncio.sleep(_STALLED_SECONDS)
            elif self._is_tight():
                await asyncio.sleep(LOOK_FOR_ROOM_SECONDS)
            else:
                return

    async def _look(self) -> bool:
        """Allow what the projector has made room for, and say whether it has moved or has nothing to do."""
        before = self._checkpoint
        with suppress(TimeoutError, UnreachableError):
            async with asyncio.timeout(_STALLED_SECONDS):
                self._checkpoint = await self._projected()
        if (now := self._checkpoint) is None or (now == before and now < self._end):
            return False
        gained = 0 if before is None else max(0, now - before)
        # What commands and answers have written past the allowance counts, but cannot stop runs for long.
        decided = self._journal.decided
        spent = max(min(self._allowed, decided), decided - MAX_LAG_EVENTS)
        self._allowed = max(self._durable - max(0, self._end - now) + MAX_LAG_EVENTS, spent + gained / 2)
        return True
