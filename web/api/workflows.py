"""Definitions and deployed workflows, and the reference that their authors need."""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field

from ...client.shapes import Page, Validation, Workflow, WorkflowDetail
from ...core.errors import MulliganError
from ...nodes.compiler import Compiled, DefinitionError, Problem, workflow_schema
from ...nodes.reference import describe_catalog, describe_node
from ..answers import Json
from ..auth import Acting, Reading
from .requests import Keys, Order, Source, compiled, named

MAX_DEFINITIONS = 1000

router = APIRouter(tags=["workflows"])


class Validate(Keys):
    definition: Source


class Deploy(Order):
    definitions: list[Source] = Field(min_length=1, max_length=MAX_DEFINITIONS)


@router.post("/validate", response_model=Validation)
async def validate(client: Reading, order: Validate) -> Json:
    """Every error and doubtful setting at once. A definition with errors is a 200 too."""
    plan = None
    try:
        definition = await compiled(client, order.definition)
        plan, problems = definition.plan, definition.warnings
    except DefinitionError as error:
        problems = error.problems
    verdict = {"file": named(order.definition).filename, "valid": plan is not None}
    names = {"workflow": plan and plan.workflow, "revision": plan and plan.revision}
    return Json({**verdict, **names, "problems": list(map(asdict, problems))})


@router.get("/workflows", response_model=Page[Workflow])
async def list_workflows(client: Reading) -> Json:
    return Json({"items": await client.workflows.list(), "cursor": None})


@router.post("/workflows", response_model=Page[Workflow])
async def deploy(request: Request, client: Acting, order: Deploy) -> Json:
    """Nothing is deployed unless every definition is sound, and this server has its webhooks' secrets."""
    definitions: list[Compiled] = []
    problems: list[Problem] = []
    for source in order.definitions:
        try:
            definitions.append(await compiled(client, source))
        except DefinitionError as error:
            problems += error.problems
    if problems:
        raise DefinitionError(problems)
    deployed = await client.workflows.deploy(definitions, reason=order.reason)
    # The caller's next request may be to a webhook, which must already be the new one.
    with suppress(MulliganError):
        await request.app.state.service.webhooks.hooks.refresh_now()
    return Json({"items": deployed, "cursor": None})


@router.get("/workflows/{name}", response_model=WorkflowDetail)
async def show_workflow(client: Reading, name: str) -> Json:
    return Json(await client.workflows.show(name))


@router.post("/workflows/{name}/activate", response_model=Workflow)
async def activate(client: Acting, name: str, order: Order | None = None) -> Json:
    return Json(await client.workflows.activate(name, reason=order.reason if order else None))


@router.post("/workflows/{name}/deactivate", response_model=Workflow)
async def deactivate(client: Acting, name: str, order: Order | None = None) -> Json:
    """From now on its firings become missed runs. Runs in flight go on."""
    return Json(await client.workflows.deactivate(name, reason=order.reason if order else None))


@router.get("/nodes", response_model=Page[dict[str, Any]])
async def list_nodes(client: Reading) -> Json:
    return Json({"items": await asyncio.to_thread(describe_catalog, client.catalog()), "cursor": None})


@router.get("/nodes/{slug}", response_model=dict[str, Any])
async def show_node(client: Reading, slug: str) -> Json:
    return Json(await asyncio.to_thread(describe_node, client.catalog(), slug))


@router.get("/schema", response_model=dict[str, Any])
async def show_schema(client: Reading) -> Json:
    """The JSON Schema of a workflow file."""
    return Json(await asyncio.to_thread(workflow_schema, client.catalog()))
