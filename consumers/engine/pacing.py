"""Steps that wait for their turn: under a rate limit, or as calls that would flood the log."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...core.decision import Prepare
from ...core.rate_limits import Lines
from ...core.run.growth import call_tree_of
from ...core.run.state import Run, Step
from ...log.interface import Archive
from .background import Background
from .backlog import Backlog, Ready
from .fair_queue import FairQueue
from .journal import Journal
from .streams import Stream
from .waiting import LOOK_FOR_ROOM_SECONDS, until_reachable

MAX_UNHEARD_CALLS = 500
"""A tree of runs with more children than this calls further ones only as fast as they are taken in."""


@dataclass(eq=False)
class Pacing:
    """`_start` takes the steps whose turn it is, and says whether any of them could still start."""

    _archive: Archive
    _backlog: Backlog
    _journal: Journal
    _background: Background
    _start: Callable[[Sequence[Ready]], bool]

    def __post_init__(self) -> None:
        self._limited: Lines[Ready] = Lines(lambda waiter: self._backlog.startable(*waiter))
        self._calls: FairQueue[str, Ready] = FairQueue()  # by root

    def delays(self, stream: Stream, ready: Prepare, run: Run, step: Step) -> bool:
        """Whether the step must wait. If so, it is now in line here."""
        if ready.limit is not None:
            if self._limited.join(ready.limit, (stream, ready)):
                self._background.spawn(self._give_turns(ready.limit.key))
            return True
        if not (step.node.is_call and step.phase == "main"):
            return False
        tree = call_tree_of(run)
        if self._backlog.descendants.calls.peaks.get(tree, 0) <= MAX_UNHEARD_CALLS:
            return False
        self._calls.add(tree.root, (stream, ready))
        self._background.ensure(self._make_calls)
        return True

    async def _give_turns(self, key: str) -> None:
        while first := self._limited.next(key):
            limit, (stream, ready) = first
            while self._backlog.room(stream.workflow) <= 0:
                await asyncio.sleep(LOOK_FOR_ROOM_SECONDS)
            await asyncio.sleep(await until_reachable("book a turn", self._archive.book, limit))
            self._start([(stream, ready)])

    async def _make_calls(self) -> None:
        unheard = self._backlog.descendants.unheard
        while self._calls.size:
            calls = self._calls.take(MAX_UNHEARD_CALLS, lambda root: MAX_UNHEARD_CALLS - unheard[root])
            if self._start(calls):
                await self._journal.flushed()
            else:
                await asyncio.sleep(0 if calls else LOOK_FOR_ROOM_SECONDS)
