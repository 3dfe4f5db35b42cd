"""The pages that a person sees behind a link. Each is whole in itself, and asks for nothing more."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template
from starlette.responses import HTMLResponse, Response

from ...core.clock import rfc3339
from ..answers import ProblemError
from .questions import Question

_FOLDER = Path(__file__).parent
_STYLE = (_FOLDER / "page.css").read_text()

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; "
    f"style-src 'sha256-{b64encode(sha256(_STYLE.encode()).digest()).decode()}'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex, nofollow",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

_TITLES = {404: "This link is not known", 410: "This link is closed"}


def asking(question: Question, chosen: str | None) -> Response:
    """A mail may have a link for each choice. The page then marks that one, and still waits for a press."""
    due = question.due_at and rfc3339(question.due_at)[:16].replace("T", " ")
    return _page(200, title="Your answer is needed", question=question, chosen=chosen, due=due)


def thanking(choice: str | None) -> Response:
    return _page(
        200, title="Thank you", text=f"Your answer{f', {choice},' if choice else ''} has been taken."
    )


def refusing(problem: ProblemError) -> Response:
    title = _TITLES.get(problem.status, "That did not work")
    return _page(problem.status, title=title, text=str(problem))


def _page(status: int, **context: Any) -> Response:
    return HTMLResponse(_template().render(context, style=_STYLE).encode(errors="backslashreplace"), status)


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string((_FOLDER / "page.html").read_text())
