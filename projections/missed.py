"""Missed runs."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from typing_extensions import TypedDict

from ..core.clock import Instant, rfc3339
from ..core.events import MissedReason
from ..schemas.codec import decode_event
from .database import Row, model
from .paging import Page
from .queries import Queries

MissedStatus = Literal["missed", "started", "discarded"]


class Decision(TypedDict):
    """The latest order that started or discarded firings of a missed run."""

    at: str
    actor: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class Missed:
    """Of a range, `scheduled_at` and `count` are of the firings left, and `run` is the last one started.

    `decision` is the latest order about it.
    """

    id: str
    workflow: str
    trigger: str
    scheduled_at: Instant
    through: Instant
    count: int
    reason: MissedReason
    status: MissedStatus
    run: str | None
    created_at: Instant
    started: int
    seq: int
    decision: Decision | None


@dataclass(frozen=True, slots=True, kw_only=True)
class MissedFilter:
    """Those that still wait for a decision, unless `statuses` names others or is empty."""

    ids: tuple[str, ...] | None = None
    statuses: tuple[str, ...] = ("missed",)
    workflow: str | None = None
    trigger: str | None = None
    reason: str | None = None
    since: Instant | None = None

    def parameters(self) -> dict[str, Any]:
        return {**asdict(self), "statuses": self.statuses or None}


STILL_MISSED = MissedFilter()


class MissedRuns(Queries):
    async def resolve(self, prefix: str) -> str:
        return await self._complete_id("missed_ids", "missed run", prefix)

    async def page(
        self,
        only: MissedFilter = STILL_MISSED,
        *,
        newest_first: bool = False,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Missed]:
        """By default in the order in which they should have run."""
        parameters = {**only.parameters(), "newest_first": newest_first, "oldest_first": not newest_first}
        order = {"last_at": (3, int), "last_id": (0, str)}
        return await self._page("missed_runs", parameters, _missed, limit, cursor, **order)


def _missed(row: Row) -> Missed:
    *columns, data = row
    if data is None:
        return model(Missed, *columns, None)
    event = decode_event(data)
    order: Any = event.body
    return model(Missed, *columns, Decision(at=rfc3339(event.at), actor=order.actor, reason=order.reason))
