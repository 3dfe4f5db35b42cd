"""Missed runs: looking at them, and starting or discarding them."""

from collections.abc import Sequence
from contextlib import aclosing
from functools import partial
from typing import get_args

from ..core.commands import DiscardMissed, MissedOrder, StartMissed
from ..core.errors import RefusedError
from ..core.events import CommandRejected, MissedReason, MissedRunStarted
from ..core.ids import missed_stream
from ..projections import paging
from ..projections.missed import STILL_MISSED, MissedFilter, MissedStatus
from ..projections.missed import Missed as MissedRow
from ..projections.runs import RunFilter
from . import inputs, views
from .filters import check_limit, check_words
from .operations import Operations, Progress, ended
from .pages import chunks
from .session import new_id
from .shapes import Missed, MissedReport, MissedResult, Page, Run
from .store import Store

Selection = Sequence[str] | MissedFilter
"""Ids or their unique prefixes, or all the missed runs that pass a filter."""

LONGEST_RANGE = 1000
"""A longer range is started only with a limit, which says how many runs are meant."""

_ORDERS_AT_ONCE = 200


class MissedRuns(Operations):
    """Those that are closed are skipped and listed. If all that were named by id are, that is refused."""

    async def show(self, missed: str) -> Missed:
        [row] = await _select(await self._session.store(), [missed], None)
        return views.missed_run(row)

    async def start(
        self,
        which: Selection,
        *,
        limit: int | None = None,
        reason: str | None = None,
        dry_run: bool = False,
        detach: bool = False,
        progress: Progress | None = None,
    ) -> MissedReport:
        """Start at most `limit` firings, the earliest first, and wait for their runs unless `detach`."""
        store, reason = await self._session.store(), inputs.checked_reason(reason)
        rows: list[MissedRow] = []
        orders: list[StartMissed] = []
        for row in await _select(store, which, limit):
            if len(orders) == limit:
                break
            rows.append(row)
            if row.status != "missed":
                continue
            if limit is None and row.count > LONGEST_RANGE:
                raise RefusedError(
                    f"Missed run {row.id} is a range of {row.count:,} firings. "
                    "Say how many to start with --limit.",
                    "limit",
                )
            start = partial(
                StartMissed, workflow=row.workflow, missed=row.id, actor=self._actor, reason=reason
            )
            counts = range(row.count, 0, -1)[: None if limit is None else limit - len(orders)]
            orders += [start(id=new_id(), seen_count=count) for count in counts]
        report, accepted = await self._carry_out(store, which, rows, orders, dry_run)
        report["firings"] = len(accepted)
        if not dry_run:
            runs = await _runs_started(store, [order for order in orders if order.id in accepted], report)
            report["runs"] = await self._await_runs(store, runs, detach, progress)
        return report

    async def discard(
        self, which: Selection, *, limit: int | None = None, reason: str | None = None, dry_run: bool = False
    ) -> MissedReport:
        """Give up at most `limit` missed runs, each with all the firings that it has left."""
        store, reason = await self._session.store(), inputs.checked_reason(reason)
        rows = await _select(store, which, limit)
        discard = partial(DiscardMissed, actor=self._actor, reason=reason)
        waiting = [row for row in rows if row.status == "missed"]
        orders = [discard(id=new_id(), workflow=row.workflow, missed=row.id) for row in waiting]
        report, accepted = await self._carry_out(store, which, rows, orders, dry_run)
        report["firings"] = sum(
            row.count for row, order in zip(waiting, orders, strict=True) if order.id in accepted
        )
        return report

    async def _carry_out(
        self,
        store: Store,
        which: Selection,
        rows: Sequence[MissedRow],
        orders: Sequence[MissedOrder],
        dry_run: bool,
    ) -> tuple[MissedReport, set[str]]:
        """The report so far, and the ids of the orders that were accepted."""
        refusals = {
            row.id: RefusedError(f"missed run {row.id} has already been {row.status}", "closed")
            for row in rows
            if row.status != "missed"
        }
        accepted = {order.id for order in orders}
        for some in () if dry_run else chunks(orders, _ORDERS_AT_ONCE):
            for order, answer in zip(some, await self._session.submit(some), strict=True):
                if isinstance(answer, CommandRejected):
                    accepted.remove(order.id)
                    refusals.setdefault(order.missed, RefusedError(answer.message, answer.code))
        if refusals and not accepted and not isinstance(which, MissedFilter):
            raise next(iter(refusals.values()))
        results: list[MissedResult] = [
            {**views.missed_run(row), "skipped": str(refusals[row.id]) if row.id in refusals else None}
            for ids in chunks([row.id for row in rows])
            async for row in paging.every(
                store.projections.missed.page, MissedFilter(ids=tuple(ids), statuses=())
            )
        ]
        return {
            "dryRun": dry_run,
            "firings": 0,
            "skipped": len(refusals),
            "missed": results,
            "runs": [],
        }, accepted

    async def _await_runs(
        self, store: Store, runs: Sequence[str], detach: bool, progress: Progress | None
    ) -> list[Run]:
        unborn, unfinished = set(runs), set(runs)

        async def all_exist() -> bool | None:
            unborn.difference_update(await store.projections.runs.statuses(unborn))
            return not unborn or None

        async def all_ended() -> bool | None:
            unfinished.difference_update(await ended(store, unfinished))
            if progress:
                progress(len(runs) - len(unfinished), len(runs))
            return not unfinished or None

        # Embedded, the receipt comes first, and this process's engine must stay until the runs exist.
        await self._session.answered(all_exist)
        if not detach:
            await self._session.until(all_ended, unfinished)
        found: dict[str, Run] = {}
        for some in chunks(runs):
            rows = await store.projections.runs.page(RunFilter(ids=tuple(some)), limit=len(some))
            found |= {run["id"]: run for run in (await views.page(store.payloads, rows, views.run))["items"]}
        return [found[run] for run in runs]

    async def list(
        self,
        only: MissedFilter = STILL_MISSED,
        *,
        newest_first: bool = False,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Missed]:
        """By default those that wait for a decision, in the order in which they should have run."""
        missed = (await self._session.store()).projections.missed
        found = await missed.page(_checked(only), newest_first=newest_first, limit=limit, cursor=cursor)
        return {"items": [views.missed_run(row) for row in found.items], "cursor": found.cursor}


def _checked(only: MissedFilter) -> MissedFilter:
    check_words("status of a missed run", only.statuses, get_args(MissedStatus))
    check_words("reason for a missed run", [only.reason], get_args(MissedReason))
    return only


async def _select(store: Store, which: Selection, limit: int | None) -> list[MissedRow]:
    check_limit(limit)
    missed = store.projections.missed
    if not isinstance(which, MissedFilter):
        ids = [await missed.resolve(prefix) for prefix in ([which] if isinstance(which, str) else which)]
        if not ids:
            raise RefusedError("No missed run was named.")
        which = MissedFilter(ids=tuple(ids), statuses=())
    selected: list[MissedRow] = []
    async with aclosing(paging.every(missed.page, _checked(which))) as rows:
        async for row in rows:
            selected.append(row)
            if len(selected) == limit:
                break
    return selected


async def _runs_started(store: Store, orders: Sequence[StartMissed], report: MissedReport) -> list[str]:
    """The run of each order. A row names only the last one of a range, and its history the others."""
    runs = {(each["id"], 0): each["run"] for each in report["missed"] if each["status"] == "started"}
    for missed in {order.missed for order in orders if order.seen_count != 1}:
        async for event in paging.every(store.projections.events.page, missed_stream(missed)):
            if isinstance(event.body, MissedRunStarted):
                runs[missed, event.body.remaining] = event.body.started_run
    return [run for order in orders if (run := runs[order.missed, (order.seen_count or 1) - 1])]
