"""What all operations of a client share: the store, an engine to obey them, and waiting for what it does."""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Container, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeVar

from ..consumers.letters import letter_for
from ..core.clock import SECOND
from ..core.commands import Fire, Order, StartRun
from ..core.errors import MulliganError, RefusedError, UnreachableError
from ..core.events import Body, CommandRejected
from ..core.ids import ID_LENGTH, receipt_stream
from ..log.clock import wall_clock
from .pages import chunks
from .settings import Settings
from .store import Store, exists, open_store
from .tasks import stop

if TYPE_CHECKING:
    from ..nodes.catalog import Catalog
    from .engines import RunningEngine

STARTING_ENGINE_SECONDS = 5.0
"""How long an order is held back for an engine that may just be joining."""
ABSENT_ENGINE_SECONDS = 30.0
"""How long a wait outlasts the last engine, which may be restarting."""
ANSWER_SECONDS = 120.0

_ANSWERS_AT_ONCE = 200
_ATTEND_SECONDS = 0.25
_ADOPTIONS_AT_ONCE = 20
_ADOPT_SECONDS = 5.0
_CATCH_UP_SECONDS = 2.0
_LOG_TROUBLE_SECONDS = 10.0
_NO_ENGINE = "No engine is running. Start one with `mulligan serve`"

_Found = TypeVar("_Found")


def new_id() -> str:
    """Ids of the same second begin alike, so that runs in flight together share pages of the indexes."""
    return f"{wall_clock() // SECOND % 256:02x}{secrets.token_hex(ID_LENGTH // 2 - 1)}"


class Session:
    """One that is `serving` brings no engine of its own, and goes on answering while the log is down."""

    def __init__(
        self, settings: Settings, *, serving: bool = False, webhook_secrets: Container[str] | None = None
    ) -> None:
        self.settings = settings
        self.webhook_secrets = webhook_secrets
        """The names of those that are set, if this process takes webhooks."""
        self._serving = serving
        self._exits = AsyncExitStack()
        self._opening = asyncio.Lock()
        self._store: Store | None = None
        self._empty_store: Store | None = None
        self._catalog: Catalog | None = None
        self._own: RunningEngine | None = None
        self._own_tasks: list[asyncio.Task[None]] = []
        self._released = False
        self._served_at: float | None = None
        self._attended_at = 0.0
        self._positions: dict[int, int] = {}
        self._log_trouble_until = 0.0

    async def close(self) -> None:
        await self._exits.aclose()

    def catalog(self) -> "Catalog":
        if self._catalog is None:
            from ..nodes.catalog import load_catalog

            self._catalog = load_catalog(self.settings.nodes)
        return self._catalog

    # The store

    async def open(self, *, create: bool = False) -> Store:
        """Where there is no store and none is to be made, a temporary empty one stands in."""
        if self._store is not None:
            return self._store
        async with self._opening:
            if self._store is None and (create or exists(self.settings)):
                self._store = await self._exits.enter_async_context(open_store(self.settings))
            if self._store is not None:
                return self._store
            if self._empty_store is None:
                home = Path(self._exits.enter_context(TemporaryDirectory(prefix="mulligan-")))
                scratch = open_store(replace(self.settings, home=home))
                self._empty_store = await self._exits.enter_async_context(scratch)
            return self._empty_store

    async def store(self, *, create: bool = False) -> Store:
        """The store, with all that has been committed so far visible in its projections."""
        store = await self.open(create=create)
        await self._catch_up(store)
        return store

    async def _catch_up(self, store: Store) -> None:
        if not self._serving:
            await store.projector.catch_up()
        elif time.monotonic() > self._log_trouble_until:
            try:
                async with asyncio.timeout(_CATCH_UP_SECONDS):
                    await store.projector.catch_up()
            except (TimeoutError, UnreachableError):
                self._log_trouble_until = time.monotonic() + _LOG_TROUBLE_SECONDS

    # An engine

    def release(self) -> None:
        """Let this process's own engine, now or once there is one, start attempts."""
        self._released = True
        if self._own is not None:
            self._own.release()

    async def require_engine(self) -> None:
        store = await self.open()
        deadline = time.monotonic() + STARTING_ENGINE_SECONDS
        while not await self._has_engine(store):
            if time.monotonic() > deadline:
                raise UnreachableError(f"{_NO_ENGINE}. Nothing has been sent.")
            await asyncio.sleep(_ATTEND_SECONDS)

    async def _has_engine(self, store: Store) -> bool:
        for task in self._own_tasks:
            if task.done():
                task.result()
        if self._own is None and not await store.log.served():
            if self._serving or not self.settings.embedded:
                return False
            self._bring_engine(store)
        self._served_at = time.monotonic()
        return True

    def _bring_engine(self, store: Store) -> None:
        from .engines import RunningEngine

        if self._own is not None:
            return
        projector = store.projector
        own = RunningEngine(self.settings, store, self.catalog(), serving=False, on_commit=projector.remember)
        following = asyncio.create_task(projector.follow(shared=False))
        self._own, self._own_tasks = own, [own.task, following]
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

    async def executes(self, run: str) -> bool:
        """Whether it falls to this process to execute the run. If nobody else does, it does from now on."""
        if self._own is not None:
            with suppress(TimeoutError):
                async with asyncio.timeout(_ADOPT_SECONDS):
                    return await self._own.engine.adopt(run)
        return False

    # Waiting

    async def changes(self, runs: Collection[str] = ()) -> AsyncGenerator[None, None]:
        """Yield at once and after each change, seeing to it that an engine attends to `runs`."""
        store = await self.open()
        began_at, adopted_at = time.monotonic(), 0.0
        async with aclosing(store.projections.changes(_ATTEND_SECONDS)) as changes:
            async for _ in changes:
                yield
                if runs:
                    self.release()
                if time.monotonic() - self._attended_at >= _ATTEND_SECONDS:
                    self._attended_at = time.monotonic()
                    await self._attend(store, began_at)
                if time.monotonic() - adopted_at >= _ATTEND_SECONDS:
                    for run in list(islice(runs, _ADOPTIONS_AT_ONCE)):
                        await self.executes(run)
                    adopted_at = time.monotonic()

    async def _attend(self, store: Store, began_at: float) -> None:
        # If the projections stand still, it may be that no projector is running.
        await store.projector.checkpoints()
        if self._own is None and store.projector.positions == self._positions:
            await self._catch_up(store)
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

    # Orders

    async def submit(self, orders: Sequence[Order]) -> list[Body]:
        """Send orders, and return each answer, a receipt or `RunStarted`, once its effect is visible."""
        await self.send(orders)
        return [answer for some in chunks(orders, _ANSWERS_AT_ONCE) for answer in await self.answers(some)]

    async def send(self, orders: Sequence[Order]) -> None:
        """Put all the orders into the log in one write. From then on they do not depend on this process."""
        await self.require_engine()
        await (await self.open()).log.send([letter_for(order) for order in orders])

    async def answers(self, orders: Sequence[Order]) -> list[Body]:
        store = await self.open()
        awaited = {receipt_stream(order.id): order.id for order in orders}
        awaited |= {order.run: order.id for order in orders if isinstance(order, StartRun | Fire)}
        answers: dict[str, Body] = {}

        async def look() -> list[Body] | None:
            streams = [stream for stream, order in awaited.items() if order not in answers]
            for stream, event in (await store.projections.events.firsts(streams)).items():
                answers[awaited[stream]] = event.body
            return [answers[order.id] for order in orders] if len(answers) == len(orders) else None

        return await self.answered(look)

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

    async def order(self, order: Order) -> Body:
        """Send one order, and raise the engine's refusal if it is rejected."""
        [answer] = await self.submit([order])
        if isinstance(answer, CommandRejected):
            raise RefusedError(answer.message, answer.code)
        return answer
