"""The list of runs. Its filters are all in the address, so a view can be kept or passed on."""

from collections.abc import Sequence
from typing import get_args

from starlette.responses import Response

from ....client.filters import RunFilter, check_cause, check_words, instant_of
from ....core.events import RunStatus
from ....core.failure import Failure
from ....projections.runs import Run
from ..visit import Visit

_FILTERS = (
    "q",
    "workflow",
    "status",
    "since",
    "until",
    "handled",
    "parent",
    "retryOf",
    "cause",
    "notRetried",
    "endedSince",
)


async def show(visit: Visit) -> Response:
    status, since, until = visit.text("status"), visit.text("since"), visit.text("until")
    check_words("status of a run", [status], get_args(RunStatus))
    ended_since = visit.text("endedSince")
    check_cause(visit.text("cause"))
    only = RunFilter(
        search=visit.text("q"),
        workflow=visit.text("workflow"),
        statuses=(status,) if status else (),
        since=instant_of(since) if since else None,
        until=instant_of(until) if until else None,
        handled_errors=bool(visit.text("handled")),
        parent=visit.text("parent"),
        retry_of=visit.text("retryOf"),
        cause=visit.text("cause"),
        not_retried=bool(visit.text("notRetried")),
        ended_since=instant_of(ended_since) if ended_since else None,
    )
    page = await visit.projections.runs.page(only, cursor=visit.text("cursor"))
    return await visit.page(
        "runs.html",
        only=only,
        page=page,
        reasons=await reasons_of(visit, page.items),
        statuses=("failed", "warning", "running", "queued", "succeeded", "cancelled"),
        names=await visit.projections.workflows.names(),
        filtered=any(map(visit.text, _FILTERS)),
    )


async def reasons_of(visit: Visit, runs: Sequence[Run]) -> dict[str, Failure]:
    """Why each run failed; or for one that did not, a failure that it parked or handled."""
    others = [run.id for run in runs if not run.reason and (run.incomplete or run.handled_errors)]
    return await visit.projections.attention.troubles(others) | {r.id: r.reason for r in runs if r.reason}
