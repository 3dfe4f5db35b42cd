"""The console's routes, and what guards each of them: the session, the role and the CSRF token."""

import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ...client import Client
from ...client.settings import Token
from ...core.errors import MulliganError, RefusedError
from ...log.interface import Payloads
from . import sessions
from .jobs import Jobs
from .pages import bulk, incomplete, missed, overview, record, resume, run, run_actions, runs, workflows
from .rendering import render, unchanged
from .visit import FORM_LIMIT_BYTES, Handler, Shared, Visit, form_of, go, status_of, version_of

_PAGES: dict[str, Handler] = {
    "/": overview.show,
    "/runs": runs.show,
    "/runs/{subject}": run.show,
    "/runs/{subject}/report": run_actions.report,
    "/incomplete": incomplete.show,
    "/incomplete/{subject}": record.show,
    "/missed": missed.show,
    "/workflows": workflows.show_all,
    "/workflows/{subject}": workflows.show,
    "/jobs/{subject}": bulk.progress,
}
_ACTIONS: dict[str, Handler] = {
    "/runs/{subject}/cancel": run_actions.cancel,
    "/runs/{subject}/retry": run_actions.retry,
    "/runs/{subject}/resume": resume.resume,
    "/incomplete/resume": bulk.resume,
    "/incomplete/discard": bulk.discard,
    "/incomplete/{subject}/resume": record.resume,
    "/missed/start": missed.start,
    "/missed/discard": missed.discard,
    "/workflows/{subject}/activate": workflows.activate,
    "/workflows/{subject}/deactivate": workflows.deactivate,
    "/workflows/{subject}/run": workflows.run,
}
"""For operators only. A GET shows what would happen and asks; a POST does it."""

_SMALL_FORM_BYTES = 16 * 1024
# Browsers read a backslash as a slash and drop tabs and line breaks, so `/\host` would leave the site.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


def console_app(client: Client, tokens: Sequence[Token]) -> Starlette:
    shared = Shared(client, Jobs(), {})

    async def payloads() -> Payloads:
        return (await client.store(caught_up=False)).payloads

    async def session_of(request: Request) -> sessions.Session | None:
        session = sessions.find(tokens, request.cookies.get(sessions.COOKIE, ""))
        return None if session is None or await session.is_signed_out(await payloads()) else session

    def guarded(handler: Handler, *, acts: bool) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            session, fields = await session_of(request), request.query_params
            if session is None:
                return go("/login", next=f"{request.url.path}?{request.url.query}".removesuffix("?"))
            if acts and not session.can_act:
                raise RefusedError("You are signed in as a viewer, who can look but not act.", "forbidden")
            if request.method == "POST":
                fields = await form_of(request, FORM_LIMIT_BYTES)
                _check_csrf(fields.get("csrf", ""), session)
            store = await client.store(caught_up=False)
            version = await version_of(store, shared.freshness)
            if request.headers.get("x-seen") == version and handler is not bulk.progress:
                return unchanged()
            return await handler(Visit(request, session, shared, store, version, fields))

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
            await session.sign_out(await payloads())
            response.delete_cookie(sessions.COOKIE)
        return response

    return Starlette(
        routes=[
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
            Route("/login", login, methods=["GET", "POST"]),
            Route("/logout", logout, methods=["POST"]),
            *(
                Route(path, guarded(act, acts=True), methods=["GET", "POST"])
                for path, act in _ACTIONS.items()
            ),
            *(Route(path, guarded(page, acts=False)) for path, page in _PAGES.items()),
        ],
        exception_handlers=dict.fromkeys((MulliganError, HTTPException, Exception), _error_page),
    )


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
    elif isinstance(error, HTTPException):
        status = error.status_code
        message = "There is no page at this address." if status == 404 else f"{error.detail}."
    else:
        status, message = 500, "The console could not make this page. The log of `mulligan serve` says why."
    return render("error.html", status, code=status, message=message)
