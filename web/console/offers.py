"""What can be resumed once a draft is deployed. Each offer is a form of one of the console's actions."""

from dataclasses import dataclass, replace

from ...client.filters import IncompleteFilter, RunFilter
from ...operations.incomplete.outcomes import RecordResult
from ...operations.incomplete.records import Cause
from ...operations.nouns import Operations
from ...operations.replay.trials import RunQuery
from ...operations.runs.lists import Run
from .dialog import Draft, Occasion

_RUNS = 8
_CAUSES = 6
_REHEARSED_RECORDS = 200
"""Each of their runs is folded while the operator waits. The engine judges every record again."""


@dataclass(frozen=True, slots=True)
class RunOffer:
    """A failed run. `misfit` says why it cannot go on with the new revision."""

    run: Run
    misfit: str | None


@dataclass(frozen=True, slots=True)
class RecordsOffer:
    """The open records that `query` selects, `seen` as they are now. A rehearsal has `skipped` some."""

    query: dict[str, str]
    causes: list[Cause]
    seen: list[str]
    rehearsed: int
    skipped: list[RecordResult]
    from_files: bool

    @property
    def needing_force(self) -> int:
        return sum(cause["needingForce"] for cause in self.causes)


Offer = RunOffer | RecordsOffer


@dataclass(frozen=True, slots=True)
class Offers:
    """`first` are for the failure that the editor was opened for."""

    first: list[Offer]
    others: list[Offer]
    more_runs: bool
    more_causes: int


async def offers_for(client: Operations, draft: Draft, occasion: Occasion) -> Offers:
    own, cause = occasion.run, occasion.cause
    failed = RunFilter(workflow=draft.name, statuses=("failed",), not_retried=True)
    wanted = [replace(failed, ids=(own["id"],))] if own else []
    wanted += [replace(failed, cause=cause)] if cause else []
    first_runs = await _runs(client, wanted)
    runs = list((first_runs | await _runs(client, [failed])).values())
    run_offers = await _run_offers(client, draft, [run for run in runs if not run["erased"]][:_RUNS])

    causes = [each["cause"] for each in await client.incomplete.groups(IncompleteFilter(workflow=draft.name))]
    of_cause = await _records_offer(client, draft, cause=cause) if cause in causes else None
    # The records of a failed run go on with it. With a cause, the run is only an example of that.
    of_run = None
    if own and not cause and own["id"] not in first_runs:
        of_run = await _records_offer(client, draft, run=own["id"])
    rest = [each for each in causes if each != cause]
    other_records = [await _records_offer(client, draft, cause=each) for each in rest[:_CAUSES]]
    if of_run:
        other_records = [each for each in other_records if each and each.seen != of_run.seen]
    first: list[Offer] = [each for each in run_offers if own and each.run["id"] == own["id"]]
    first += filter(None, (of_run, of_cause))
    first += [each for each in run_offers if each.run["id"] in first_runs and each not in first]
    others: list[Offer] = [*filter(None, other_records), *(each for each in run_offers if each not in first)]
    return Offers(first, others, len(runs) > _RUNS, len(rest[_CAUSES:]))


async def _runs(client: Operations, filters: list[RunFilter]) -> dict[str, Run]:
    pages = [await client.runs.list(only, limit=_RUNS + 1, brief=True) for only in filters]
    return {run["id"]: run for page in pages for run in page["items"]}


async def _run_offers(client: Operations, draft: Draft, runs: list[Run]) -> list[RunOffer]:
    if not runs:
        return []
    query = RunQuery(RunFilter(ids=tuple(run["id"] for run in runs)), len(runs))
    misfits = {
        each["id"]: each["misfit"] for each in (await client.replay.trial_page(draft.text, query))["items"]
    }
    return [RunOffer(run, misfits.get(run["id"])) for run in runs]


async def _records_offer(
    client: Operations, draft: Draft, *, run: str | None = None, cause: str | None = None
) -> RecordsOffer | None:
    queue, only = client.incomplete, IncompleteFilter(workflow=draft.name, run=run, cause=cause)
    # First, so that a record which changes while the rest is found out counts as changed.
    seen, causes = (await queue.preview(only))["ids"], await queue.groups(only)
    if not (seen and causes):
        return None
    records = (await queue.resume(only, limit=_REHEARSED_RECORDS, definition=draft.text, dry_run=True))[
        "records"
    ]
    from_files = RunFilter(ids=tuple({each["run"] for each in records}), deployed=False)
    return RecordsOffer(
        {name: value for name, value in (("workflow", draft.name), ("run", run), ("cause", cause)) if value},
        causes,
        seen,
        len(records),
        [each for each in records if each["skipped"]],
        bool((await client.runs.list(from_files, limit=1, brief=True))["items"]),
    )
