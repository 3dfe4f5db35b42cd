"""The steps that wait for a signal."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict, dataclass

from ..core.clock import Instant
from ..core.events import SignalAwaited
from .database import Row
from .events import body_of
from .paging import Page
from .queries import Queries


@dataclass(frozen=True, slots=True)
class Wait:
    """`seq` is the run's."""

    run: str
    workflow: str
    step: int
    node: str
    bundle: tuple[int, ...]
    name: str
    choices: tuple[str, ...]
    prompt: str | None
    labels: tuple[str, ...]
    since: Instant
    due_at: Instant
    seq: int


@dataclass(frozen=True, slots=True)
class AwaitedSignal:
    name: str
    steps: int
    due_at: Instant


@dataclass(frozen=True, slots=True, kw_only=True)
class WaitFilter:
    workflow: str | None = None
    run: str | None = None
    signal: str | None = None
    step: int | None = None


ALL_WAITS = WaitFilter()


class Signals(Queries):
    async def page(
        self, only: WaitFilter = ALL_WAITS, *, limit: int = 50, cursor: str | None = None
    ) -> Page[Wait]:
        """The first to time out comes first."""
        order = {"last_due_at": (2, int), "last_run": (0, str), "last_step": (1, int)}
        return await self._page("waits", asdict(only), _wait, limit, cursor, **order)

    async def of_runs(self, runs: Collection[str]) -> dict[str, list[AwaitedSignal]]:
        found = defaultdict[str, list[AwaitedSignal]](list)
        for run, *columns in await self._rows("signals_of_runs", ids=list(runs)) if runs else ():
            found[run].append(AwaitedSignal(*columns))
        return found


def _wait(row: Row) -> Wait:
    run, step, due_at, workflow, since, data, seq = row
    body = body_of(data, SignalAwaited)
    asked = body.signal, body.choices, body.prompt, body.labels
    return Wait(run, workflow, step, body.node, body.bundle, *asked, since, due_at, seq)
