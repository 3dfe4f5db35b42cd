"""One request by someone who is signed in, and how the page or action that answers it is declared."""

import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from ...core.errors import MulliganError, RefusedError, UnreachableError
from ...core.values import INPUT_LIMIT_BYTES
from ...operations.declaration.operation import Operation
from ...operations.nouns import OPERATIONS, Operations
from ...operations.system import Freshness
from .formats import address
from .rendering import render
from .sessions import Session

FORM_LIMIT_BYTES = 3 * INPUT_LIMIT_BYTES  # a browser writes most punctuation as three bytes
_REFRESH_SECONDS = 20
_EDITORS = ("input", "item", "output", "data", "value")


@dataclass(slots=True)
class PageRequest:
    http: Request
    session: Session
    client: Operations
    freshness: Freshness
    fields: QueryParams
    """The form of a POST, or the query of a GET."""
    aside: dict[str, str] = field(default_factory=dict)
    """What was typed for something that the form no longer stands for."""
    refusal: MulliganError | None = None
    """Why the order was not taken. Its form is then shown again, with what was typed into it."""

    @property
    def version(self) -> str:
        """Of what the pages show. It also moves with the time, as the bar of a running attempt grows."""
        behind = bool(self.freshness["warning"])
        return f"{self.freshness['position']}-{int(time.time()) // _REFRESH_SECONDS}-{behind:d}"

    @property
    def path(self) -> str:
        return self.http.url.path

    @property
    def posted(self) -> bool:
        return self.http.method == "POST"

    @property
    def subject(self) -> str:
        """The id or name in the path."""
        return str(self.http.path_params["subject"])

    @property
    def needs_force(self) -> bool:
        remedy = getattr(self.refusal, "remedy", None)
        return bool(self.text("force")) or (remedy is not None and remedy.kind == "force")

    def may(self, operation: str) -> bool:
        return OPERATIONS[operation].allows(self.session.token.role)

    def buttons(self, folder: str, subject: Any) -> list[tuple[str, "Button"]]:
        """Those of the actions at `/FOLDER/{subject}/VERB` that may be taken, by verb, the primary last."""
        offered = [
            (path.rpartition("/")[2], button)
            for path, each in ACTIONS.items()
            if path.startswith(f"/{folder}/") and self.may(each.operation.name)
            for button in each.buttons
            if button.when(subject)
        ]
        return sorted(offered, key=lambda each: each[1].primary)

    def text(self, name: str) -> str | None:
        return self.fields.get(name, "").strip() or None

    def number(self, name: str) -> int | None:
        text = self.text(name)
        if text is not None and not re.fullmatch(r"[0-9]{1,18}", text):
            raise RefusedError(f"'{name}' must be a whole number, not {text[:40]!r}.", "bad-input")
        return None if text is None else int(text)

    @property
    def subject_as_seen(self) -> str:
        return self.as_seen(self.subject)

    def as_seen(self, name: str) -> str:
        """For an order that is refused if what it names has changed since the form was made."""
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
        query = {name: value for name, value in self.http.query_params.items() if name != "did"}
        return address(self.path, **(query | changes))

    async def page(self, template: str, **context: Any) -> Response:
        status = status_of(self.refusal) if self.refusal else 200
        return render(template, status, request=self, backlog=await self.client.system.backlog(), **context)


def go(path: str, **query: object) -> Response:
    return RedirectResponse(address(path, **query), 303)


def status_of(error: MulliganError) -> int:
    if isinstance(error, RefusedError):
        return {"not-found": 404, "forbidden": 403, "too-large": 413}.get(error.code, 400)
    return 503 if isinstance(error, UnreachableError) else 500


async def form_of(request: Request, limit_bytes: int) -> QueryParams:
    if len(body := await request.body()) > limit_bytes:
        raise RefusedError(f"The form is larger than the limit of {limit_bytes:,} bytes.", "too-large")
    try:
        return QueryParams(parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=1000))
    except ValueError:
        raise RefusedError("The form cannot be read.", "bad-input") from None


Handler = Callable[[PageRequest], Awaitable[Response]]

PAGES: dict[str, Handler] = {}
ACTIONS: dict[str, "Action"] = {}
CALLS: dict[str, "Call"] = {}


class Button(NamedTuple):
    words: str
    when: Callable[[Any], object]
    primary: bool


@dataclass(frozen=True, slots=True)
class Action:
    """A GET is answered with the `form`, which shows what would happen. A POST does it."""

    operation: Operation[..., Any]
    """The one that it calls. Whoever may call that may open the form."""
    form: Handler
    do: Handler
    buttons: list[Button] = field(default_factory=list)

    async def answer(self, request: PageRequest) -> Response:
        if request.posted:
            try:
                return await self.do(request)
            except MulliganError as error:
                request.refusal = error
                if isinstance(error, RefusedError) and error.code in ("stale", "closed"):
                    request.set_edits_aside("seen", "from", "answer", "unset")
        return await self.form(request)


@dataclass(frozen=True, slots=True)
class Call:
    """A POST by the editor's script, which is answered with JSON or with a part of a page."""

    operation: Operation[..., Any]
    """Whoever may call that may make it."""
    answer: Handler


def page(path: str) -> Callable[[Handler], Handler]:
    return partial(PAGES.setdefault, path)


def action(path: str, operation: Operation[..., Any], form: Handler) -> Callable[[Handler], Action]:
    return lambda do: ACTIONS.setdefault(path, Action(operation, form, do))


def call(path: str, operation: Operation[..., Any]) -> Callable[[Handler], Handler]:
    return lambda answer: CALLS.setdefault(path, Call(operation, answer)).answer


def button(words: str, when: Callable[[Any], object], primary: bool = False) -> Callable[[Action], Action]:
    """Offers an action on the page of its run or workflow, `when` that is in a state for it."""

    def add(offered: Action) -> Action:
        offered.buttons.append(Button(words, when, primary))
        return offered

    return add
