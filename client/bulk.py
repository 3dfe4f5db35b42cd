"""One operation on many incomplete executions: an order for each run, and a report on each record."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from ..core.commands import DiscardRecords, ResumeRecords, Seen
from ..core.errors import RefusedError
from ..core.events import CommandAccepted
from ..core.plan import Plan
from ..projections.incomplete import OPEN
from ..projections.incomplete import Incomplete as RecordRow
from ..projections.runs import Run as RunRow
from .operations import Progress, ended, run_row
from .pages import chunks
from .resumes import rehearse, sendable
from .session import Session
from .shapes import RecordResult, RecordsReport
from .store import Store
from .tasks import for_each

Compose = Callable[[RunRow, tuple[Seen, ...]], Awaitable[tuple[ResumeRecords | DiscardRecords, Plan | None]]]
"""Makes the order for some records of a run, and gives the plan that it names."""

_RUNS_AT_ONCE = 16
_LOOK_SECONDS = 0.25
_RECORDS_PER_QUERY = 10_000


class _Record(NamedTuple):
    seen: Seen
    result: RecordResult


class Bulk:
    def __init__(self, session: Session, store: Store, *, named: bool) -> None:
        self._session = session
        self._store = store
        self._named = named
        self._by_run: dict[str, list[_Record]] = {}
        self._results: dict[str, RecordResult] = {}
        self._under_way: set[str] = set()  # runs that had not ended before the operation
        self._refusal: RefusedError | None = None

    @property
    def size(self) -> int:
        return len(self._results)

    def add(self, row: RecordRow) -> None:
        result = self._results[row.id] = {
            "id": row.id,
            "run": row.run,
            "workflow": row.workflow,
            "node": row.node,
            "bundle": list(row.bundle),
            "status": row.status,
            "skipped": None,
        }
        self._by_run.setdefault(row.run, []).append(_Record(Seen(row.step, row.attempts), result))
        if row.run_status in ("queued", "running"):
            self._under_way.add(row.run)

    async def preview(self, compose: Compose, chunk_size: int) -> RecordsReport:
        """What the engine would decide. Nothing is written."""
        histories = self._store.histories()
        for run, records in self._by_run.items():
            row, state = await run_row(self._store, run), await histories.run(run)
            for chunk in chunks(records, chunk_size):
                try:
                    decision, refusal = rehearse(state, *await compose(row, _seen(chunk)))
                    self._skip(chunk, decision.skipped, refusal)
                except RefusedError as error:
                    self._skip(chunk, {}, error)
        return self._report(dry_run=True)

    async def execute(
        self, compose: Compose, chunk_size: int, detach: bool, progress: Progress | None
    ) -> RecordsReport:
        sent = 0

        async def send(run: str) -> None:
            nonlocal sent
            for chunk in chunks(self._by_run[run], chunk_size):
                await self._send(compose, run, chunk, detach)
                sent += len(chunk)
                if progress and detach:
                    progress(sent, self.size)

        if progress:
            progress(0, self.size)
        await for_each(self._by_run, send, _RUNS_AT_ONCE)
        if not detach:
            await self._await_outcome(progress)
        await self._refresh(list(self._results))
        return self._report(dry_run=False)

    async def _send(self, compose: Compose, run: str, chunk: Sequence[_Record], detach: bool) -> None:
        store, follows_own = self._store, chunk[0] is not self._by_run[run][0]
        while True:
            try:
                order, plan = await compose(await run_row(store, run), _seen(chunk))
            except RefusedError as refusal:
                return self._skip(chunk, {}, refusal)
            try:
                await self._session.require_engine()
                answer = await self._session.order(
                    await sendable(order, store.payloads) if isinstance(order, ResumeRecords) else order
                )
            except RefusedError as refusal:
                if refusal.code == "running" and follows_own and not detach:
                    # The pass that an earlier chunk began is just ending.
                    follows_own = False
                    await self._await_runs({run})
                    continue
                # A rejection gives only the first record's reason.
                state = await store.histories().run(run) if len(chunk) > 1 else None
                return self._skip(chunk, rehearse(state, order, plan)[0].skipped if state else {}, refusal)
            if not detach:
                self._session.release()
            assert isinstance(answer, CommandAccepted)
            return self._skip(chunk, answer.skipped, None)

    def _skip(self, chunk: Sequence[_Record], reasons: dict[str, str], refusal: RefusedError | None) -> None:
        self._refusal = self._refusal or refusal
        for _, result in chunk:
            result["skipped"] = reasons.get(result["id"]) or (str(refusal) if refusal else None)

    async def _await_outcome(self, progress: Progress | None) -> None:
        """Wait for the passes that were begun. Of a run that was going on elsewhere, only for the records."""
        moving = {record: each["run"] for record, each in self._results.items() if not each["skipped"]}
        runs = set(moving.values())
        elsewhere = {run for run in runs & self._under_way if not await self._session.executes(run)}
        due_at = 0.0

        async def look_at_records() -> None:
            nonlocal due_at
            began_at = time.monotonic()
            if not (progress or elsewhere) or began_at < due_at:
                return
            await self._refresh(list(moving))
            for record in [record for record in moving if self._results[record]["status"] != "running"]:
                del moving[record]
            runs.difference_update(elsewhere - set(moving.values()))
            if progress:
                progress(self.size - len(moving), self.size)
            # Counting many records must not take the processor from the engine that works on them.
            due_at = time.monotonic() + max(_LOOK_SECONDS, 20 * (time.monotonic() - began_at))

        await self._await_runs(runs, look_at_records)
        if progress:
            progress(self.size, self.size)

    async def _await_runs(self, runs: set[str], also: Callable[[], Awaitable[None]] | None = None) -> None:
        async def look() -> bool | None:
            if also:
                await also()
            # They end roughly in the order in which they were sent, so a few tell whether to ask for more.
            for some in chunks([run for run in self._by_run if run in runs], _RUNS_AT_ONCE * 8):
                runs.difference_update(await ended(self._store, some))
                if not runs.isdisjoint(some):
                    break
            return not runs or None

        await self._session.until(look, runs)

    async def _refresh(self, records: Sequence[str]) -> None:
        for some in chunks(records, _RECORDS_PER_QUERY):
            for record, status in (await self._store.projections.incomplete.statuses(some)).items():
                self._results[record]["status"] = status

    def _report(self, *, dry_run: bool) -> RecordsReport:
        records = list(self._results.values())
        skipped = sum(record["skipped"] is not None for record in records)
        if self._named and skipped == len(records) and self._refusal:
            raise self._refusal
        return {
            "dryRun": dry_run,
            "accepted": len(records) - skipped,
            "skipped": skipped,
            "open": sum(record["status"] in OPEN for record in records),
            "records": records,
        }


def _seen(chunk: Sequence[_Record]) -> tuple[Seen, ...]:
    return tuple(record.seen for record in chunk)
