"""Asks the projections for relatives, once they have caught up as far as the question needs."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from ...core.commands import CallChild
from ...projections.relatives import RelativeIds, find_relatives, find_twins
from .projector import Projector


class RelativesIndex:
    def __init__(self, projector: Projector) -> None:
        self._projector = projector
        self._ends: dict[int, int] | None = None

    async def of_runs(self, runs: Collection[str], *, nested: bool) -> Mapping[str, RelativeIds]:
        """Newer retries are in the histories that they repeat. What parents and children do is not."""
        self._ends = self._ends or await self._projector.log.ends()
        search = partial(find_relatives, self._projector.projections, runs)
        return await self._projector.ask(search, None if nested else self._ends)

    async def of_calls(self, calls: Sequence[CallChild]) -> dict[str, list[str]]:
        return await self._projector.ask(partial(find_twins, self._projector.projections, calls))
