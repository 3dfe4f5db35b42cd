"""Workflows: the list, one with its graph and failure rates, and switching or starting one."""

from collections import Counter, defaultdict

from starlette.responses import Response

from ....client.filters import RunFilter
from ....client.operations import workflow_row
from ....client.phrases import percentage
from ....client.workflows import triggers_of
from ....core import exact_json
from ....core.errors import MulliganError, RefusedError
from ....log.clock import wall_clock
from ....projections.statistics import DAY
from .. import payloads
from ..chart import PERIODS, chart_of
from ..graph import Face, Graph, drawing_of
from ..inspector import settings_of
from ..visit import Visit, go
from .runs import reasons_of

_RATE_DAYS = 7
_GLANCED_RUNS = 20
_WORKFLOWS = 50


async def show_all(visit: Visit) -> Response:
    projections, search = visit.projections, (visit.text("q") or "").casefold()
    deployed = {workflow.name: workflow for workflow in await projections.workflows.deployed()}
    names = [name for name in await projections.workflows.names() if search in name.casefold()]
    skipped, rows = visit.number("after") or 0, []
    for name in names[skipped : skipped + _WORKFLOWS]:
        workflow = deployed.get(name)
        triggers = triggers_of(await visit.plan(workflow.revision)) if workflow else []
        rows.append((name, workflow, triggers, await projections.attention.latest_runs(name, _GLANCED_RUNS)))
    later = skipped + _WORKFLOWS if len(names) > skipped + _WORKFLOWS else None
    return await visit.page("workflows.html", rows=rows, later=later)


async def show(visit: Visit) -> Response:
    projections, name = visit.projections, visit.subject
    workflow = await projections.workflows.get(name)
    runs = (await projections.runs.page(RunFilter(workflow=name), limit=8)).items
    if workflow is None and not runs:
        raise RefusedError(f"No workflow {name[:200]!r} is deployed or has a run.", "not-found")
    current = workflow.revision if workflow else runs[0].revision
    revision = await visit.store.revision(
        await projections.workflows.resolve_revision(visit.text("revision") or current)
    )
    plan = revision.plan
    if plan.workflow != name:
        raise RefusedError(f"That revision is of the workflow {plan.workflow}.", "not-found")
    endings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    rates_since = (wall_clock() // DAY - _RATE_DAYS) * DAY
    for count in await projections.statistics.attempt_counts(name, rates_since):
        endings[count.node][count.outcome] += count.attempts
    failures = {node: own["failed"] + own["timed-out"] + own["lost"] for node, own in endings.items()}
    rates = {node: failures[node] / endings[node].total() for node in plan.nodes if node in failures}
    node = visit.text("node")
    return await visit.page(
        "workflow.html",
        name=name,
        workflow=workflow,
        revision=revision,
        current=current,
        triggers=triggers_of(plan),
        graph=Graph(drawing_of(plan), {each: _face(rates.get(each)) for each in plan.nodes}),
        node=node,
        settings=settings_of(plan.nodes[node]) if node in plan.nodes else [],
        rates=sorted(rates.items(), key=lambda each: -each[1]),
        rates_since=rates_since,
        endings=endings,
        deployments=await projections.workflows.deployments(name),
        runs=runs,
        reasons=await reasons_of(visit, runs),
        chart=await chart_of(projections, visit.text("period"), name),
        periods=PERIODS,
    )


def _face(failure_rate: float | None) -> Face:
    if failure_rate is None:
        return Face("unused", "no attempts")
    if not failure_rate:
        return Face("succeeded", "no failures")
    return Face("failed" if failure_rate >= 0.25 else "warning", f"{percentage(failure_rate)} failed")


async def activate(visit: Visit) -> Response:
    return await _switch(visit, active=True)


async def deactivate(visit: Visit) -> Response:
    return await _switch(visit, active=False)


async def _switch(visit: Visit, *, active: bool) -> Response:
    workflow, refusal = await workflow_row(visit.store, visit.subject), None
    if visit.posted:
        try:
            switch = visit.client.workflows.activate if active else visit.client.workflows.deactivate
            await switch(visit.as_seen(workflow.name), reason=visit.text("reason"))
            return go(f"/workflows/{workflow.name}", did="activated" if active else "deactivated")
        except MulliganError as error:
            refusal = error
    return await visit.page("switch.html", refusal, workflow=workflow, activating=active)


async def run(visit: Visit) -> Response:
    workflow, refusal = await workflow_row(visit.store, visit.subject), None
    variables = {
        name: value if isinstance(value, str) else exact_json.dumps(value, ensure_ascii=False)
        for name, value in exact_json.loads((await visit.plan(workflow.revision)).vars).items()
    }
    if visit.posted:
        try:
            text = visit.text("input")
            changed = {
                name: typed
                for name, default in variables.items()
                if (typed := visit.fields.get(f"var.{name}", default).replace("\r\n", "\n")) != default
            }
            started = await visit.client.runs.start(
                visit.as_seen(workflow.name),
                payloads.parsed(text, "input") if text else None,
                changed,
                reason=visit.text("reason"),
            )
            return go(f"/runs/{started['id']}", did="started")
        except MulliganError as error:
            refusal = error
    return await visit.page("start.html", refusal, workflow=workflow, variables=variables)
