"""Resuming a run. Each place that it can go on from has editors of its own."""

from dataclasses import dataclass

from starlette.responses import Response

from ....client.operations import run_row
from ....client.shapes import Edit
from ....core.errors import MulliganError, RefusedError
from ....core.events import AttemptStarted
from ....core.plan import Node
from ....core.values import Value
from ....projections.runs import Run
from ....projections.steps import StepFilter
from .. import payloads
from ..payloads import Payload
from ..visit import Visit, go

_PREFILLED_NODES = 40
_LAST_EVENTS = 20


@dataclass(frozen=True, slots=True)
class _Editors:
    """For the step of `node` that an edit would go to."""

    node: str
    before: dict[str, Payload]
    in_loop: bool


async def resume(visit: Visit) -> Response:
    run, refusal = await run_row(visit.store, visit.subject), None
    plan, cause = await visit.plan(run.revision), run.reason and run.reason.first_cause
    reached = {count.node for count in await visit.projections.steps.node_counts(run.id)}
    # By the value of `from`, which is empty for where it stopped.
    places: dict[str, _Editors | None] = {"": None}
    if cause and cause.node in plan.nodes:
        places[""] = await _editors(visit, plan.nodes[cause.node], cause.input)
    for node in (node for node in plan.nodes.values() if node.id in reached):
        if cause and node.id == cause.node:
            places[node.id] = places[""]
        else:
            prefilled = len(places) <= _PREFILLED_NODES and not node.loops
            value = await _last_input(visit, run, node) if prefilled else None
            places[node.id] = await _editors(visit, node, value)
    if visit.posted:
        try:
            await visit.client.runs.resume(
                visit.as_seen(run.id),
                edit=_edit(visit, places),
                from_node=visit.text("from"),
                same_revision=bool(visit.text("sameRevision")),
                force=bool(visit.text("force")),
                reason=visit.text("reason"),
            )
            return go(f"/runs/{run.id}", did="resumed")
        except MulliganError as error:
            refusal = error
    newer = await visit.newer_revision(run)
    return await visit.page("resume.html", refusal, run=run, cause=cause, places=places, newer=newer)


def _edit(visit: Visit, places: dict[str, _Editors | None]) -> Edit:
    """With scripts off, the editors stay those of the place that the page was opened with."""
    chosen = visit.text("from") or ""
    shown = places.get(visit.fields.get("editing", chosen))
    edit = payloads.edit_from(visit.fields, shown.before if shown else {})
    if edit and shown is not places.get(chosen):
        visit.set_edits_aside()
        raise RefusedError(
            f"The edit was for {shown.node if shown else 'where the run stopped'}, and the run is to go on "
            f"from {chosen or 'where it stopped'}. Nothing has been sent, and the editor is now for that.",
            "bad-input",
        )
    return edit


async def _editors(visit: Visit, node: Node, value: Value | None) -> _Editors:
    return _Editors(node.id, await payloads.load(visit.store.payloads, input=value), bool(node.loops))


async def _last_input(visit: Visit, run: Run, node: Node) -> Value | None:
    steps = await visit.projections.steps.page(run.id, StepFilter(node=node.id, phase="main"))
    if not steps.items or steps.cursor:
        return None
    events = await visit.projections.moments.last_events(run.id, steps.items[-1].id, _LAST_EVENTS, None)
    return next((e.body.input for e in reversed(events) if isinstance(e.body, AttemptStarted)), None)
