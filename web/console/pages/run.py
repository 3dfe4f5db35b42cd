"""One run, now or as of any of its events. No part of the page reads the whole history."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from ....client.filters import IncompleteFilter, RunFilter, StepFilter, WaitFilter
from ....operations.answers.events import Event
from ....operations.answers.failures import first_cause
from ....operations.arguments.filters import check_words
from ....operations.connections.states import Hold
from ....operations.nouns import Operations
from ....operations.runs.lists import HeldSteps, Run
from ....operations.runs.progress import NodeCount
from ....operations.wording.narration import narrate
from ....operations.wording.phrases import instant
from ..fixes import fix_of_run, fixes_of_causes
from ..graph import run_graph
from ..inspector import inspect, settings_of
from ..payloads import Payload, payload, payloads_of
from ..requests import PageRequest, page
from ..states import urgency
from ..timeline import Timeline
from .runs import event_of

_LANES = 60
_EVENTS = 200
_WAITS = 5
_CAUSES = 5


@page("/runs/{subject}")
async def show(request: PageRequest) -> Response:
    client, at, tab = request.client, request.number("at"), request.text("tab") or "timeline"
    check_words("tab", [tab], ("timeline", "history", "data"))
    run = await client.runs.show(request.subject, whole=False)
    name, through = run["id"], max(at, 1) if at is not None and at < run["seq"] else None
    start = await event_of(client, name, 1, brief=tab != "data")
    event = await event_of(client, name, through or run["seq"])
    revision = await client.workflows.revision(event["revision"] or run["revision"])
    counts = await client.runs.step_counts(name, at=through)
    replayed = event if through else None
    node, step = await _selection(request, run, list(revision["nodes"]), counts["nodes"], replayed)
    inspection = None if step is None else await inspect(client, name, step, through)
    node = inspection["step"]["node"] if inspection else node or revision["starts"][0]
    causes = await client.incomplete.groups(IncompleteFilter(run=name)) if run["incomplete"] else []
    return await request.page(
        "run.html",
        run=run,
        start=start,
        retries=(await client.runs.list(RunFilter(retry_of=name), limit=3, brief=True))["items"],
        causes=causes,
        fix=await fix_of_run(client, run),
        fixes=await fixes_of_causes(client, causes[:_CAUSES], name),
        shown_causes=_CAUSES,
        awaited=(await client.signals.list(WaitFilter(run=name), limit=_WAITS))["items"]
        if run["signals"]
        else [],
        held_steps=[(each, await _hold_behind(client, each)) for each in run["held"]],
        graph=run_graph(revision, counts["nodes"], [] if through else await client.runs.bundles(name)),
        through=through,
        event=event,
        told=narrate(event),
        node=node,
        settings=settings_of(revision["nodes"].get(node)),
        steps_of_node=counts["totals"].get(node, 0),
        inspection=inspection if inspection and inspection["state"] else None,
        tab=tab,
        data=payloads_of({"input": start["payload"], "vars": start["vars"], "outputs": run["outputs"]})
        if tab == "data"
        else None,
        remembered=await _state_read(client, name) if tab == "data" else None,
        history=await _history(request, name, through) if tab == "history" else None,
        **await _timeline(request, run, through),
    )


async def _state_read(client: Operations, run: str) -> Payload | None:
    """The workflow's state as the run began, if it uses any."""
    admissions = (await client.runs.history(run, types=["RunAdmitted"], limit=1))["items"]
    return next((payload(each["state"]) for each in admissions if each["state"] is not None), None)


async def _hold_behind(client: Operations, held: HeldSteps) -> Hold | None:
    if held["why"] == "outage":
        return None
    return (await client.connections.show(held["connection"] or held["farSide"]))["hold"]


async def _selection(
    request: PageRequest, run: Run, nodes: list[str], counts: Sequence[NodeCount], replayed: Event | None
) -> tuple[str | None, int | None]:
    """What the inspector shows: what was asked for, or the replayed event's step, or the worst trouble."""
    node, step = request.text("node"), request.number("step")
    if step is None and node is None and replayed:
        step = replayed["step"]
    if node is None and run["reason"]:
        node = first_cause(run["reason"])["node"]
    candidates = [count for count in counts if node in (None, count["node"])]
    if step is not None or not candidates:
        return node, step
    order = {name: place for place, name in enumerate(nodes)}
    worst = min(candidates, key=lambda count: (urgency(count["state"]), -order.get(count["node"], 0)))
    statuses = () if replayed else (worst["state"],)
    only = StepFilter(node=worst["node"], phase=worst["phase"], statuses=statuses)
    found = await request.client.runs.steps(run["id"], only, limit=1, brief=True)
    return worst["node"], next((each["id"] for each in found["items"]), None)


async def _timeline(request: PageRequest, run: Run, through: int | None) -> dict[str, Any]:
    troubled = run["reason"] or run["incomplete"] or run["handledErrors"] or run["held"]
    which = request.text("steps") or ("troubled" if troubled and run["seq"] > 4 * _LANES else "all")
    only = StepFilter(node=request.text("of"), troubled=which == "troubled")
    found = await request.client.runs.steps(
        run["id"], only, limit=_LANES, cursor=request.text("cursor"), brief=True, changes=True
    )
    timeline = Timeline(found["items"], instant(run["finishedAt"]), through)
    return {"timeline": timeline, "shown_steps": only, "page": found}


async def _history(request: PageRequest, run: str, through: int | None) -> dict[str, Any]:
    after = request.number("after")
    if after is None:
        after = ((through or 1) - 1) // _EVENTS * _EVENTS
    found = await request.client.runs.history(run, after=after, limit=_EVENTS, brief=True)
    return {
        "events": [(event, narrate(event)) for event in found["items"]],
        "earlier": max(0, after - _EVENTS) if after else None,
        "later": after + _EVENTS if found["cursor"] else None,
    }
