"""The engine that a client brings to an embedded store which no server serves."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

from ..core.errors import MulliganError
from .store import Store
from .tasks import stop

if TYPE_CHECKING:
    from .engine import RunningEngine
    from .session import Session

_ADOPT_SECONDS = 5.0


class OwnEngine:
    def __init__(self, session: "Session", exits: AsyncExitStack) -> None:
        self.running: RunningEngine | None = None
        self._session = session
        self._exits = exits
        self._tasks: list[asyncio.Task[None]] = []
        self._released = False

    def release(self) -> None:
        """Let it start attempts, now or once it runs."""
        self._released = True
        if self.running is not None:
            self.running.release()

    async def executes(self, run: str) -> bool:
        """Whether it falls to this process to execute the run. If nobody else does, it does from now on."""
        if self.running is not None:
            with suppress(TimeoutError):
                async with asyncio.timeout(_ADOPT_SECONDS):
                    return await self.running.engine.adopt(run)
        return False

    async def ensure(self, store: Store) -> bool:
        """Whether any engine serves the log. If none does and this one can, it does from now on."""
        for task in self._tasks:
            if task.done():
                task.result()
        if self.running is None and not await store.log.served():
            if self._session.serving or not self._session.settings.embedded:
                return False
            self._bring(store)
        return True

    def _bring(self, store: Store) -> None:
        from .engine import RunningEngine

        if self.running is not None:
            return
        settings, catalog, projector = self._session.settings, self._session.catalog(), store.projector
        own = RunningEngine(settings, store, catalog, serving=False, on_commit=projector.remember)
        following = asyncio.create_task(projector.follow(shared=False))
        self.running, self._tasks = own, [own.task, following]
        if self._released:
            own.release()

        async def leave() -> None:
            try:
                await own.close()
                with suppress(MulliganError):  # the next command catches up, and reports what is wrong
                    await projector.catch_up()
            finally:
                await stop(following)

        self._exits.push_async_callback(leave)
