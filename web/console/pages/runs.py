"""The list of runs. Its filters are all in the address, so a view can be kept or passed on."""

from collections.abc import Sequence
from typing import get_args

from starlette.responses import Response

from ....client.filters import RunFilter, check_words, instant_of
from ....core.events import RunStatus
from ....core.failure import Failure
from ....projections.runs import Run
from ..visit import Visit

_FILTERS = ("q", "workflow", "status", "since", "until", "handled", "parent", "retryOf")


async def show(visit: Visit) -> Response:
    status, since, until = visit.text("status"), visit.text("since"), visit.text("until")
    check_words("status of a run", [status], get_args(RunStatus))
    only = RunFilter(
        search=visit.text("q"),
        workflow=visit.text("workflow"),
        statuses=(status,) if status else (),
        since=instant_of(since) if since else None,
        until=instant_of(until) if until else None,
        handled_errors=bool(visit.text("handled")),
        parent=visit.text("parent"),
        retry_of=visit.text("retryOf"),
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
