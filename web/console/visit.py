"""One request by someone who is signed in: what it asks for, and the ways to answer it."""

import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from ...client import Client
from ...client.store import Store
from ...core.errors import MulliganError, RefusedError, UnreachableError
from ...core.plan import Plan
from ...core.values import INPUT_LIMIT_BYTES
from ...projections.runs import Run
from ...projections.store import Projections
from .formats import address
from .freshness import Freshness
from .jobs import Jobs
from .rendering import render
from .sessions import Session

FORM_LIMIT_BYTES = 3 * INPUT_LIMIT_BYTES  # a browser writes most punctuation as three bytes
_REFRESH_SECONDS = 20
_KEPT_PLANS = 200
_EDITORS = ("input", "item", "output")

Handler = Callable[["Visit"], Awaitable[Response]]


@dataclass(frozen=True, slots=True)
class Shared:
    """What outlives a request."""

    client: Client
    jobs: Jobs
    plans: dict[str, Plan]
    freshness: Freshness = field(default_factory=Freshness)


@dataclass(slots=True)
class Visit:
    request: Request
    session: Session
    shared: Shared
    store: Store
    version: str
    """Of what the pages show. It also moves with the time, as the bar of a running attempt grows."""
    fields: QueryParams
    """The form of a POST, or the query of a GET."""
    aside: dict[str, str] = field(default_factory=dict)
    """What was typed for something that the form no longer stands for."""

    @property
    def client(self) -> Client:
        return self.shared.client.acting_as(self.session.token.name)

    @property
    def projections(self) -> Projections:
        return self.store.projections

    @property
    def posted(self) -> bool:
        return self.request.method == "POST"

    @property
    def subject(self) -> str:
        """The id or name in the path."""
        return str(self.request.path_params["subject"])

    def text(self, name: str) -> str | None:
        return self.fields.get(name, "").strip() or None

    def number(self, name: str) -> int | None:
        text = self.text(name)
        if text is not None and not re.fullmatch(r"[0-9]{1,18}", text):
            raise RefusedError(f"'{name}' must be a whole number, not {text[:40]!r}.", "bad-input")
        return None if text is None else int(text)

    def as_seen(self, name: str) -> str:
        """For an order that is refused if its subject has changed since the form was made."""
        return name if (seen := self.number("seen")) is None else f"{name}@{seen}"

    def all_seen(self) -> tuple[str, ...]:
        """The same for each thing that a preview stood for."""
        if not (names := self.fields.get("seen", "").split()):
            raise RefusedError("The form does not say what was previewed.", "bad-input")
        return tuple(names)

    def set_edits_aside(self, *also: str) -> None:
        """The form is filled anew, so that a second press does not send them."""
        fields = self.fields.multi_items()
        edits = {name: text for name, text in fields if name in _EDITORS or name.startswith("var.")}
        self.aside |= {name: text for name, text in edits.items() if text.strip()}
        dropped = {*edits, "mode", "force", *also}
        self.fields = QueryParams([(name, text) for name, text in fields if name not in dropped])

    def here(self, **changes: object) -> str:
        """This page's address, with some of its query replaced. None takes a part away."""
        query = {name: value for name, value in self.request.query_params.items() if name != "did"}
        return address(self.request.url.path, **(query | changes))

    async def plan(self, revision: str) -> Plan:
        plans = self.shared.plans
        if revision not in plans:
            plan = (await self.store.revision(revision)).plan
            if len(plans) >= _KEPT_PLANS:
                del plans[next(iter(plans))]
            plans[revision] = plan
        return plans[revision]

    async def newer_revision(self, run: Run) -> str | None:
        """The deployed revision, if a resume would move the run to it."""
        workflow = await self.projections.workflows.get(run.workflow) if run.deployed else None
        return workflow.revision if workflow and run.finished and workflow.revision != run.revision else None

    async def page(self, template: str, refusal: MulliganError | None = None, **context: Any) -> Response:
        """With a `refusal`, a form is shown again with what was typed into it, unless it was stale."""
        if isinstance(refusal, RefusedError) and refusal.code == "stale":
            self.set_edits_aside("seen", "from")
        backlog = await self.projections.attention.backlog()
        context["doubt"] = await self.shared.freshness.doubt(self.store)
        status = status_of(refusal) if refusal else 200
        return render(template, status, visit=self, backlog=backlog, refusal=refusal, **context)


def go(path: str, **query: object) -> Response:
    return RedirectResponse(address(path, **query), 303)


def status_of(error: MulliganError) -> int:
    if isinstance(error, RefusedError):
        return {"not-found": 404, "forbidden": 403, "too-large": 413}.get(error.code, 400)
    return 503 if isinstance(error, UnreachableError) else 500


async def version_of(store: Store, freshness: Freshness) -> str:
    position, doubted = await store.projections.attention.position(), bool(await freshness.doubt(store))
    return f"{position}-{int(time.time()) // _REFRESH_SECONDS}-{doubted:d}"


async def form_of(request: Request, limit_bytes: int) -> QueryParams:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit_bytes:
            raise RefusedError(f"The form is larger than the limit of {limit_bytes:,} bytes.", "too-large")
    try:
        return QueryParams(parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=1000))
    except ValueError:
        raise RefusedError("The form cannot be read.", "bad-input") from None
