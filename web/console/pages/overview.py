"""The first page: what needs a person, and how runs have been ending."""

from starlette.responses import Response

from ....client.filters import RunFilter, instant_of
from ..chart import PERIODS, chart_of
from ..visit import Visit

_WINDOW_DAYS = 7
_ROWS = 6


async def show(visit: Visit) -> Response:
    projections, since = visit.projections, instant_of(f"{_WINDOW_DAYS}d")
    failed = RunFilter(statuses=("failed",), not_retried=True, ended_since=since)
    handled = RunFilter(statuses=("succeeded",), handled_errors=True, ended_since=since)
    return await visit.page(
        "overview.html",
        rows=_ROWS,
        window_days=_WINDOW_DAYS,
        failed=await projections.attention.run_groups(failed),
        causes=await projections.incomplete.groups(),
        missed=await projections.attention.missed_groups(),
        deactivated=[each for each in await projections.workflows.deployed() if not each.active],
        handled=await projections.attention.run_groups(handled),
        chart=await chart_of(projections, visit.text("period")),
        periods=PERIODS,
        has_runs=await projections.attention.first_run_at() is not None,
    )
