"""The whole web application: webhooks, links, the API, the console, health and metrics."""

import asyncio
import time
from collections.abc import Sequence

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from ..client import Client
from ..core.errors import MulliganError
from ..service.service import Service
from ..service.settings import Token
from . import api, health, metrics
from .admission import Admission, is_for_programs
from .answers import ProblemError, problem_for
from .auth import SignOuts
from .bodies import Memory
from .console.app import console_app
from .links.route import LinkRoute, is_link
from .turns import Turns
from .webhooks.route import WebhookRoute

_LOOK_SECONDS = 0.02


class Application:
    """An ASGI application on a started service. Without the role `web`, it has only health and metrics."""

    def __init__(self, service: Service, tokens: Sequence[Token]) -> None:
        memory = Memory()
        self._service = service
        self._web = "web" in service.roles
        self._webhooks = WebhookRoute(service, memory)
        self._links = LinkRoute(service, memory)
        routes = self._routes = FastAPI(openapi_url=None, redirect_slashes=False)
        routes.state.service = service
        routes.state.turns = Turns()
        routes.state.readiness = health.Readiness(service.readiness)
        routes.state.readiness_for_hooks = health.Readiness(service.webhooks.readiness)
        client = Client(session=service.session, caught_up=False)
        routes.state.metrics = metrics.Metrics(client, routes.state.readiness, self._webhooks.answered)
        for kind in (ProblemError, MulliganError, RequestValidationError, HTTPException, Exception):
            routes.add_exception_handler(kind, _answer_error)
        routes.include_router(health.router)
        routes.include_router(metrics.router)
        self._pages: ASGIApp = routes
        if self._web:
            routes.include_router(api.router)
            self._pages = console_app(client, tokens, SignOuts(service.store.payloads), routes.state.turns)
        self._admission = Admission(self._admitted, tokens, memory)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if self._web and is_link(path):
            await self._links(scope, receive, send)
        elif self._web and path.startswith("/hooks/"):
            await self._webhooks(scope, receive, send)
        elif path in ("/healthz", "/readyz"):
            await self._routes(scope, receive, send)
        else:
            await self._admission(scope, receive, send)

    async def _admitted(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._routes if is_for_programs(scope) else self._pages)(scope, receive, send)

    @property
    def _unanswered(self) -> int:
        return self._webhooks.waiting + self._links.in_flight + self._admission.in_flight

    async def wind_down(self, grace_seconds: float) -> None:
        """Say "not ready", and answer all who wait within so much time. Async webhooks are still taken."""
        self._service.session.stopping = True
        self._webhooks.stopping = True
        self._admission.hurry(grace_seconds)
        deadline = time.monotonic() + grace_seconds
        while self._unanswered and time.monotonic() < deadline:
            await asyncio.sleep(_LOOK_SECONDS)
        self._service.endings.give_up()


async def _answer_error(request: Request, error: Exception) -> Response:
    return problem_for(error).response()
