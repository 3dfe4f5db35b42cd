"""Calls of child runs that wait for their turn, as they would otherwise flood the log."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...core.decision import Prepare
from ...core.run.growth import call_tree_of
from ...core.run.state import Run, Step
from ..waiting import LOOK_FOR_ROOM_SECONDS
from .background import Background
from .backlog import Backlog, Ready
from .fair_queue import FairQueue
from .journal import Journal
from .streams import Stream

MAX_UNHEARD_CALLS = 500
"""A tree of runs with more children than this calls further ones only as fast as they are taken in."""


@dataclass(eq=False)
class Pacing:
    """`_start` takes the steps whose turn it is, and says whether any of them could still start."""

    _backlog: Backlog
    _journal: Journal
    _background: Background
    _start: Callable[[Sequence[Ready]], bool]

    def __post_init__(self) -> None:
        self._calls: FairQueue[str, Ready] = FairQueue()  # by root

    def delays(self, stream: Stream, ready: Prepare, run: Run, step: Step) -> bool:
        """Whether the step must wait. If so, it is now in line here."""
        if not (step.node.is_call and step.phase == "main"):
            return False
        tree = call_tree_of(run)
        if self._backlog.descendants.calls.peaks.get(tree, 0) <= MAX_UNHEARD_CALLS:
            return False
        self._calls.add(tree.root, (stream, ready))
        self._background.ensure(self._make_calls)
        return True

    async def _make_calls(self) -> None:
        unheard = self._backlog.descendants.unheard
        while self._calls.size:
            calls = self._calls.take(MAX_UNHEARD_CALLS, lambda root: MAX_UNHEARD_CALLS - unheard[root])
            if self._start(calls):
                await self._journal.flushed()
            else:
                await asyncio.sleep(0 if calls else LOOK_FOR_ROOM_SECONDS)
