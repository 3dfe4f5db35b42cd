"""From the names that callers give to the rows that they stand for."""

import re
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from ...core.errors import RefusedError
from ...core.events import ENDED
from ...projections.incomplete import IncompleteExecutions, IncompleteFilter
from ...projections.missed import MissedFilter, MissedRuns
from ...projections.paging import chunks, every
from ...projections.runs import Run as RunRow
from ...projections.runs import RunFilter
from ...projections.workflows import Workflow as WorkflowRow
from ...service.orders import new_id
from ...service.store import Store

_Filter = IncompleteFilter | MissedFilter


def name_and_seen(name: str) -> tuple[str, int | None]:
    """`NAME@SEQ` is something as it was when its `seq` was that."""
    bare, at, seq = name.partition("@")
    if at and not re.fullmatch(r"[0-9]{1,18}", seq):
        raise RefusedError(
            f"In {name[:200]!r}, what follows the @ must be the `seq` that was seen.", "bad-input"
        )
    return bare, int(seq) if at else None


def seen_of(name: str, seq_now: int) -> int:
    """What an order is pinned to: what its sender saw, or else the state in which it is received."""
    seen = name_and_seen(name)[1]
    return seq_now if seen is None else min(seen, seq_now)


def order_about(run: RunRow, seen: int, actor: str, reason: str | None) -> dict[str, Any]:
    """The fields that every order about a run has."""
    return {
        "id": new_id(),
        "workflow": run.workflow,
        "run": run.id,
        "seen": seen,
        "actor": actor,
        "reason": reason,
    }


async def selected(
    table: IncompleteExecutions | MissedRuns,
    which: Sequence[str] | _Filter,
    anything: _Filter,
    limit: int | None,
    noun: str,
) -> list[tuple[Any, int]]:
    """What a bulk order is about, each with the `seq` at which it was seen. `anything` passes every row."""
    if isinstance(which, Sequence):
        if not which:
            raise RefusedError(f"No {noun} was named.")
        only, names = anything, {await table.resolve(name_and_seen(name)[0]): name for name in which}
    else:
        only, names = which, {name_and_seen(name)[0]: name for name in which.ids or ()}
    found: list[tuple[Any, int]] = []
    rows: AsyncGenerator[Any, None] = every(table.page, replace(only, ids=tuple(names) or only.ids))
    async with aclosing(rows):
        async for row in rows:
            found.append((row, seen_of(names.get(row.id, ""), row.seq)))
            if len(found) == limit:
                break
    return found


async def run_row(store: Store, name: str) -> RunRow:
    runs, prefix = store.projections.runs, name_and_seen(name)[0]
    row = await runs.get(prefix) or await runs.get(await runs.resolve(prefix))
    if row is None:
        raise RefusedError(f"There is no run {prefix}.", "not-found")
    return row


async def run_rows(store: Store, runs: Sequence[str]) -> list[RunRow]:
    """By whole ids of runs that exist, in that order."""
    pages = (every(store.projections.runs.page, RunFilter(ids=tuple(some))) for some in chunks(runs))
    found = {row.id: row for rows in pages async for row in rows}
    return [found[run] for run in runs]


async def workflow_row(store: Store, name: str) -> WorkflowRow:
    row = await store.projections.workflows.get(name_and_seen(name)[0])
    if row is None:
        names = [each.name for each in await store.projections.workflows.deployed()]
        others = f" Deployed: {', '.join(names[:20])}{' and more' if names[20:] else ''}." if names else ""
        raise RefusedError(f"No workflow {name[:200]!r} is deployed.{others}", "not-found")
    return row


async def ended(store: Store, runs: Collection[str]) -> set[str]:
    statuses = await store.projections.runs.statuses(runs)
    return {run for run, status in statuses.items() if status in ENDED}
