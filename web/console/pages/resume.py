"""Resuming a run. Each place that it can go on from has editors of its own."""

from dataclasses import dataclass

from starlette.responses import Response

from ....client.filters import StepFilter
from ....core.errors import RefusedError
from ....operations.answers.failures import first_cause
from ....operations.arguments.keys import Edit
from ....operations.nouns import Operations
from ....operations.runs import Runs
from ....operations.runs.lists import Run
from ..payloads import Payload, edit_from, payload
from ..requests import PageRequest, action, button, go
from .runs import chosen_definition, has_newer_revision, may_move_to

_PREFILLED_NODES = 40


@dataclass(frozen=True, slots=True)
class _Editors:
    """For the step of `node` that an edit would go to."""

    node: str
    before: dict[str, Payload]
    in_loop: bool


async def _ask(request: PageRequest) -> Response:
    run = await request.client.runs.show(request.subject, whole=False)
    return await request.page(
        "resume.html",
        run=run,
        title="Resume this run",
        lead="It goes on from where it stopped. Finished steps keep their outputs; "
        "steps that were undone run again.",
        button="Resume",
        places=await _places(request.client, run),
        newer=await has_newer_revision(request.client, run),
        movable=await may_move_to(request.client, run),
    )


@button(
    "Resume", when=lambda run: run["status"] in ("failed", "cancelled") and not run["erased"], primary=True
)
@action("/runs/{subject}/resume", Runs.resume, form=_ask)
async def resume(request: PageRequest) -> Response:
    run = await request.client.runs.show(request.subject, whole=False)
    await request.client.runs.resume(
        request.subject_as_seen,
        edit=_edit(request, await _places(request.client, run)),
        from_node=request.text("from"),
        definition=await chosen_definition(request),
        same_revision=bool(request.text("sameRevision")),
        force=bool(request.text("force")),
        reason=request.text("reason"),
    )
    return go(f"/runs/{run['id']}", did="resumed")


async def _places(client: Operations, run: Run) -> dict[str, _Editors | None]:
    """By the value of `from`, which is empty for where it stopped."""
    nodes = (await client.workflows.revision(run["revision"]))["nodes"]
    reached = (await client.runs.step_counts(run["id"]))["totals"]
    places: dict[str, _Editors | None] = {"": None}
    if run["reason"] and (node := (cause := first_cause(run["reason"]))["node"]) and node in nodes:
        places[""] = _Editors(node, {"input": payload(cause["input"])}, bool(nodes[node]["loops"]))
    for node in filter(reached.__contains__, nodes):
        if (stopped := places[""]) and stopped.node == node:
            places[node] = stopped
        else:
            in_loop = bool(nodes[node]["loops"])
            prefilled = len(places) <= _PREFILLED_NODES and not in_loop
            places[node] = _Editors(node, await _last_input(client, run, node) if prefilled else {}, in_loop)
    return places


def _edit(request: PageRequest, places: dict[str, _Editors | None]) -> Edit:
    """With scripts off, the editors stay those of the place that the page was opened with."""
    chosen = request.text("from") or ""
    shown = places.get(request.fields.get("editing", chosen))
    edit = edit_from(request.fields, shown.before if shown else {})
    if edit and shown is not places.get(chosen):
        request.set_edits_aside()
        raise RefusedError(
            f"The edit was for {shown.node if shown else 'where the run stopped'}, and the run is to go on "
            f"from {chosen or 'where it stopped'}. Nothing has been sent, and the editor is now for that.",
            "bad-input",
        )
    return edit


async def _last_input(client: Operations, run: Run, node: str) -> dict[str, Payload]:
    steps = await client.runs.steps(run["id"], StepFilter(node=node, phase="main"), brief=True)
    if not steps["items"] or steps["cursor"]:
        return {}
    values = (await client.runs.step(run["id"], steps["items"][-1]["id"], values=["input"]))["values"]
    return {"input": payload(values["input"])} if "input" in values else {}
