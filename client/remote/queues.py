"""Incomplete executions and missed runs, through the API."""

from collections.abc import Sequence
from typing import Literal, cast

from ...projections.incomplete import OPEN_RECORDS, IncompleteFilter
from ...projections.missed import STILL_MISSED, MissedFilter
from ..shapes import Cause, Edit, Incomplete, IncompleteDetail, Missed, MissedReport, Page, RecordsReport
from .connection import Operations
from .wire import Definition, correction, segment, selection


class IncompleteExecutions(Operations):
    async def show(self, record: str) -> IncompleteDetail:
        return cast(IncompleteDetail, await self._connection.get(f"incomplete/{segment(record)}"))

    async def groups(self, only: IncompleteFilter = OPEN_RECORDS) -> list[Cause]:
        """The records by cause, the largest group first."""
        return (await self._connection.page("incomplete/groups", only))["items"]

    async def resume(
        self,
        which: Sequence[str] | IncompleteFilter,
        *,
        limit: int | None = None,
        definition: Definition | None = None,
        same_revision: bool = False,
        edit: Edit | None = None,
        force: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
        detach: bool = False,
    ) -> RecordsReport:
        """Run parked steps again, the oldest run first, and wait for the outcome unless `detach`."""
        order = selection(which) | await correction(definition, same_revision, edit)
        report: RecordsReport = await self._connection.post(
            "incomplete/resume",
            **order,
            limit=limit,
            force=force,
            reason=reason,
            dryRun=dry_run,
            detach=detach,
        )
        return report

    async def discard(
        self,
        which: Sequence[str] | IncompleteFilter,
        *,
        limit: int | None = None,
        choice: Literal["commit", "rollback"] | None = None,
        reason: str | None = None,
        dry_run: bool = False,
        detach: bool = False,
    ) -> RecordsReport:
        """Give parked steps up. `choice` is for the steps before them that await a confirm or an undo."""
        order = selection(which) | {"choice": choice}
        report: RecordsReport = await self._connection.post(
            "incomplete/discard", **order, limit=limit, reason=reason, dryRun=dry_run, detach=detach
        )
        return report

    async def list(
        self,
        only: IncompleteFilter = OPEN_RECORDS,
        *,
        newest_first: bool = False,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Incomplete]:
        return await self._connection.page(
            "incomplete", only, newestFirst=newest_first, limit=limit, cursor=cursor
        )


class MissedRuns(Operations):
    async def show(self, missed: str) -> Missed:
        return cast(Missed, await self._connection.get(f"missed/{segment(missed)}"))

    async def start(
        self,
        which: Sequence[str] | MissedFilter,
        *,
        limit: int | None = None,
        reason: str | None = None,
        dry_run: bool = False,
        detach: bool = False,
    ) -> MissedReport:
        """Start at most `limit` firings, the earliest first, and wait for their runs unless `detach`."""
        report: MissedReport = await self._connection.post(
            "missed/start", **selection(which), limit=limit, reason=reason, dryRun=dry_run, detach=detach
        )
        return report

    async def discard(
        self,
        which: Sequence[str] | MissedFilter,
        *,
        limit: int | None = None,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> MissedReport:
        report: MissedReport = await self._connection.post(
            "missed/discard", **selection(which), limit=limit, reason=reason, dryRun=dry_run
        )
        return report

    async def list(
        self,
        only: MissedFilter = STILL_MISSED,
        *,
        newest_first: bool = False,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Missed]:
        return await self._connection.page(
            "missed", only, newestFirst=newest_first, limit=limit, cursor=cursor
        )
