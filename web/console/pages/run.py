"""One run, now or as of any of its events. No part of the page reads the whole history."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import Response

from ....client import views
from ....client.filters import IncompleteFilter, RunFilter, StepFilter, check_words
from ....client.narration import Sentence, narrate
from ....client.operations import run_row
from ....client.values import Values
from ....core.errors import RefusedError
from ....core.events import Event, RunStarted, StepEvent
from ....core.plan import Plan
from ....core.values import Fields, Inline, Masked, Value
from ....log.clock import wall_clock
from ....projections.runs import Run
from ....projections.steps import NodeCount, Step
from .. import payloads
from ..graph import run_graph
from ..inspector import inspect, settings_of
from ..states import urgency
from ..timeline import MARKS_OF_A_STEP, Timeline
from ..visit import Visit

_LANES = 60
_EVENTS = 200


async def show(visit: Visit) -> Response:
    projections, run = visit.projections, await run_row(visit.store, visit.subject)
    last_seq, at = await projections.events.last_seq(run.id), visit.number("at")
    through = max(at, 1) if at is not None and at < last_seq else None
    [event] = (await projections.events.page(run.id, after=(through or last_seq) - 1, limit=1)).items
    plan = await visit.plan(event.revision or run.revision)
    if through is None:
        counts = await projections.steps.node_counts(run.id)
        tallies = await projections.steps.bundle_tallies(run.id)
    else:
        counts, tallies = await projections.moments.node_counts(run.id, through), []
    every_step = counts
    if run.passes > 1:
        counts = await projections.moments.less_dropped(run.id, counts, through)

    node, step = await _selection(visit, run, plan, counts, event if through else None)
    tab = visit.text("tab") or "timeline"
    check_words("tab", [tab], ("timeline", "history", "data"))
    first = await projections.events.first(run.id)
    assert first is not None
    assert isinstance(first.body, RunStarted)
    values = {"input": first.body.payload, "outputs": run.outputs} if tab == "data" else {}
    return await visit.page(
        "run.html",
        run=run,
        start=first.body,
        retries=(await projections.runs.page(RunFilter(retry_of=run.id), limit=3)).items,
        causes=await projections.incomplete.groups(IncompleteFilter(run=run.id)) if run.incomplete else [],
        graph=run_graph(plan, counts, tallies),
        last_seq=last_seq,
        through=through,
        event=event,
        told=_told(event),
        node=node,
        settings=settings_of(plan.nodes[node]) if node in plan.nodes else [],
        steps_of_node=sum(count.steps for count in every_step if count.node == node),
        inspection=step and await inspect(visit, run.id, step, through),
        tab=tab,
        values=await payloads.load(visit.store.payloads, **values),
        history=await _history(visit, run, through) if tab == "history" else None,
        **await _timeline(visit, run, last_seq, through),
    )


async def _selection(
    visit: Visit, run: Run, plan: Plan, counts: Sequence[NodeCount], replayed: Event | None
) -> tuple[str, Step | None]:
    """What the inspector shows: what was asked for, or the replayed event's step, or the worst trouble."""
    steps, node, number = visit.projections.steps, visit.text("node"), visit.number("step")
    if number is None and node is None and replayed and isinstance(replayed.body, StepEvent):
        number = replayed.body.step
    if number is not None:
        if (step := await steps.get(run.id, number)) is None:
            raise RefusedError(f"Run {run.id} has no step {number}.", "not-found")
        return step.node, step
    if node is None and run.reason:
        node = run.reason.first_cause.node
    order = {name: place for place, name in enumerate(plan.nodes)}
    candidates = [count for count in counts if node in (None, count.node)]
    if not candidates:
        return node or plan.starts[0], None
    worst = min(candidates, key=lambda count: (urgency(count.state), -order.get(count.node, 0)))
    statuses = () if replayed else (worst.state,)
    only = StepFilter(node=worst.node, phase=worst.phase, statuses=statuses)
    return worst.node, next(iter((await steps.page(run.id, only, limit=1)).items), None)


async def _timeline(visit: Visit, run: Run, last_seq: int, through: int | None) -> dict[str, Any]:
    long_and_troubled = last_seq > 4 * _LANES and bool(run.reason or run.incomplete or run.handled_errors)
    which = visit.text("steps") or ("troubled" if long_and_troubled else "all")
    only = StepFilter(node=visit.text("of"), troubled=which == "troubled")
    page = await visit.projections.steps.page(run.id, only, limit=_LANES, cursor=visit.text("cursor"))
    marks = await visit.projections.moments.marks(run.id, [step.id for step in page.items], MARKS_OF_A_STEP)
    timeline = Timeline(page.items, marks, run.finished_at or wall_clock(), through)
    return {"timeline": timeline, "shown_steps": only, "page": page}


async def _history(visit: Visit, run: Run, through: int | None) -> dict[str, Any]:
    after = visit.number("after")
    if after is None:
        after = ((through or 1) - 1) // _EVENTS * _EVENTS
    page = await visit.projections.events.page(run.id, after=after, limit=_EVENTS)
    return {
        "events": [(event, _told(event)) for event in page.items],
        "earlier": max(0, after - _EVENTS) if after else None,
        "later": after + _EVENTS if page.cursor else None,
    }


def _told(event: Event) -> Sentence:
    return narrate(views.event(event, _Unread(None, 0)))


class _Unread(Values):
    """No sentence quotes a payload, so none is fetched from the store."""

    def data(self, value: Value | None) -> Any:
        if isinstance(value, Masked):
            return self.data(value.value)
        if isinstance(value, Fields):
            return {name: self.data(part) for name, part in value.fields.items()}
        return super().data(value) if isinstance(value, Inline) else None
