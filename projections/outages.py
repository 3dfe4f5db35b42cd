"""Outages, and the steps that are held."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple

from ..core.clock import Instant
from ..core.events import HeldFor, Phase
from .database import Row, model
from .paging import Page
from .queries import Queries

OutageStatus = Literal["open", "ended"]
OutageEnding = Literal["recovered", "no-traffic"]


@dataclass(frozen=True, slots=True)
class OutageNode:
    workflow: str
    node: str
    phase: Phase
    connection: str | None
    asks: bool
    held: bool
    since: Instant


@dataclass(frozen=True, slots=True)
class Outage:
    id: str
    far_side: str
    began_at: Instant
    ended_at: Instant | None
    why: OutageEnding | None
    held: int
    held_in_all: int
    seq: int
    nodes: tuple[OutageNode, ...]

    @property
    def status(self) -> OutageStatus:
        return "open" if self.ended_at is None else "ended"


@dataclass(frozen=True, slots=True, kw_only=True)
class OutageFilter:
    """`far_side` is an origin or a connection. `since` takes those that were open then, or later."""

    ids: tuple[str, ...] | None = None
    statuses: tuple[str, ...] = ()
    far_side: str | None = None
    workflow: str | None = None
    since: Instant | None = None


class OpenOutage(NamedTuple):
    """An open outage, as one connection meets it, or the nodes that use none."""

    far_side: str
    connection: str | None
    id: str
    held_nodes: int


@dataclass(frozen=True, slots=True)
class HeldGroup:
    far_side: str
    connection: str | None
    why: HeldFor
    workflow: str
    node: str
    steps: int
    runs: int
    run: str
    since: Instant


ALL_OUTAGES = OutageFilter()


class Outages(Queries):
    """What is open depends on `now`, since an outage ends by itself."""

    async def resolve(self, prefix: str) -> str:
        return await self._complete_id("outage_ids", "outage", prefix)

    async def page(
        self, only: OutageFilter = ALL_OUTAGES, *, now: Instant, limit: int = 50, cursor: str | None = None
    ) -> Page[Outage]:
        """The open ones and then the others, each newest first."""
        parameters = asdict(only) | {"now": now, "open": [int(s == "open") for s in only.statuses] or None}
        order = {"last_open": (4, int), "last_at": (2, int), "last_id": (0, str)}
        found = await self._page("outages", parameters, tuple, limit, cursor, **order)
        nodes: defaultdict[str, list[Row]] = defaultdict(list)
        for outage, *columns in await self._rows("outage_nodes", ids=[row[0] for row in found["items"]]):
            nodes[outage].append(columns)
        return {"items": [_outage(row, nodes[row[0]]) for row in found["items"]], "cursor": found["cursor"]}

    async def open(self, now: Instant) -> list[OpenOutage]:
        return [OpenOutage(*row) for row in await self._rows("open_outages", now=now)]

    async def held(self) -> list[HeldGroup]:
        """The largest group first."""
        return [HeldGroup(*row) for row in await self._rows("held_groups")]


def _outage(row: Row, nodes: list[Row]) -> Outage:
    *names, ends_at, is_open, held, held_in_all, seq = row
    why = "no-traffic" if any(held for *_, held, _ in nodes) else "recovered"
    ending = (None, None) if is_open else (ends_at, why)
    judged = tuple(
        model(OutageNode, *place, bool(asks), bool(is_held and is_open), since)
        for *place, asks, is_held, since in nodes
    )
    return model(Outage, *names, *ending, held, held_in_all, seq, judged)
