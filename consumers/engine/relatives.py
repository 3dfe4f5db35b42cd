"""The relatives of the runs that are about to be decided on, as the core needs them in its `Moment`."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

from ...core.commands import CallChild
from ...core.decision import Relatives
from ...core.errors import CorruptLogError, RefusedError
from ...core.ids import receipt_stream
from ...core.run.state import Run
from ...projections.relatives import RelativeIds
from .owner import Owner

Claim = Callable[[str], Awaitable[bool]]
"""Keeps a stream from every other process until the decisions are durable, unless one has it."""

_CLAIM_TRIES = 40
_CLAIM_AGAIN_SECONDS = 0.025


class RelativesLoader:
    """Whoever sets a run going claims the first of its relatives, so processes decide on it in turn."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._found: dict[str, RelativeIds] = {}
        self._twins: dict[str, list[str]] = {}
        self._declined: set[str] = set()  # the receipts of calls
        self._successors = defaultdict[str, list[str]](list)  # `_twins` the other way round
        self._loaded: dict[str, Run | None] = {}

    async def load(self, runs: Sequence[Run], claim: Claim | None = None) -> None:
        if not runs:
            return
        for run in runs:
            if claim and run.start.retry_of:
                await self._claim_first(run, claim)
        # A retry has no parent of its own, and may stand for a run that has.
        called = any(run.start.parent or run.start.retry_of for run in runs)
        if claim and called:
            await self._owner.journal.flushed()  # or a child that has just started in its place is not found
        nested = called or any(run.retries or _calls(run) for run in runs)
        self._found |= await self._owner.shared.relatives.of_runs([run.id for run in runs], nested=nested)
        for run in runs:
            found = self._found[run.id]
            while missing := self.of(run).runs.keys() - self._loaded.keys() - set(found.callers):
                for name in sorted(missing):
                    self._loaded[name] = await self._state(name)
            for each in found.taken_up:
                if each.id not in self._loaded:
                    self._loaded[each.id] = await self._state(each.id)

    async def load_twins(self, calls: Sequence[CallChild], claim: Claim) -> None:
        if not calls:
            return
        receipts = {receipt_stream(call.id) for call in calls}
        undurable = receipts & self._owner.journal.receipts
        self._declined = undurable | await self._owner.archive.existing(receipts)
        self._twins = await self._owner.shared.relatives.of_calls(calls)
        for child, twins in self._twins.items():
            for twin in twins:
                self._successors[twin].append(child)
                await self._await_claim(twin, claim)
                if twin not in self._loaded:
                    self._loaded[twin] = await self._state(twin)

    def twins_of(self, call: CallChild) -> Relatives:
        receipt = receipt_stream(call.id)
        declined = receipt in self._declined or receipt in self._owner.journal.receipts
        return Relatives(self._closure(call.run, list(self._twins.get(call.run, ()))), declined=declined)

    def of(self, run: Run) -> Relatives:
        """As they are now. An earlier command may have changed them since they were loaded."""
        found = self._found.get(run.id, RelativeIds())
        begun = filter(self._in_memory, self._successors.get(run.id, ()))
        runs = self._closure(run.id, [*found.relatives, *_linked(run), *begun]) | dict.fromkeys(found.callers)
        return Relatives(runs, {each: self._latest(each.id) for each in found.taken_up})

    def _closure(self, run: str, pending: list[str]) -> dict[str, Run | None]:
        found: dict[str, Run | None] = {}
        for name in pending:
            if name != run and name not in found:
                other = found[name] = self._latest(name)
                pending += _linked(other) if other else ()
        return found

    async def _claim_first(self, run: Run, claim: Claim) -> None:
        while run.start.retry_of and (original := await self._state(run.start.retry_of, until_seq=1)):
            run = original
        await self._await_claim(run.id, claim)

    async def _await_claim(self, run: str, claim: Claim) -> None:
        for tries in range(_CLAIM_TRIES):
            if await claim(run):
                return
            # A run that is going keeps its relatives back by that alone.
            if not tries and (first := await self._state(run)) and first.owing:
                self._loaded[run] = first
                return
            await asyncio.sleep(_CLAIM_AGAIN_SECONDS)
        self._loaded[run] = None

    def _latest(self, name: str) -> Run | None:
        return self._in_memory(name) or self._loaded.get(name)

    def _in_memory(self, name: str) -> Run | None:
        stream = self._owner.streams.get(name)
        return stream.state if stream is not None and isinstance(stream.state, Run) else None

    async def _state(self, name: str, until_seq: int | None = None) -> Run | None:
        try:
            return self._in_memory(name) or await self._owner.histories.run(name, until_seq=until_seq)
        except (RefusedError, CorruptLogError):
            return None


def _calls(run: Run) -> bool:
    return any(run.plan.nodes[name].is_call for name in run.reached)


def _linked(run: Run) -> list[str]:
    return [*run.retries, run.start.retry_of] if run.start.retry_of else list(run.retries)
