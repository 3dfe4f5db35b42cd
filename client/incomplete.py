"""The queue of incomplete executions: looking at its records, and resuming or discarding them."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Literal, get_args

from ..core.commands import MAX_RECORDS, DiscardRecords, ResumeRecords, Seen
from ..core.errors import RefusedError
from ..core.failure import Effect, Kind
from ..core.plan import Plan
from ..core.values import INLINE_LIMIT_BYTES, weight
from ..projections import paging
from ..projections.incomplete import OPEN_RECORDS, IncompleteFilter, RecordStatus
from ..projections.incomplete import Incomplete as RecordRow
from ..projections.runs import Run as RunRow
from . import children, definitions, inputs, views
from .bulk import Bulk, Compose
from .definitions import Definition
from .filters import check_cause, check_limit, check_words
from .operations import Operations, Progress, name_and_seen, resolved, seen_of
from .resumes import Correction
from .session import new_id
from .shapes import Cause, Edit, Incomplete, IncompleteDetail, Page, RecordsReport
from .store import Store
from .values import shown

Selection = Sequence[str] | IncompleteFilter
"""Ids or their unique prefixes, or all the records that pass a filter. An id may say what was seen."""

_REPEATED_BYTES = 4 * 1024 * 1024
"""How much an order may make the engine write by repeating its edit or its reason for each record."""


class IncompleteExecutions(Operations):
    """Records that cannot be resumed or discarded are skipped and listed.

    Where they were named by id and none can be, that is a `RefusedError`.
    """

    async def show(self, record: str) -> IncompleteDetail:
        store = await self._session.store()
        row = await _row(store, record)
        history = paging.every(partial(store.projections.events.page, step=row.step), row.run)
        events = [event async for event in history]
        attempts = await shown(store.payloads, partial(views.attempts, events))
        found = await shown(store.payloads, partial(views.record, row), whole=True)
        orders = await store.projections.incomplete.resumptions(row)
        resumes = await shown(store.payloads, lambda read: [views.resumption(each, read) for each in orders])
        return {**found, "history": attempts, "resumes": resumes}

    async def groups(self, only: IncompleteFilter = OPEN_RECORDS) -> list[Cause]:
        """The records by cause, the largest group first."""
        store = await self._session.store()
        return list(map(views.cause, await store.projections.incomplete.groups(await _checked(store, only))))

    async def resume(
        self,
        which: Selection,
        *,
        limit: int | None = None,
        definition: "Definition | None" = None,
        same_revision: bool = False,
        edit: Edit | None = None,
        force: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
        detach: bool = False,
        progress: Progress | None = None,
    ) -> RecordsReport:
        """Run parked steps again, the oldest run first, and wait for the outcome unless `detach`."""
        session, reason = self._session, inputs.checked_reason(reason)
        correction = await Correction.of(session, definition, same_revision, edit)
        store = await session.store()
        bulk = await self._select(store, which, limit)

        async def compose(run: RunRow, records: Sequence[RecordRow], seen: int) -> tuple[ResumeRecords, Plan]:
            plan = await correction.plan_for(store, run)
            order = ResumeRecords(
                id=new_id(),
                workflow=run.workflow,
                run=run.id,
                seen=seen,
                records=tuple(Seen(record.step) for record in records),
                force=force,
                actor=self._actor,
                reason=reason,
            )
            return await correction.applied(session, order, run, plan, records[0]), plan

        if correction.definition is not None and bulk.size and not dry_run:
            await definitions.record(session, correction.definition, self._actor)
        edit_bytes = sum(min(weight(value), INLINE_LIMIT_BYTES) for value in correction.edits.values())
        chunk_size = 1 if correction.has_masks else _chunk_size(edit_bytes, reason)
        return await _carry_out(bulk, compose, chunk_size, dry_run, detach, progress)

    async def discard(
        self,
        which: Selection,
        *,
        limit: int | None = None,
        choice: Literal["commit", "rollback"] | None = None,
        reason: str | None = None,
        dry_run: bool = False,
        detach: bool = False,
        progress: Progress | None = None,
    ) -> RecordsReport:
        """Give parked steps up. `choice` is for the steps before them that await a confirm or an undo."""
        check_words("choice", [choice], ("commit", "rollback"))
        reason = inputs.checked_reason(reason)
        store = await self._session.store()
        bulk = await self._select(store, which, limit)

        async def compose(
            run: RunRow, records: Sequence[RecordRow], seen: int
        ) -> tuple[DiscardRecords, None]:
            plan = (await store.revision(run.revision)).plan
            order = DiscardRecords(
                id=new_id(),
                workflow=run.workflow,
                run=run.id,
                seen=seen,
                records=tuple(Seen(record.step) for record in records),
                choice=choice,
                spent_calls=tuple(await children.spent_for_relatives(store, run.id, plan)),
                actor=self._actor,
                reason=reason,
            )
            return order, None

        return await _carry_out(bulk, compose, _chunk_size(0, reason), dry_run, detach, progress)

    async def _select(self, store: Store, which: Selection, limit: int | None) -> Bulk:
        check_limit(limit)
        queue, named = store.projections.incomplete, not isinstance(which, IncompleteFilter)
        if isinstance(which, IncompleteFilter):
            only = await _checked(store, which)
            names = {name_and_seen(name)[0]: name for name in only.ids or ()}
        else:
            names = await resolved(queue.resolve, which, "incomplete execution")
            only = IncompleteFilter(ids=(), statuses=())
        bulk = Bulk(self._session, store, named=named)
        async with aclosing(paging.every(queue.page, replace(only, ids=tuple(names) or only.ids))) as rows:
            async for row in rows:
                bulk.add(row, seen_of(names.get(row.id, ""), row.seq))
                if bulk.size == limit:
                    break
        return bulk

    async def list(
        self,
        only: IncompleteFilter = OPEN_RECORDS,
        *,
        newest_first: bool = False,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Incomplete]:
        """By default the open records, in the order in which a bulk resume takes them."""
        store = await self._session.store()
        found = await store.projections.incomplete.page(
            await _checked(store, only), newest_first=newest_first, limit=limit, cursor=cursor
        )
        return await views.page(store.payloads, found, views.record)


async def _carry_out(
    bulk: Bulk, compose: Compose, chunk_size: int, dry_run: bool, detach: bool, progress: Progress | None
) -> RecordsReport:
    if dry_run:
        return await bulk.preview(compose, chunk_size)
    return await bulk.execute(compose, chunk_size, detach, progress)


def _chunk_size(edit_bytes: int, reason: str | None) -> int:
    return min(MAX_RECORDS, _REPEATED_BYTES // (edit_bytes + 4 * len(reason or "") + 1))


async def _row(store: Store, prefix: str) -> RecordRow:
    row = await store.projections.incomplete.get(
        await store.projections.incomplete.resolve(name_and_seen(prefix)[0])
    )
    if row is None:
        raise RefusedError(f"There is no incomplete execution {prefix}.", "not-found")
    return row


async def _checked(store: Store, only: IncompleteFilter) -> IncompleteFilter:
    check_words("status of an incomplete execution", only.statuses, get_args(RecordStatus))
    check_words("kind of failure", [only.kind], get_args(Kind))
    check_words("effect", [only.effect], get_args(Effect))
    check_cause(only.cause)
    return only if only.run is None else replace(only, run=await store.projections.runs.resolve(only.run))
