"""Waiting for what an engine does, and giving up if there is none."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection
from contextlib import aclosing
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from ..core.errors import UnreachableError
from .store import Store

if TYPE_CHECKING:
    from .session import Session

STARTING_ENGINE_SECONDS = 5.0
"""How long an order is held back for an engine that may just be joining."""
ABSENT_ENGINE_SECONDS = 30.0
"""How long a wait outlasts the last engine, which may be restarting."""
ANSWER_SECONDS = 120.0

_ATTEND_SECONDS = 0.25
_ADOPTIONS_AT_ONCE = 20
_NO_ENGINE = "No engine is running. Start one with `mulligan serve`"

_Found = TypeVar("_Found")


class Waiting:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._served_at: float | None = None
        self._attended_at = 0.0
        self._positions: dict[int, int] = {}

    async def for_engine(self) -> None:
        store = await self._session.open()
        deadline = time.monotonic() + STARTING_ENGINE_SECONDS
        while not await self._has_engine(store):
            if time.monotonic() > deadline:
                raise UnreachableError(f"{_NO_ENGINE}. Nothing has been sent.")
            await asyncio.sleep(_ATTEND_SECONDS)

    async def changes(self, runs: Collection[str] = ()) -> AsyncGenerator[None, None]:
        """Yield at once and after each change, seeing to it that an engine attends to `runs`."""
        store = await self._session.open()
        began_at, adopted_at = time.monotonic(), 0.0
        async with aclosing(store.projections.changes(_ATTEND_SECONDS)) as changes:
            async for _ in changes:
                yield
                if runs:
                    self._session.own_engine.release()
                if time.monotonic() - self._attended_at >= _ATTEND_SECONDS:
                    self._attended_at = time.monotonic()
                    await self._attend(store, began_at)
                if time.monotonic() - adopted_at >= _ATTEND_SECONDS:
                    for run in list(islice(runs, _ADOPTIONS_AT_ONCE)):
                        await self._session.own_engine.executes(run)
                    adopted_at = time.monotonic()

    async def _attend(self, store: Store, began_at: float) -> None:
        # If the projections stand still, it may be that no projector is running.
        await store.projector.checkpoints()
        if self._session.own_engine.running is None and store.projector.positions == self._positions:
            await self._session.store()
        self._positions = dict(store.projector.positions)
        if await self._has_engine(store):
            return
        deadline = began_at + STARTING_ENGINE_SECONDS
        if self._served_at is not None:
            deadline = max(deadline, self._served_at + ABSENT_ENGINE_SECONDS)
        if time.monotonic() > deadline:
            raise UnreachableError(f"{_NO_ENGINE}, and it takes up what is in the log.")

    async def until(self, look: Callable[[], Awaitable[_Found | None]], runs: Collection[str] = ()) -> _Found:
        """Look now and after each change, until the answer is not None. `runs` may shrink meanwhile."""
        async with aclosing(self.changes(runs)) as changes:
            while True:
                await anext(changes)
                if (found := await look()) is not None:
                    return found

    async def answered(self, look: Callable[[], Awaitable[_Found | None]]) -> _Found:
        """Like `until`, for what an engine does at once."""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await self.until(look)
        except TimeoutError:
            raise UnreachableError(
                f"No engine has answered within {ANSWER_SECONDS:g} s. "
                "The command is in the log, and may still take effect."
            ) from None

    async def _has_engine(self, store: Store) -> bool:
        if served := await self._session.own_engine.ensure(store):
            self._served_at = time.monotonic()
        return served
