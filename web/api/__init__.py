"""`/api/v1`: the client's operations over HTTP, and the OpenAPI document that describes them."""

from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from ..answers import PROBLEM_TYPE, Json, Problem
from . import audits, queues, runs, streams, workflows

_PROBLEM = {"content": {PROBLEM_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}

router = APIRouter(
    prefix="/api/v1",
    responses={
        "4XX": {"description": "The request is refused, and nothing has changed.", **_PROBLEM},
        503: {"description": "A service is unreachable, or the server is stopping.", **_PROBLEM},
    },
    generate_unique_id_function=lambda route: route.name,
)
for _module in (runs, streams, queues, workflows, audits):
    router.include_router(_module.router)


@cache
def document() -> dict[str, Any]:
    found = get_openapi(title="Mulligan", version=version("mulligan"), routes=router.routes)
    found["components"]["schemas"]["Problem"] = TypeAdapter(Problem).json_schema()
    found["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return found | {"security": [{"token": []}]}


@router.get("/openapi.json", include_in_schema=False)
async def show_document() -> Json:
    return Json(document())
