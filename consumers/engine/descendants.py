"""What an engine knows of runs and their descendants, across its partitions.

A cancellation goes down from parent to child, which takes a while in a large tree. Meanwhile the steps of
the descendants are held. A hold decides nothing, so one that comes late or twice only delays a step.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from itertools import count

from ...core.commands import HoldDescendants
from ...core.decision import CallTree
from ...core.errors import UnreachableError
from ...core.run.growth import call_tree_of
from ...core.run.state import Run
from ...log.interface import Log
from ..letters import letter_for
from .held import Held
from .patience import LOOK_FOR_ROOM_SECONDS, logger

_REPEAT_SECONDS = 1.0
_LAPSE_SECONDS = 5.0
_BETWEEN_NEWS_SECONDS = 0.1


class Descendants:
    def __init__(self) -> None:
        self.peaks: dict[CallTree, int] = {}  # for `Moment.calls`
        self.calls = 0  # of all trees
        self.unheard: Counter[str] = Counter()  # by root, the calls that wait in this engine's inboxes
        self.holds: Counter[str] = Counter()  # the runs whose descendants are held
        self.households: dict[int, Household] = {}  # by partition
        self.recovering: set[int] = set()
        self._calls: Counter[CallTree] = Counter()
        self._told: dict[int, tuple[Collection[str], asyncio.TimerHandle]] = {}

    def holder(self, run: Run) -> str | None:
        """The outermost run above this one that has been cancelled."""
        return next((above for above in run.above if above in self.holds), None)

    async def cleared(self, above: Collection[str]) -> None:
        """Wait while any of these runs holds its descendants."""
        while self.holds and any(run in self.holds for run in above):
            await asyncio.sleep(_REPEAT_SECONDS)

    def count(self, tree: CallTree, change: int) -> None:
        self.calls += change
        self._calls[tree] += change
        if calls := self._calls[tree]:
            self.peaks[tree] = max(calls, self.peaks.get(tree, 0))
        else:
            del self._calls[tree], self.peaks[tree]

    def release(self, runs: Iterable[str]) -> None:
        for run in runs:
            self.holds[run] -= 1
            if not self.holds[run]:
                del self.holds[run]
                for household in self.households.values():
                    household.released(run)

    def hear(self, source: int, runs: Collection[str]) -> None:
        """The holds of a partition that is not ours, or not at present."""
        self.holds.update(runs)
        if earlier := self._told.pop(source, None):
            earlier[1].cancel()
            self.release(earlier[0])
        if runs:
            self._told[source] = (
                runs,
                asyncio.get_running_loop().call_later(_LAPSE_SECONDS, self.hear, source, ()),
            )

    async def recovered(self, partition: int) -> None:
        """Give the other partitions a while to find their cancelled runs too."""
        self.recovering.discard(partition)
        for _ in range(round(_LAPSE_SECONDS / LOOK_FOR_ROOM_SECONDS)):
            if not self.recovering:
                return
            await asyncio.sleep(LOOK_FOR_ROOM_SECONDS)


class Household:
    """One partition's part in that."""

    def __init__(self, descendants: Descendants, partition: int, released: Callable[[str], None]) -> None:
        self.released = released
        self._descendants = descendants
        self._partition = partition
        self._cancelled: dict[str, None] = {}
        self._news = asyncio.Event()
        descendants.households[partition] = self

    def note(self, held: Held) -> None:
        """Take account of the run as it is now, or of its being gone."""
        run = held.state if type(held.state) is Run else None
        calls = run.calling if run else 0
        if calls != held.calls:
            if run is not None and not held.calls:
                held.tree = call_tree_of(run)
            assert held.tree is not None
            self._descendants.count(held.tree, calls - held.calls)
            held.calls = calls
        holds = calls > 0 and run is not None and run.stop is not None and not run.stop.gentle
        if holds == (held.stream in self._cancelled):
            return
        self._news.set()
        if holds:
            self._cancelled[held.stream] = None
            self._descendants.holds[held.stream] += 1
        else:
            del self._cancelled[held.stream]
            self._descendants.release([held.stream])

    async def tell_other_engines_for_ever(self, log: Log) -> None:
        while True:
            try:
                async with asyncio.timeout(_REPEAT_SECONDS if self._cancelled else None):
                    await self._news.wait()
            except TimeoutError:
                pass
            self._news.clear()
            letters = [
                letter_for(
                    HoldDescendants(
                        workflow=_name_in(log, partition), source=self._partition, runs=tuple(self._cancelled)
                    )
                )
                for partition in range(log.partitions)
                if partition not in self._descendants.households
            ]
            try:
                if letters:
                    await log.send(letters)
            except UnreachableError as error:
                logger.warning("other engines cannot be told of a cancellation", error=str(error))
            await asyncio.sleep(_BETWEEN_NEWS_SECONDS)

    def close(self) -> None:
        """The holds outlast a failed commit for a while."""
        del self._descendants.households[self._partition]
        self._descendants.hear(self._partition, tuple(self._cancelled))


def _name_in(log: Log, partition: int) -> str:
    """A letter is addressed to a workflow. None has such a name."""
    return next(name for number in count() if log.partition_of(name := f"#{number}") == partition)
