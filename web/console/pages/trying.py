"""Trying the editor's draft on past runs."""

from dataclasses import replace
from functools import partial
from typing import Any

from starlette.responses import Response

from ....client.filters import IncompleteFilter, RunFilter
from ....core.errors import MulliganError
from ....operations.nouns import Operations
from ....operations.replay import Replays
from ....operations.replay.trials import RunQuery
from ....operations.replay.wording import changed_values, summary_of
from ....operations.runs.lists import Run
from ..dialog import Occasion, draft_of, fragment, occasion_of
from ..payloads import compact, pretty
from ..requests import PageRequest, call
from ..verdicts import Verdict, headline

_AMOUNTS = (10, 30, 100)
"""Of each sort of run, so that a thousand failures do not crowd out those that went well."""
_WORDING = {
    "summary_of": summary_of,
    "changed_values": partial(changed_values, write=compact),
    "pretty": pretty,
    "headline": headline,
}


@call("/editor/try", Replays.trial_page)
async def try_draft(request: PageRequest) -> Response:
    found: dict[str, Any] = {"verdicts": None, "amount": request.text("amount"), "more": False}
    try:
        found = await _tried(request)
    except MulliganError as error:
        request.refusal = error
    return fragment(request, "dialog_trial.html", **_WORDING, **found)


async def _tried(request: PageRequest) -> dict[str, Any]:
    client, draft = request.client, await draft_of(request)
    least = (request.number("amount") or 0) + ("more" in request.http.query_params)
    amount = next((each for each in _AMOUNTS if each >= least), _AMOUNTS[-1])
    occasion = await occasion_of(request, draft.name)
    runs, has_more = await _past_runs(client, draft.name, occasion, amount)
    query, assuming = RunQuery(RunFilter(ids=tuple(runs)), len(runs) + 1), bool(request.text("assume"))
    trials = (await client.replay.trial_page(draft.text, query, assume_same_answers=assuming))["items"]
    by_run = {trial["id"]: trial for trial in trials}
    verdicts = [Verdict(run, by_run.get(name)) for name, run in runs.items()]
    return {
        "draft": draft,
        "occasion": occasion,
        "verdicts": verdicts,
        "amount": amount,
        "has_more": has_more,
        "more": has_more and amount < _AMOUNTS[-1],
    }


async def _past_runs(
    client: Operations, workflow: str, occasion: Occasion, amount: int
) -> tuple[dict[str, Run], bool]:
    """By id, those that matter most first; and whether there are more."""
    own, sorts, has_more = RunFilter(workflow=workflow), [], False
    if occasion.cause:
        # A run has only one cause of its own, though its records may have many.
        only = IncompleteFilter(workflow=workflow, cause=occasion.cause)
        records = await client.incomplete.list(only, newest_first=True, limit=10 * amount, brief=True)
        sorts += [replace(own, ids=tuple({each["run"] for each in records["items"]}))]
        sorts += [replace(own, cause=occasion.cause)]
    sorts += [replace(own, statuses=("failed",)), replace(own, incomplete=True)]
    sorts += [replace(own, statuses=("succeeded",))]
    runs = {occasion.run["id"]: occasion.run} if occasion.run else {}
    for sort in sorts:
        page = await client.runs.list(sort, limit=amount, brief=True)
        runs |= {run["id"]: run for run in page["items"]}
        has_more |= page["cursor"] is not None
    return runs, has_more
