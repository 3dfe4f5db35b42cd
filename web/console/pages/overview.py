"""The first page: what needs a person, and how runs have been ending."""

from starlette.responses import Response

from ....client.filters import RunFilter
from ....operations.arguments.filters import instant_of
from ..chart import chart_of
from ..fixes import fixes_of_causes, fixes_of_groups
from ..holding import holding_now
from ..requests import PageRequest, page

_WINDOW_DAYS = 7
_ROWS = 6


@page("/")
async def show(request: PageRequest) -> Response:
    client, since = request.client, instant_of(f"{_WINDOW_DAYS}d")
    failed = RunFilter(statuses=("failed",), not_retried=True, ended_since=since)
    handled = RunFilter(statuses=("succeeded",), handled_errors=True, ended_since=since)
    outcomes = await client.analytics.outcomes(period=request.text("period"))
    states = await client.workflows.states()
    groups, causes = await client.runs.groups(failed), await client.incomplete.groups()
    return await request.page(
        "overview.html",
        rows=_ROWS,
        window_days=_WINDOW_DAYS,
        holding=await holding_now(client, await client.connections.list()),
        awaited=(await client.signals.list(limit=_ROWS))["items"],
        failed=groups,
        failed_fixes=await fixes_of_groups(client, groups[:_ROWS]),
        causes=causes,
        parked_fixes=await fixes_of_causes(client, causes[:_ROWS]),
        missed=await client.missed.groups(),
        deactivated=[each for each in states.values() if each and not each["active"]],
        handled=await client.runs.groups(handled),
        chart=chart_of(outcomes),
        has_runs=outcomes["firstRunAt"] is not None,
    )
