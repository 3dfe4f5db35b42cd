"""Finds, in the projections, the runs that do the same work as a given one. The core calls them relatives."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import NamedTuple

from ..projections.incomplete import IncompleteFilter
from ..projections.paging import every
from ..projections.runs import Run, RunFilter
from ..projections.store import Projections
from .projector import Projector


class Kin(NamedTuple):
    """`callers` are runs of other workflows that are not over, and may yet call one more relative."""

    relatives: Collection[str] = ()
    callers: Collection[str] = ()


FindKin = Callable[[Collection[str]], Awaitable[Mapping[str, Kin]]]
"""A run that has none may be left out."""


class KinIndex:
    """For an engine. A retry that is newer than the tables is in the history of the run that it repeats."""

    def __init__(self, projector: Projector) -> None:
        self._projector = projector
        self._ends: dict[int, int] | None = None

    async def __call__(self, runs: Collection[str]) -> Mapping[str, Kin]:
        self._ends = self._ends or await self._projector.log.ends()
        await self._projector.catch_up(self._ends)
        return await kin_of(self._projector.projections, runs)


async def kin_of(projections: Projections, runs: Collection[str]) -> dict[str, Kin]:
    search, found = _Search(projections), {}
    for run in await projections.runs.perhaps_related(runs):
        if row := await projections.runs.get(run):
            same, callers = await search.same_work(row)
            found[run] = Kin([other.id for other in same if other.id != run], callers)
    return found


class _Search:
    def __init__(self, projections: Projections) -> None:
        self._runs, self._records = projections.runs, projections.incomplete
        self._parents: dict[str, tuple[list[Run], list[str]]] = {}

    async def same_work(self, run: Run) -> tuple[list[Run], list[str]]:
        """The run with its relatives, and those relatives of the runs above them that are not over."""
        while run.retry_of and (original := await self._runs.get(run.retry_of)):
            run = original
        same, callers = [run], []
        if run.parent and (parent := await self._runs.get(run.parent)):
            if parent.id not in self._parents:
                self._parents[parent.id] = await self.same_work(parent)
            parents, above = self._parents[parent.id]
            callers = [
                *above,
                *[each.id for each in parents if each.id != parent.id and await self._owing(each)],
            ]
            if len(parents) > 1 or parent.passes > 1:
                twins = await self._runs.called_from_same_place(run, [each.id for each in parents])
                same += [row for twin in twins if (row := await self._runs.get(twin))]
        for member in same:
            same += [row async for row in every(self._runs.page, RunFilter(retry_of=member.id))]
        return same, callers

    async def _owing(self, run: Run) -> bool:
        """Whether it will move again without being asked."""
        if run.incomplete and run.status in ("succeeded", "warning"):
            return bool(await self._records.counts(IncompleteFilter(run=run.id, statuses=("scheduled",))))
        return not run.finished
