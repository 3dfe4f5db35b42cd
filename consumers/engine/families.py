"""The relatives of the runs that are about to be decided on, as the core needs them in its `Moment`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from ...core.commands import CallChild
from ...core.errors import CorruptLogError, RefusedError
from ...core.run.relatives import Relatives
from ...core.run.state import Run
from ..kin import Kin
from .owner import Owner

Hold = Callable[[str], Awaitable[bool]]
"""Keeps a stream from every other process until the decisions are durable, unless one has it."""

_HOLD_TRIES = 40
_HOLD_AGAIN_SECONDS = 0.025


class Families:
    """Whoever sets a run going holds the first run of its family, so processes decide on it in turn."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._kin: dict[str, Kin] = {}
        self._twins: dict[str, list[str]] = {}
        self._loaded: dict[str, Run | None] = {}

    async def load(self, runs: Sequence[Run], hold: Hold | None = None) -> None:
        if not runs:
            return
        for run in runs:
            if hold and run.start.retry_of:
                await self._hold_first(run, hold)
        children = any(run.start.parent for run in runs)
        self._kin |= await self._owner.parts.kin.of_runs([run.id for run in runs], children=children)
        for run in runs:
            callers = self._kin.get(run.id, Kin()).callers
            while missing := self.of(run).keys() - self._loaded.keys() - set(callers):
                for name in sorted(missing):
                    self._loaded[name] = await self._state(name)

    async def load_twins(self, calls: Sequence[CallChild], hold: Hold) -> None:
        self._twins = await self._owner.parts.kin.of_calls(calls) if calls else {}
        for twins in self._twins.values():
            for twin in twins:
                await self._await_hold(twin, hold)
                if twin not in self._loaded:
                    self._loaded[twin] = await self._state(twin)

    def twins_of(self, call: CallChild) -> Relatives:
        return self._closure(call.run, list(self._twins.get(call.run, ())))

    def of(self, run: Run) -> Relatives:
        """As they are now. An earlier command may have changed them since they were loaded."""
        kin = self._kin.get(run.id, Kin())
        return self._closure(run.id, [*kin.relatives, *_linked(run)]) | dict.fromkeys(kin.callers)

    def _closure(self, run: str, pending: list[str]) -> dict[str, Run | None]:
        found: dict[str, Run | None] = {}
        for name in pending:
            if name != run and name not in found:
                other = found[name] = self._in_memory(name) or self._loaded.get(name)
                pending += _linked(other) if other else ()
        return found

    async def _hold_first(self, run: Run, hold: Hold) -> None:
        while run.start.retry_of and (original := await self._state(run.start.retry_of, until_seq=1)):
            run = original
        await self._await_hold(run.id, hold)

    async def _await_hold(self, run: str, hold: Hold) -> None:
        for tries in range(_HOLD_TRIES):
            if await hold(run):
                return
            # A run that is going keeps its relatives back by that alone.
            if not tries and (first := await self._state(run)) and first.owing:
                self._loaded[run] = first
                return
            await asyncio.sleep(_HOLD_AGAIN_SECONDS)
        self._loaded[run] = None

    def _in_memory(self, name: str) -> Run | None:
        held = self._owner.streams.get(name)
        return held.state if held is not None and isinstance(held.state, Run) else None

    async def _state(self, name: str, until_seq: int | None = None) -> Run | None:
        try:
            return self._in_memory(name) or await self._owner.histories.run(name, until_seq=until_seq)
        except (RefusedError, CorruptLogError):
            return None


def _linked(run: Run) -> list[str]:
    return [*run.retries, run.start.retry_of] if run.start.retry_of else list(run.retries)
