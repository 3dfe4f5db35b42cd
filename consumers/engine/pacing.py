"""Steps that wait for their turn: under a rate limit, or as calls that would flood the log."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence

from ...core.decision import Prepare
from ...core.run.growth import call_tree_of
from ...core.run.state import Run, Step
from ...log.interface import Archive
from .chores import Chores
from .descendants import Descendants
from .held import Held
from .journal import Journal
from .patience import LOOK_FOR_ROOM_SECONDS, patiently
from .turns import Turns

MAX_UNHEARD_CALLS = 500
"""A tree of runs with more children than this calls further ones only as fast as they are taken in."""

Ready = tuple[Held, Prepare]


class Pacing:
    """`start` takes the steps whose turn it is, and says whether any of them could still start."""

    def __init__(
        self,
        archive: Archive,
        descendants: Descendants,
        journal: Journal,
        chores: Chores,
        startable: Callable[[Held, Prepare], tuple[Run, Step] | None],
        room: Callable[[str], int],
        start: Callable[[Sequence[Ready]], bool],
    ) -> None:
        self._archive = archive
        self._descendants = descendants
        self._journal = journal
        self._chores = chores
        self._startable = startable
        self._room = room
        self._start = start
        self._limited: dict[tuple[str, str], deque[Ready]] = {}  # by workflow and node
        self._calls: Turns[str, Ready] = Turns()  # by root
        self._calling = False

    def delays(self, held: Held, ready: Prepare, run: Run, step: Step) -> bool:
        """Whether the step must wait. If so, it is now in line here."""
        if step.node.per_second is not None and step.phase == "main":
            if (node := (held.workflow, step.node.id)) not in self._limited:
                self._limited[node] = deque()
                self._chores.spawn(self._give_turns(node))
            self._limited[node].append((held, ready))
            return True
        if step.action.slug != "run-workflow":
            return False
        tree = call_tree_of(run)
        if self._descendants.peaks.get(tree, 0) <= MAX_UNHEARD_CALLS:
            return False
        self._calls.add(tree.root, (held, ready))
        if not self._calling:
            self._calling = True
            self._chores.spawn(self._make_calls())
        return True

    async def _give_turns(self, node: tuple[str, str]) -> None:
        """Turns are booked one at a time, so the steps of a run that has stopped use none up."""
        line = self._limited[node]
        while line:
            held, ready = line.popleft()
            if not (found := self._startable(held, ready)):
                continue
            while self._room(held.workflow) <= 0:
                await asyncio.sleep(LOOK_FOR_ROOM_SECONDS)
            interval_seconds = 1 / (found[1].node.per_second or 1)
            await asyncio.sleep(
                await patiently("book a turn", self._archive.turn, "/".join(node), interval_seconds)
            )
            self._start([(held, ready)])
        del self._limited[node]

    async def _make_calls(self) -> None:
        unheard = self._descendants.unheard
        while self._calls.size:
            calls = self._calls.take(MAX_UNHEARD_CALLS, lambda root: MAX_UNHEARD_CALLS - unheard[root])
            if self._start(calls):
                await self._journal.flushed()
            else:
                await asyncio.sleep(0 if calls else LOOK_FOR_ROOM_SECONDS)
        self._calling = False
