"""The part of a once-only attempt that comes before its start is recorded: getting ready to send."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from ..nodes.interface import NodeError


class Connecting:
    """Unless it connects first, the attempt's start has been recorded already."""

    __slots__ = ("_clock", "_record_start", "_timeout_seconds")

    def __init__(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._record_start: Callable[[], Awaitable[None]] | None = None
        self._clock: asyncio.Timeout | None = None

    @property
    def started(self) -> bool:
        return self._record_start is None

    async def connect_first(self, work: Awaitable[Any], record_start: Callable[[], Awaitable[None]]) -> Any:
        """Getting ready may take as long as the attempt itself, whose own timeout runs from its start."""
        clock = asyncio.timeout(self._timeout_seconds)
        self._clock, self._record_start = clock, record_start
        try:
            async with clock:
                return await work
        except TimeoutError:
            if not clock.expired():
                raise
            message = f"nothing could be sent within {self._timeout_seconds:g} s"
            raise NodeError("timeout", "NOT_SENT", message, effect="none") from None
        finally:
            self._clock = self._record_start = None

    async def sending(self) -> None:
        if self._clock is not None and self._record_start is not None:
            self._clock.reschedule(None)
            await self._record_start()
            self._clock = self._record_start = None

    @asynccontextmanager
    async def in_line(self, what: str) -> AsyncIterator[None]:
        if (clock := self._clock) is not None:
            clock.reschedule(None)
            try:
                yield
            finally:
                clock.reschedule(asyncio.get_running_loop().time() + self._timeout_seconds)
            return
        # Less than the attempt's timeout, after which a request that was never sent would be in doubt.
        limit = asyncio.timeout(0.9 * self._timeout_seconds)
        try:
            async with limit:
                yield
        except TimeoutError:
            if not limit.expired():
                raise
            message = f"{what} stayed busy"
            raise NodeError(
                "timeout", "CONNECTIONS_BUSY", message, effect="none", unavailable=False
            ) from None
