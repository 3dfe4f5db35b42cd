"""Missed runs: looking at them, and starting or discarding them."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import get_args

from ..core.commands import DiscardMissed, MissedOrder, StartMissed
from ..core.errors import RefusedError
from ..core.events import CommandRejected, MissedReason, MissedRunStarted
from ..core.ids import missed_stream
from ..core.missed import partly_started
from ..projections import paging
from ..projections.missed import STILL_MISSED, MissedFilter, MissedStatus
from ..projections.missed import Missed as MissedRow
from ..projections.runs import RunFilter
from . import inputs, views
from .filters import check_limit, check_words
from .operations import Operations, Progress, ended, name_and_seen, resolved, seen_of
from .pages import chunks
from .session import new_id
from .shapes import Missed, MissedReport, MissedResult, Page, Run
from .store import Store

Selection = Sequence[str] | MissedFilter
"""Ids or their unique prefixes, or all the missed runs that pass a filter. An id may say what was seen."""

LONGEST_RANGE = 1000
"""A longer range is started only with a limit, which says how many runs are meant."""

_Selected = tuple[MissedRow, int]
"""With the `seq` at which it was seen."""


class MissedRuns(Operations):
    """Those that are closed are skipped and listed. If all that were named by id are, that is refused."""

    async def show(self, missed: str) -> Missed:
        [(row, _)] = await _select(await self._session.store(), [missed], None)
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
        rows: list[_Selected] = []
        orders: list[StartMissed] = []
        for row, seen in await _select(store, which, limit):
            if len(orders) == limit:
                break
            rows.append((row, seen))
            # Each start is one event, so these are the firings that were seen.
            count = (row.count if row.status == "missed" else 0) + row.seq - seen
            if limit is None and count > LONGEST_RANGE:
                raise RefusedError(
                    f"Missed run {row.id} is a range of {count:,} firings. "
                    "Say how many to start with --limit.",
                    "limit",
                )
            start = partial(
                StartMissed, workflow=row.workflow, missed=row.id, actor=self._actor, reason=reason
            )
            seqs = range(seen, seen + count)[: None if limit is None else limit - len(orders)]
            orders += [start(id=new_id(), seen=seq) for seq in seqs]
        report, accepted = await self._carry_out(store, which, rows, orders, dry_run)
        report["firings"] = len(accepted)
        if not dry_run:
            report["runs"] = await self._await_runs(
                store, await _runs_started(store, accepted), detach, progress
            )
        return report

    async def discard(
        self, which: Selection, *, limit: int | None = None, reason: str | None = None, dry_run: bool = False
    ) -> MissedReport:
        """Give up at most `limit` missed runs, each with all the firings that it has left."""
        store, reason = await self._session.store(), inputs.checked_reason(reason)
        rows = await _select(store, which, limit)
        discard = partial(DiscardMissed, actor=self._actor, reason=reason)
        orders = [discard(id=new_id(), workflow=row.workflow, missed=row.id, seen=seen) for row, seen in rows]
        report, accepted = await self._carry_out(store, which, rows, orders, dry_run)
        counts = {row.id: row.count for row, _ in rows}
        report["firings"] = sum(counts[order.missed] for order in accepted)
        return report

    async def _carry_out(
        self,
        store: Store,
        which: Selection,
        selected: Sequence[_Selected],
        orders: Sequence[MissedOrder],
        dry_run: bool,
    ) -> tuple[MissedReport, list[MissedOrder]]:
        """The report so far, and the orders that were accepted. They go into the log in one write."""
        refusals: dict[str, RefusedError] = {}
        for row, seen in selected:
            if row.status != "missed":
                refusals[row.id] = RefusedError(
                    f"missed run {row.id} has already been {row.status}", "closed"
                )
            elif seen < row.seq:
                refusals[row.id] = RefusedError(f"{partly_started(row.id)} in the meantime", "stale")
        accepted = sent = [order for order in orders if order.missed not in refusals]
        if sent and not dry_run:
            accepted = []
            for order, answer in zip(sent, await self._session.submit(sent), strict=True):
                if isinstance(answer, CommandRejected):
                    refusals.setdefault(order.missed, RefusedError(answer.message, answer.code))
                else:
                    accepted.append(order)
        if refusals and not accepted and not isinstance(which, MissedFilter):
            raise next(iter(refusals.values()))
        results: list[MissedResult] = [
            {**views.missed_run(row), "skipped": str(refusals[row.id]) if row.id in refusals else None}
            for ids in chunks([row.id for row, _ in selected])
            async for row in paging.every(
                store.projections.missed.page, MissedFilter(ids=tuple(ids), statuses=())
            )
        ]
        report: MissedReport = {
            "dryRun": dry_run,
            "firings": 0,
            "skipped": len(refusals),
            "missed": results,
            "runs": [],
        }
        return report, accepted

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


async def _select(store: Store, which: Selection, limit: int | None) -> list[_Selected]:
    check_limit(limit)
    missed = store.projections.missed
    if isinstance(which, MissedFilter):
        names = {name_and_seen(name)[0]: name for name in which.ids or ()}
    else:
        names = await resolved(missed.resolve, which, "missed run")
        which = MissedFilter(statuses=())
    selected: list[_Selected] = []
    async with aclosing(
        paging.every(missed.page, replace(_checked(which), ids=tuple(names) or which.ids))
    ) as rows:
        async for row in rows:
            selected.append((row, seen_of(names.get(row.id, ""), row.seq)))
            if len(selected) == limit:
                break
    return selected


async def _runs_started(store: Store, orders: Sequence[MissedOrder]) -> list[str]:
    """The run of each order, which is in the event after the one that it saw."""
    runs = {}
    for missed in {order.missed for order in orders}:
        async for event in paging.every(store.projections.events.page, missed_stream(missed)):
            if isinstance(event.body, MissedRunStarted):
                runs[missed, event.seq - 1] = event.body.started_run
    return [runs[order.missed, order.seen or 0] for order in orders]
