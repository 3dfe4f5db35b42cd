"""Keeps an engine's knowledge of the far sides' stream fresh, for as long as its steps need that."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ...core.errors import UnreachableError
from ...core.events import Event
from ...core.far_sides.state import HEARD_SECONDS
from ...core.far_sides.traffic import Traffic
from ..projector.far_sides import FarSidesIndex
from ..waiting import until_reachable

_IDLE_SECONDS = 0.5
_PATIENCE_SECONDS = 1.0
"""After that steps go on with what the engine last knew, until the database answers again."""


class News:
    def __init__(self, index: FarSidesIndex, traffic: Traffic, hear: Callable[[list[Event]], None]) -> None:
        self._index, self._traffic, self._hear = index, traffic, hear
        self._clock = asyncio.get_running_loop().time
        self._asked_at = -math.inf  # for the last answer
        self._behind = 1  # how often it has fallen behind since it last caught up
        self._in_trouble = self._sleeps = False
        self._wanted = asyncio.Event()
        self._waiters: list[asyncio.Future[None]] = []

    def fall_behind(self) -> None:
        """Another engine may have left things that are not projected yet."""
        self._behind += 1

    def want(self) -> None:
        self._wanted.set()

    def attend(self) -> None:
        """The traffic has moved, and may now wait for news."""
        if self._sleeps and self._traffic.expects_news:
            self.want()

    @property
    def is_fresh(self) -> bool:
        age_seconds = self._clock() - self._asked_at
        if age_seconds > HEARD_SECONDS / 2 or self._behind:
            self._wanted.set()
        return not self._behind and (age_seconds < HEARD_SECONDS or self._in_trouble)

    async def fresh(self) -> None:
        if not self.is_fresh:
            self._waiters.append(waiter := asyncio.get_running_loop().create_future())
            await waiter

    async def follow_for_ever(self) -> None:
        while True:
            self._sleeps = not self._traffic.expects_news
            with suppress(TimeoutError):
                async with asyncio.timeout(None if self._sleeps else _IDLE_SECONDS):
                    await self._wanted.wait()
            asked_at, waiters, self._waiters = self._clock(), self._waiters, []
            if events := await self._read():
                self._hear(events)
            self._asked_at = asked_at
            if not self._behind and (not self._waiters or self.is_fresh):
                waiters, self._waiters = waiters + self._waiters, []
                self._wanted.clear()
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(None)
            if self._in_trouble:
                await asyncio.sleep(_IDLE_SECONDS)

    async def _read(self) -> list[Event]:
        seq = self._traffic.known.seq
        if self._behind:
            read, falls = partial(self._index.events, seq, to_the_end=True), self._behind
            events = await until_reachable("learn of outages and connections", read)
            self._behind -= falls
            return events
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                events = await self._index.events(seq, to_the_end=False)
        except (TimeoutError, UnreachableError):
            self._in_trouble = True
            return []
        self._in_trouble = False
        return events
