"""Switching a workflow on or off, undeploying it, and starting a run of it."""

from typing import Any

from starlette.responses import Response

from ....core import exact_json
from ....operations.runs import Runs
from ....operations.workflows import WorkflowDetail, Workflows
from ..payloads import parsed
from ..requests import PageRequest, action, button, go


async def _ask(verb: str, request: PageRequest, **words: Any) -> Response:
    workflow = await request.client.workflows.show(request.subject)
    return await request.page(
        "order.html", workflow=workflow, title=f"{verb} {workflow['name']}", button=verb, **words
    )


async def _ask_undeploy(request: PageRequest) -> Response:
    lead = (
        "Its triggers end, its webhooks answer 404, and a call by another workflow fails. Nothing is kept as "
        "a missed run: for a pause, deactivate it. Its runs, state, revisions and open work stay."
    )
    return await _ask("Undeploy", request, lead=lead, danger=True)


@button("Undeploy", when=lambda workflow: not workflow["undeployment"])
@action("/workflows/{subject}/undeploy", Workflows.undeploy, form=_ask_undeploy)
async def undeploy(request: PageRequest) -> Response:
    await request.client.workflows.undeploy(request.subject_as_seen, reason=request.text("reason"))
    return go(f"/workflows/{request.subject}", did="undeployed")


async def _ask_activate(request: PageRequest) -> Response:
    lead = "Its triggers start runs again, and its count of errors begins at 0. "
    return await _ask("Activate", request, lead=f"{lead}What it has missed waits under Missed.")


def _is_deactivated(workflow: WorkflowDetail) -> bool:
    return not (workflow["active"] or workflow["undeployment"])


@button("Activate", when=_is_deactivated, primary=True)
@action("/workflows/{subject}/activate", Workflows.activate, form=_ask_activate)
async def activate(request: PageRequest) -> Response:
    await request.client.workflows.activate(request.subject_as_seen, reason=request.text("reason"))
    return go(f"/workflows/{request.subject}", did="activated")


async def _ask_deactivate(request: PageRequest) -> Response:
    lead = "Its firings become missed runs, which can be started later. Runs in flight go on."
    return await _ask("Deactivate", request, lead=lead, danger=True)


@button("Deactivate", when=lambda workflow: workflow["active"])
@action("/workflows/{subject}/deactivate", Workflows.deactivate, form=_ask_deactivate)
async def deactivate(request: PageRequest) -> Response:
    await request.client.workflows.deactivate(request.subject_as_seen, reason=request.text("reason"))
    return go(f"/workflows/{request.subject}", did="deactivated")


async def _ask_run(request: PageRequest) -> Response:
    workflow = await request.client.workflows.show(request.subject)
    words = {"title": f"Run {workflow['name']}", "button": "Start the run"}
    return await request.page("start.html", workflow=workflow, variables=_variables(workflow), **words)


@button("Run with an input", when=lambda workflow: workflow["active"], primary=True)
@button("Run with an input", when=_is_deactivated)
@action("/workflows/{subject}/run", Runs.start, form=_ask_run)
async def run(request: PageRequest) -> Response:
    changed = {
        name: typed
        for name, default in _variables(await request.client.workflows.show(request.subject)).items()
        if (typed := request.fields.get(f"var.{name}", default).replace("\r\n", "\n")) != default
    }
    data = parsed(text, "input") if (text := request.text("input")) else None
    started = await request.client.runs.start(
        request.subject_as_seen, data, changed, reason=request.text("reason")
    )
    return go(f"/runs/{started['id']}", did="started")


def _variables(workflow: WorkflowDetail) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else exact_json.dumps(value, ensure_ascii=False)
        for name, value in workflow["vars"].items()
    }
