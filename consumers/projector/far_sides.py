"""Asks the projections what an engine must know of far sides, once they have caught up far enough."""

from contextlib import aclosing
from functools import partial

from ...core.clock import Instant
from ...core.events import Event, FarSidesSummarized, Standing
from ...core.ids import FAR_SIDES, NO_WORKFLOW
from ...projections.statements import statement
from ...schemas.codec import decode_event
from .projector import Projector


class FarSidesIndex:
    def __init__(self, projector: Projector) -> None:
        self._projector = projector
        self._projections = projector.projections

    async def events(self, after: int, *, to_the_end: bool) -> list[Event]:
        """Those of the far sides' stream that are projected. With none known, from its last summary."""
        if not to_the_end:
            return await self._events(after)
        read = partial(self._events, after, from_summary=not after)
        return await self._projector.ask(read, await self._end_of(NO_WORKFLOW))

    async def _events(self, after: int, *, from_summary: bool = False) -> list[Event]:
        events = self._projections.events
        if from_summary:
            after = max(0, await events.last_seq(FAR_SIDES, FarSidesSummarized.__name__) - 1)
        async with aclosing(events.stored(FAR_SIDES, after=after)) as pages:
            return [decode_event(data) async for page in pages for data in page]

    async def succeeded_at(self, far_side: str) -> Instant | None:
        await self._projector.catch_up()
        query = statement("last_success", far_side=far_side)
        at: Instant | None = (await self._projections.database.fetch(query))[0][0]
        return at

    async def parked_by(self, standing: Standing) -> list[tuple[str, int, int]]:
        """The run, the step and the `seq` of each record that the node's outage has parked."""
        caller = standing.caller
        where = {"workflow": caller.workflow, "node": caller.node, "phase": caller.phase}
        query = statement("parked_by_outage", far_side=caller.far_side, since=standing.opened_at, **where)
        fetch = partial(self._projections.database.fetch, query)
        rows = await self._projector.ask(fetch, await self._end_of(caller.workflow))
        return [(run, step, seq) for run, step, seq in rows]

    async def _end_of(self, workflow: str) -> dict[int, int]:
        partition = self._projector.log.partition_of(workflow)
        return {partition: (await self._projector.log.ends())[partition]}
