"""Workflows: the list, and one with its graph and failure rates."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from ....client.filters import RunFilter
from ....core.errors import RefusedError
from ....operations.arguments.filters import instant_of
from ....operations.nouns import Operations
from ....operations.runs.lists import Run
from ....operations.wording.phrases import percentage
from ....operations.workflows.refusals import Refusal
from ..chart import chart_of
from ..graph import Graph, NodeLook, drawing_of
from ..inspector import settings_of
from ..requests import PageRequest, page
from .revisions import history_of
from .runs import deployed, event_of, reasons_of

_RATE_DAYS = 7
_LATELY = timedelta(minutes=15)
_GLANCED_RUNS = 20
_WORKFLOWS = 50


@page("/workflows")
async def show_all(request: PageRequest) -> Response:
    client, search = request.client, (request.text("q") or "").casefold()
    states = await client.workflows.states()
    names = [name for name in states if search in name.casefold()]
    skipped, rows = request.number("after") or 0, []
    for name in names[skipped : skipped + _WORKFLOWS]:
        workflow = states[name]
        triggers = (await client.workflows.revision(workflow["revision"]))["triggers"] if workflow else []
        runs = await _latest(client, name, _GLANCED_RUNS)
        # Not its `startedAt`, which is later if it was queued.
        created_at = (await event_of(client, runs[0]["id"], 1))["at"] if runs else None
        rows.append((name, workflow, triggers, runs, created_at))
    later = skipped + _WORKFLOWS if len(names) > skipped + _WORKFLOWS else None
    return await request.page("workflows.html", rows=rows, later=later)


@page("/workflows/{subject}")
async def show(request: PageRequest) -> Response:
    client, name, node = request.client, request.subject, request.text("node")
    workflow, runs = await deployed(client, name), await _latest(client, name, 8)
    if workflow is None and not runs:
        raise RefusedError(f"No workflow {name[:200]!r} is deployed or has a run.", "not-found")
    current = (workflow or runs[0])["revision"]
    revision = await client.workflows.revision(request.text("revision") or current)
    if revision["workflow"] != name:
        raise RefusedError(f"That revision is of the workflow {revision['workflow']}.", "not-found")
    first_day = datetime.now(UTC).date() - timedelta(_RATE_DAYS)
    nodes, rates_since = revision["nodes"], instant_of(str(first_day))
    endings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for count in await client.analytics.attempts(name, since=rates_since):
        endings[count["node"]][count["outcome"]] += count["attempts"]
    failures = {each: own["failed"] + own["timed-out"] + own["lost"] for each, own in endings.items()}
    rates = {each: failures[each] / endings[each].total() for each in nodes if each in failures}
    return await request.page(
        "workflow.html",
        name=name,
        workflow=workflow,
        revision=revision,
        current=current,
        graph=Graph(drawing_of(revision), {each: _node_look(rates.get(each)) for each in nodes}),
        node=node,
        settings=settings_of(nodes.get(node or "")),
        rates=sorted(rates.items(), key=lambda each: -each[1]),
        rates_since=rates_since,
        refused_lately=_refused_lately(workflow["refusals"])
        if workflow and not workflow["undeployment"]
        else None,
        endings=endings,
        history=await history_of(client, name),
        runs=runs,
        reasons=await reasons_of(client, runs),
        chart=chart_of(await client.analytics.outcomes(name, period=request.text("period"))),
    )


async def _latest(client: Operations, workflow: str, limit: int) -> list[Run]:
    return (await client.runs.list(RunFilter(workflow=workflow), limit=limit, brief=True))["items"]


def _refused_lately(refusals: list[Refusal]) -> Refusal | None:
    since = datetime.now(UTC) - _LATELY
    return next((each for each in refusals if datetime.fromisoformat(each["lastAt"]) > since), None)


def _node_look(failure_rate: float | None) -> NodeLook:
    if failure_rate is None:
        return NodeLook("unused", "no attempts")
    if not failure_rate:
        return NodeLook("succeeded", "no failures")
    return NodeLook("failed" if failure_rate >= 0.25 else "warning", f"{percentage(failure_rate)} failed")
