"""The console's routes, and what guards each of them: the session, the role and the CSRF token."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ...client import Client
from ...core.errors import MulliganError, RefusedError
from ...operations.declaration.operation import Operation
from ...service.settings import Token
from ..answers import ProblemError
from ..auth import SignOuts
from ..turns import Turns
from . import pages, sessions
from .bulk_orders import BulkOrders
from .pages import bulk
from .rendering import render, unchanged
from .requests import ACTIONS, CALLS, FORM_LIMIT_BYTES, PAGES, Handler, PageRequest, form_of, go, status_of

_Endpoint = Callable[[Request], Awaitable[Response]]

_METHODS = ("GET", "POST")
_SMALL_FORM_BYTES = 16 * 1024
# Browsers read a backslash as a slash and drop tabs and line breaks, so `/\host` would leave the site.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


def console_app(client: Client, tokens: Sequence[Token], sign_outs: SignOuts, turns: Turns) -> Starlette:
    for module in iter_modules(pages.__path__):
        import_module(f"{pages.__name__}.{module.name}")

    async def session_of(request: Request) -> sessions.Session | None:
        session = sessions.find(tokens, request.cookies.get(sessions.COOKIE, ""))
        return None if session is None or await sign_outs.has(session.claim) else session

    def guarded(handler: Handler, operation: Operation[..., Any] | None = None) -> _Endpoint:
        async def endpoint(request: Request) -> Response:
            session, fields = await session_of(request), request.query_params
            if session is None:
                return go("/login", next=f"{request.url.path}?{request.url.query}".removesuffix("?"))
            token, posted = session.token, request.method == "POST"
            if operation and not operation.allows(token.role):
                raise RefusedError("You are signed in as a viewer, who can look but not act.", "forbidden")
            if posted:
                fields = await form_of(request, FORM_LIMIT_BYTES)
                _check_csrf(fields.get("csrf", ""), session)
            # A page shows the projections as they are, and says so if they are behind.
            caller = client.acting_as(token.name, token.role, caught_up=posted)
            asked = PageRequest(request, session, caller, await caller.system.freshness(), fields)
            if request.headers.get("x-seen") == asked.version and handler is not bulk.progress:
                return unchanged()
            with turns.one() if operation and operation.heavy else nullcontext():
                return await handler(asked)

        return endpoint

    async def login(request: Request) -> Response:
        posted = request.method == "POST"
        fields = await form_of(request, _SMALL_FORM_BYTES) if posted else request.query_params
        target = fields["next"] if _LOCAL_PATH.fullmatch(fields.get("next", "")) else "/"
        if "token" not in fields:
            return render("login.html", next=target, wrong=False)
        if (session := sessions.begin(tokens, fields["token"])) is None:
            return render("login.html", 401, next=target, wrong=True)
        response = RedirectResponse(target, 303, {"Cache-Control": "no-store"})
        # Lax, so that a link in an alert opens signed in. No GET changes anything.
        response.set_cookie(
            sessions.COOKIE,
            session.cookie,
            max_age=sessions.LIFETIME_SECONDS,
            httponly=True,
            samesite="lax",
            secure=request.url.scheme == "https",
        )
        return response

    async def logout(request: Request) -> Response:
        response = go("/login")
        if session := await session_of(request):
            _check_csrf((await form_of(request, _SMALL_FORM_BYTES)).get("csrf", ""), session)
            await sign_outs.add(session.claim)
            response.delete_cookie(sessions.COOKIE)
        return response

    app = Starlette(
        routes=[
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
            Route("/login", login, methods=_METHODS),
            Route("/logout", logout, methods=["POST"]),
            *(
                Route(path, guarded(each.answer, each.operation), methods=methods)
                for declared, methods in ((ACTIONS, _METHODS), (CALLS, ["POST"]))
                for path, each in declared.items()
            ),
            *(Route(path, guarded(page)) for path, page in PAGES.items()),
        ],
        exception_handlers=dict.fromkeys(
            (MulliganError, ProblemError, HTTPException, Exception), _error_page
        ),
    )
    app.state.bulk_orders = BulkOrders()
    return app


def _check_csrf(given: str, session: sessions.Session) -> None:
    if not sessions.same(given, session.csrf):
        raise RefusedError(
            "This form is from another session or another site, so nothing was done. "
            "Go back, reload the page and try again.",
            "forbidden",
        )


def _error_page(request: Request, error: Exception) -> Response:
    if isinstance(error, MulliganError):
        status, message = status_of(error), str(error)
    elif isinstance(error, ProblemError):
        status, message = error.status, str(error)
    elif isinstance(error, HTTPException):
        status = error.status_code
        message = "There is no page at this address." if status == 404 else f"{error.detail}."
    else:
        status, message = 500, "The console could not make this page. The log of `mulligan serve` says why."
    is_call = request.method == "POST" and request.url.path in CALLS
    return render("dialog_error.html" if is_call else "error.html", status, code=status, message=message)
