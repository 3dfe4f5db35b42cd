"""From an operation's declaration to its route."""

from collections.abc import AsyncIterator, Callable, Coroutine
from importlib.metadata import version
from inspect import Parameter, Signature
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel

from ...core import exact_json
from ...operations.arguments.keys import Progress
from ...operations.declaration.operation import Caller, Download, Html, Operation
from ...operations.declaration.requests import (
    PREFIX,
    PROGRESS_TYPE,
    VERSION_HEADER,
    arguments_in,
    path_types,
    request_model,
)
from ...projections.paging import Page
from ..answers import Json
from .progress import WithProgress
from .streams import DOWNLOAD, EVENT_STREAM, EventStream, FileStream

VERSION = version("mulligan")
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; sandbox"
_LastEventId = Annotated[str | None, Header(description="Go on after the message with this id.")]


class _ExactRequest(Request):
    async def json(self) -> Any:
        return exact_json.loads(await self.body())


class ExactRoute(APIRoute):
    """Requests hold users' data, whose numbers keep their digits. Answers say whose they are."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_exactly(request: Request) -> Response:
            response = await handle(_ExactRequest(request.scope, request.receive))
            response.headers[VERSION_HEADER] = VERSION
            return response

        return handle_exactly


def add_route(router: APIRouter, operation: Operation[..., Any]) -> None:
    model = request_model(operation)

    async def admitted(request: Request) -> Caller:
        """As a dependency, it refuses a viewer whatever else is wrong with the request."""
        token = request.state.token
        caller = Caller(request.app.state.service.session, token.name, token.role)
        caller.admit(operation)
        return caller

    async def endpoint(
        request: Request, caller: Caller, keys: BaseModel | None = None, **named: Any
    ) -> Response:
        arguments = arguments_in(keys or model(), operation) | named

        async def answer(progress: Progress | None = None) -> Response:
            heard = {"progress": progress} if "progress" in arguments else {}
            return _response(operation, await caller.perform(operation, arguments | heard), arguments)

        if operation.streams:
            return EventStream(caller.perform(operation, arguments))
        if operation.method == "POST" and PROGRESS_TYPE in request.headers.get("accept", ""):
            return WithProgress(answer, is_order=operation.is_order(arguments))
        return await answer()

    # FastAPI reads from the signature where each argument comes from.
    sources: dict[str, tuple[Any, Any]] = {"caller": (Caller, Depends(admitted))}
    sources["request"] = Request, Parameter.empty
    sources |= {name: (kind, Parameter.empty) for name, kind in path_types(operation).items()}
    if operation.streams:
        sources["last_event_id"] = _LastEventId, None
    if model.model_fields and operation.method == "GET":
        sources["keys"] = Annotated[model, Query()], Parameter.empty
    elif model.model_fields:
        sources["keys"] = (model, Parameter.empty) if _needs_a_body(model) else (model | None, None)
    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for name, (kind, default) in sources.items()
    ]
    endpoint.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    endpoint.__doc__ = operation.handler.__doc__
    router.add_api_route(
        operation.path,
        endpoint,
        methods=[operation.method],
        name=operation.name,
        tags=["streams" if operation.streams else operation.noun.tag],
        dependencies=[Depends(admitted), Depends(_turn)] if operation.heavy else [],
        **_documented_answer(operation),
    )


def _needs_a_body(model: type[BaseModel]) -> bool:
    try:
        model()
    except ValueError:
        return True
    return False


async def _turn(request: Request) -> AsyncIterator[None]:
    """Lasts until the answer has been sent."""
    with request.app.state.turns.one():
        yield


def _documented_answer(operation: Operation[..., Any]) -> dict[str, Any]:
    answer = operation.answer
    if operation.streams or answer is Download:
        content = EVENT_STREAM if operation.streams else DOWNLOAD
        return {"response_class": Response, "responses": {200: content}}
    if answer is Html:
        return {"response_class": HTMLResponse}
    unfinished = {"model": answer, "description": "It has not ended yet."}
    return {
        "response_model": Page[get_args(answer)[0]] if operation.lists else answer,  # type: ignore[misc]
        "status_code": operation.status,
        "responses": {202: unfinished} if operation.waits else {},
    }


def _response(operation: Operation[..., Any], answer: Any, arguments: dict[str, Any]) -> Response:
    if operation.answer is Download:
        return FileStream(answer, arguments["format"])
    if operation.answer is Html:
        return HTMLResponse(answer, headers={"Content-Security-Policy": REPORT_POLICY})
    if operation.lists:
        return Json({"items": answer, "cursor": None})
    if operation.status == 201:
        return Json(answer, 201, {"Location": f"{PREFIX}/{operation.path.split('/')[1]}/{answer['id']}"})
    return Json(answer, 202 if operation.waits and not answer["finishedAt"] else operation.status)
