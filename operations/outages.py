"""Outages, and the steps that wait for far sides."""

from dataclasses import replace
from typing import Annotated, get_args

from typing_extensions import TypedDict

from ..core.events import Phase
from ..log.clock import wall_clock
from ..projections.outages import ALL_OUTAGES, OutageEnding, OutageFilter, OutageStatus
from ..projections.paging import Page
from .answers.rows import Time, view
from .arguments.far_sides import far_side_named
from .arguments.filters import IDS, WHEN, statuses
from .arguments.keys import Cursor, Limit
from .declaration.operation import Noun, operation
from .declaration.parameters import Fields, Key
from .runs.lists import HeldSteps


class OutageNode(TypedDict):
    """A node that the outage has held, or with `asks` its `reconcile`. `held` is whether it still is."""

    workflow: str
    node: str
    phase: Phase
    connection: str | None
    asks: bool
    held: bool
    since: Time


class Outage(TypedDict):
    """`held` is how many steps it holds now, and `heldInAll` how many it has held. `why` is why it ended."""

    id: str
    farSide: str
    status: OutageStatus
    beganAt: Time
    endedAt: Time | None
    why: OutageEnding | None
    held: int
    heldInAll: int
    nodes: list[OutageNode]
    seq: int


class HeldGroup(HeldSteps):
    """The held steps of one node. `run` is one of the `runs` that they are in."""

    workflow: str
    node: str
    runs: int
    run: str


_KEYS = {
    "ids": IDS,
    "statuses": statuses("an outage", get_args(OutageStatus)),
    "far_side": Key("An origin, or the name of a connection."),
    "since": WHEN,
}
OnlyOutages = Annotated[OutageFilter, Fields("OutageConditions", OutageFilter, _KEYS)]


class Outages(Noun):
    tag = "far sides"

    @operation("show_outage", "GET /outages/{outage}", "viewer")
    async def show(self, outage: str) -> Outage:
        outages = (await self._store()).projections.outages
        only = OutageFilter(ids=(await outages.resolve(outage),))
        return view(Outage, (await outages.page(only, now=wall_clock()))["items"][0])

    @operation("group_held_steps", "GET /held-steps", "viewer")
    async def held(self) -> list[HeldGroup]:
        """The steps that an outage or an operator holds now, by node, the largest group first."""
        return [view(HeldGroup, row) for row in await (await self._store()).projections.outages.held()]

    @operation("list_outages", "GET /outages", "viewer")
    async def list(
        self, only: OnlyOutages = ALL_OUTAGES, *, limit: Limit = 50, cursor: Cursor = None
    ) -> Page[Outage]:
        """The open ones and then the others, each newest first."""
        store = await self._store()
        if only.far_side is not None:
            only = replace(only, far_side=await far_side_named(store, only.far_side))
        found = await store.projections.outages.page(only, now=wall_clock(), limit=limit, cursor=cursor)
        return {"items": [view(Outage, row) for row in found["items"]], "cursor": found["cursor"]}
