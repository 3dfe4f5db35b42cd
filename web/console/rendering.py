"""Templates, and the headers that every page is sent with."""

from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.responses import HTMLResponse, Response

from ...operations.analytics import PERIODS
from ...operations.answers.failures import first_cause
from ...operations.incomplete.outcomes import why_skipped
from ...operations.runs.queues import obstacle
from ...operations.wording.narration import EDIT_TITLES, counted, duration
from ...operations.wording.phrases import answer_of, instant, lasted, percentage
from . import formats, payloads, states

_FOLDER = Path(__file__).parent
_MACROS = {
    "ui": "parts.html",
    "form": "forms.html",
    "waits": "waits.html",
    "tables": "tables.html",
    "holds": "holds.html",
    "draw": "drawings.html",
    "inspector": "inspector.html",
}
"""Every template has these, and each of them has those before it."""


def policy(style_nonce: str | None = None) -> dict[str, str]:
    styles = f"'self' 'nonce-{style_nonce}'" if style_nonce else "'self'"
    return {
        "Content-Security-Policy": f"default-src 'none'; script-src 'self'; style-src {styles}; "
        "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    }


HEADERS = {
    **policy(),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def render(template: str, status: int = 200, /, **context: Any) -> Response:
    page = _environment().get_template(template).render(context)
    # Users' data may hold a lone surrogate, which this writes as its escape in JSON.
    return HTMLResponse(page.encode(errors="backslashreplace"), status, HEADERS)


def unchanged() -> Response:
    """The answer to a poll that has nothing new."""
    return Response(status_code=204, headers=HEADERS)


@cache
def _asset(name: str) -> str:
    """The address changes with the file, so no browser keeps an old one across an upgrade."""
    return f"/static/{name}?v={sha256((_FOLDER / 'static' / name).read_bytes()).hexdigest()[:10]}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {}  # a form keeps the order of its schema's keys
    environment.globals.update(
        asset=_asset, address=formats.address, look=states.look, edit_titles=EDIT_TITLES, periods=PERIODS
    )
    environment.filters.update(
        time=formats.time_tag,
        number="{:,}".format,
        counted=counted,
        rate=formats.rate,
        clipped=formats.clipped,
        sentence=formats.sentence,
        why_skipped=partial(why_skipped, wording=formats.CONTROLS),
        answer=answer_of,
        first_cause=first_cause,
        instant=instant,
        deepest_answer=lambda error: answer_of(error) or answer_of(first_cause(error)),
        place=formats.place,
        obstacle=obstacle,
        lasted=lasted,
        duration=duration,
        percentage=percentage,
        json=payloads.highlighted,
    )
    for name, template in _MACROS.items():
        environment.globals[name] = environment.get_template(template).module
    return environment
