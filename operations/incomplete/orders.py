"""Resuming and discarding incomplete executions."""

from collections.abc import Sequence
from typing import Annotated, Literal

from ...core.commands import MAX_RECORDS, DiscardRecords, ResumeRecords, Seen
from ...core.plan import Plan
from ...core.values import INLINE_LIMIT_BYTES, weight
from ...projections.incomplete import Incomplete as RecordRow
from ...projections.incomplete import IncompleteFilter
from ...projections.runs import Run as RunRow
from .. import definitions
from ..arguments.filters import ids_or, one_of
from ..arguments.keys import AtMost, Detach, Edits, Force, Progress, Reason
from ..arguments.lookup import order_about, selected
from ..declaration.operation import Noun, operation
from ..declaration.parameters import Key
from ..definitions import Definition
from ..resuming.corrections import Correction
from .bulk import Bulk
from .outcomes import RecordsReport
from .records import OnlyRecords, with_whole_run_id

Selection = Annotated[Sequence[str] | IncompleteFilter, ids_or(OnlyRecords)]
_Choice = Annotated[
    Literal["commit", "rollback"] | None,
    Key("For the steps before them that await a confirm or an undo."),
    one_of("choice", ("commit", "rollback")),
]

_REPEATED_BYTES = 4 * 1024 * 1024
"""How much an order may make the engine write by repeating its edit or its reason for each record."""


class RecordOrders(Noun):
    """Records that cannot be resumed or discarded are skipped and listed.

    Where they were named by id and none can be, that is a `RefusedError`.
    """

    tag = "incomplete executions"

    @operation("resume_incomplete", "POST /incomplete/resume", "operator", request="ResumeRecords")
    async def resume(
        self,
        which: Selection,
        *,
        limit: AtMost = None,
        definition: Definition | None = None,
        same_revision: bool = False,
        edit: Edits = None,
        force: Force = False,
        reason: Reason = None,
        dry_run: bool = False,
        detach: Detach = False,
        progress: Progress | None = None,
    ) -> RecordsReport:
        """Run parked steps again, the oldest run first, and wait for the outcome unless `detach`."""
        session = self._session
        correction = await Correction.of(session, definition, same_revision, edit)
        bulk = await self._select(which, limit, correction.plan)

        async def compose(run: RunRow, records: Sequence[RecordRow], seen: int) -> ResumeRecords:
            steps = tuple(Seen(record.step) for record in records)
            order = ResumeRecords(**order_about(run, seen, self._actor, reason), records=steps, force=force)
            return await correction.applied(session, order, run, records[0])

        if correction.definition is not None and bulk.size and not dry_run:
            await definitions.record(session, [correction.definition], self._actor)
        edit_bytes = sum(min(weight(value), INLINE_LIMIT_BYTES) for value in correction.edits.values())
        chunk_size = 1 if correction.has_masks else _chunk_size(edit_bytes, reason)
        return await bulk.carry_out(compose, chunk_size, dry_run, detach, progress)

    @operation("discard_incomplete", "POST /incomplete/discard", "operator", request="DiscardRecords")
    async def discard(
        self,
        which: Selection,
        *,
        limit: AtMost = None,
        choice: _Choice = None,
        reason: Reason = None,
        dry_run: bool = False,
        detach: Detach = False,
        progress: Progress | None = None,
    ) -> RecordsReport:
        """Give parked steps up."""
        bulk = await self._select(which, limit)

        async def compose(run: RunRow, records: Sequence[RecordRow], seen: int) -> DiscardRecords:
            steps = tuple(Seen(record.step) for record in records)
            return DiscardRecords(**order_about(run, seen, self._actor, reason), records=steps, choice=choice)

        return await bulk.carry_out(compose, _chunk_size(0, reason), dry_run, detach, progress)

    async def _select(self, which: Selection, limit: int | None, corrected: Plan | None = None) -> Bulk:
        store = await self._store()
        if isinstance(which, IncompleteFilter):
            which = await with_whole_run_id(store, which)
        bulk = Bulk(self._session, store, corrected, named=not isinstance(which, IncompleteFilter))
        queue, anything = store.projections.incomplete, IncompleteFilter(statuses=())
        for row, seen in await selected(queue, which, anything, limit, "incomplete execution"):
            bulk.add(row, seen)
        return bulk


def _chunk_size(edit_bytes: int, reason: str | None) -> int:
    return min(MAX_RECORDS, _REPEATED_BYTES // (edit_bytes + 4 * len(reason or "") + 1))
