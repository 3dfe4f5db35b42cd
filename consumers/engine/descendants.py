"""What an engine knows of runs and their descendants, across its partitions.

A cancellation goes down from parent to child, which takes a while in a large tree. Meanwhile the steps of
the descendants are paused. A pause decides nothing, so one that comes late or twice only delays a step.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from itertools import count

from ...core.commands import HoldDescendants
from ...core.errors import UnreachableError
from ...core.run.growth import CallCounts, pauses_descendants
from ...core.run.state import Run
from ...log.interface import Log
from ...log.messages import message_for
from ...runtime.logger import logger
from ..waiting import LOOK_FOR_ROOM_SECONDS
from .streams import Stream

_REPEAT_SECONDS = 1.0
_LAPSE_SECONDS = 5.0
_BETWEEN_NEWS_SECONDS = 0.1


class Descendants:
    def __init__(self) -> None:
        self.calls = CallCounts()
        self.unheard: Counter[str] = Counter()  # by root, the calls that wait in this engine's inboxes
        self.cancelled: Counter[str] = Counter()  # the runs whose descendants are paused
        self.partitions: dict[int, Parents] = {}  # by partition
        self.recovering: set[int] = set()
        self._told: dict[int, tuple[Collection[str], asyncio.TimerHandle]] = {}

    def cancelled_above(self, run: Run) -> str | None:
        """The outermost run above this one that has been cancelled."""
        return next((above for above in run.above if above in self.cancelled), None)

    async def cleared(self, above: Collection[str]) -> None:
        """Wait while any of these runs pauses its descendants."""
        while self.cancelled and any(run in self.cancelled for run in above):
            await asyncio.sleep(_REPEAT_SECONDS)

    def release(self, runs: Iterable[str]) -> None:
        for run in runs:
            self.cancelled[run] -= 1
            if not self.cancelled[run]:
                del self.cancelled[run]
                for parents in self.partitions.values():
                    parents.released(run)

    def hear(self, source: int, runs: Collection[str]) -> None:
        """The cancelled runs of a partition that is not ours, or not at present."""
        self.cancelled.update(runs)
        if earlier := self._told.pop(source, None):
            earlier[1].cancel()
            self.release(earlier[0])
        if runs:
            lapse = asyncio.get_running_loop().call_later(_LAPSE_SECONDS, self.hear, source, ())
            self._told[source] = runs, lapse

    async def recovered(self, partition: int) -> None:
        """Give the other partitions a while to find their cancelled runs too."""
        self.recovering.discard(partition)
        for _ in range(round(_LAPSE_SECONDS / LOOK_FOR_ROOM_SECONDS)):
            if not self.recovering:
                return
            await asyncio.sleep(LOOK_FOR_ROOM_SECONDS)


class Parents:
    """One partition's part in that: its runs that wait for children."""

    def __init__(self, descendants: Descendants, partition: int, released: Callable[[str], None]) -> None:
        self.released = released
        self._descendants = descendants
        self._partition = partition
        self._cancelled: dict[str, None] = {}
        self._news = asyncio.Event()
        descendants.partitions[partition] = self

    def note(self, stream: Stream) -> None:
        """Take account of the run as it is now, or of its being gone."""
        run = stream.state if type(stream.state) is Run else None
        self._descendants.calls.note(stream, run)
        pauses = run is not None and pauses_descendants(run)
        if pauses == (stream.id in self._cancelled):
            return
        self._news.set()
        if pauses:
            self._cancelled[stream.id] = None
            self._descendants.cancelled[stream.id] += 1
        else:
            del self._cancelled[stream.id]
            self._descendants.release([stream.id])

    async def tell_other_engines_for_ever(self, log: Log) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_REPEAT_SECONDS if self._cancelled else None):
                    await self._news.wait()
            self._news.clear()
            others = (each for each in range(log.partitions) if each not in self._descendants.partitions)
            news = partial(HoldDescendants, source=self._partition, runs=tuple(self._cancelled))
            messages = [message_for(news(workflow=_name_in(log, other))) for other in others]
            try:
                if messages:
                    await log.send(messages)
            except UnreachableError as error:
                logger().warning("other engines cannot be told of a cancellation", error=str(error))
            await asyncio.sleep(_BETWEEN_NEWS_SECONDS)

    def close(self) -> None:
        """The pauses outlast a failed commit for a while."""
        del self._descendants.partitions[self._partition]
        self._descendants.hear(self._partition, tuple(self._cancelled))


def _name_in(log: Log, partition: int) -> str:
    """A message is addressed to a workflow. None has such a name."""
    return next(name for number in count() if log.partition_of(name := f"#{number}") == partition)
