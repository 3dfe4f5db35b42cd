"""What became of the records of a bulk operation, and of the work that followed each."""

from collections import defaultdict
from collections.abc import Sequence

from typing_extensions import TypedDict

from ...core import errors
from ...projections.incomplete import OPEN, Incomplete
from ...projections.paging import chunks
from ...projections.store import Projections
from ...service.remedies import Wording, worded
from ..answers.rows import view
from .records import RecordBasics

_PER_QUERY = 10_000


class Remedy(TypedDict):
    """What would get a request past its refusal."""

    kind: errors.RemedyKind
    detail: str


class RecordResult(RecordBasics):
    """What became of one record. `skipped` says why it was left alone, if it was, and `remedy` what helps.

    After it was resolved, a later step may have parked, as the record `parkedNext`, or failed the run.
    """

    skipped: str | None
    remedy: Remedy | None
    parkedNext: str | None
    runFailed: bool


class RecordsReport(TypedDict):
    """Of the `records`, `accepted` were taken (in a dry run, would be) and `open` are still open.

    `stoppedLater` were resolved, and then a later step parked or failed the run.
    """

    dryRun: bool
    accepted: int
    skipped: int
    open: int
    stoppedLater: int
    records: list[RecordResult]


def why_skipped(result: RecordResult, wording: Wording) -> str | None:
    remedy = errors.Remedy(**result["remedy"]) if result["remedy"] else None
    return result["skipped"] and worded(result["skipped"], remedy, wording)


class Outcomes:
    def __init__(self, projections: Projections) -> None:
        self.results: dict[str, RecordResult] = {}
        self._projections = projections
        self._seqs: dict[str, int] = {}  # of each run before the operation
        self._companions: set[str] = set()  # undos and confirms, whose runs had failed before

    def add(self, row: Incomplete) -> None:
        result = view(RecordResult, row, skipped=None, remedy=None, parkedNext=None, runFailed=False)
        self.results[row.id] = result
        self._seqs.setdefault(row.run, row.seq)
        if row.phase != "main":
            self._companions.add(row.id)

    async def refresh(self, records: Sequence[str]) -> None:
        for some in chunks(records, _PER_QUERY):
            for record, status in (await self._projections.incomplete.statuses(some)).items():
                self.results[record]["status"] = status

    async def conclude(self) -> None:
        """A record is resolved as soon as its step succeeds, so its bundle may have stopped again since."""
        await self.refresh(list(self.results))
        resolved = defaultdict[str, list[RecordResult]](list)
        for result in self.results.values():
            if result["status"] == "resolved" and not result["skipped"]:
                resolved[result["run"]].append(result)
        for runs in chunks(list(resolved), _PER_QUERY):
            statuses = await self._projections.runs.statuses(runs)
            at, within = dict[tuple[object, ...], str](), dict[tuple[object, ...], str]()
            for record, run, bundle, parked_seq in await self._projections.incomplete.open_places(runs):
                if parked_seq > self._seqs[run] and record not in self.results:
                    at.setdefault((run, *bundle), record)
                    for depth in range(len(bundle) + 1):
                        within.setdefault((run, *bundle[:depth]), record)
            for result in (result for run in runs for result in resolved[run]):
                place = result["run"], *result["bundle"]
                around = (at.get(place[:depth]) for depth in range(len(place), 0, -1))
                result["parkedNext"] = within.get(place) or next(filter(None, around), None)
                failed = statuses[result["run"]] == "failed"
                result["runFailed"] = failed and result["id"] not in self._companions

    def report(self, *, dry_run: bool) -> RecordsReport:
        records = list(self.results.values())
        skipped = sum(record["skipped"] is not None for record in records)
        return {
            "dryRun": dry_run,
            "accepted": len(records) - skipped,
            "skipped": skipped,
            "open": sum(record["status"] in OPEN for record in records),
            "stoppedLater": sum(bool(record["parkedNext"] or record["runFailed"]) for record in records),
            "records": records,
        }
