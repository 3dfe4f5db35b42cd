"""The first page: what needs a person, and how runs have been ending."""

from dataclasses import dataclass

from starlette.responses import Response

from ....client.filters import RunFilter
from ....core.clock import SECOND
from ....core.failure import Failure
from ....log.clock import wall_clock
from ....projections.runs import Run
from ..chart import PERIODS, chart_of
from ..visit import Visit

_WINDOW_DAYS = 7
_RUNS_LOOKED_AT = 200
_ROWS = 6


@dataclass(slots=True)
class Alike:
    """Runs of one workflow that met the same failure. `run` is the newest."""

    run: Run
    failure: Failure | None
    runs: int = 0


async def show(visit: Visit) -> Response:
    projections, since = visit.projections, wall_clock() - _WINDOW_DAYS * 86_400 * SECOND
    ids, failed_count = await projections.attention.unanswered_failures(since, _RUNS_LOOKED_AT)
    failed = (await projections.runs.page(RunFilter(ids=tuple(ids)), limit=_RUNS_LOOKED_AT)).items
    green = RunFilter(statuses=("succeeded",), handled_errors=True, since=since)
    handled = await projections.runs.page(green, limit=_RUNS_LOOKED_AT // 4)
    troubles = await projections.attention.troubles([run.id for run in handled.items])
    return await visit.page(
        "overview.html",
        rows=_ROWS,
        window_days=_WINDOW_DAYS,
        failed=_grouped([(run, run.reason) for run in failed]),
        failed_count=failed_count,
        causes=await projections.incomplete.groups(),
        missed=await projections.attention.missed_groups(),
        deactivated=[each for each in await projections.workflows.deployed() if not each.active],
        handled=_grouped([(run, troubles.get(run.id)) for run in handled.items]),
        handled_count=f"{len(handled.items)}{'+' if handled.cursor else ''}",
        chart=await chart_of(projections, visit.text("period")),
        periods=PERIODS,
        has_runs=await projections.attention.first_run_at() is not None,
    )


def _grouped(runs: list[tuple[Run, Failure | None]]) -> list[Alike]:
    groups: dict[object, Alike] = {}
    for run, failure in runs:
        key = (run.workflow, failure and (failure.node, failure.code))
        groups.setdefault(key, Alike(run, failure)).runs += 1
    return list(groups.values())
