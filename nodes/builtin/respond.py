"""The node that answers a sync webhook, and what an answer may hold."""

import json
import re
from collections.abc import Iterator
from email.message import Message
from typing import Any, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from ...expressions.errors import ExpressionError
from ...expressions.syntax import has_expression
from ...expressions.template import compile_template
from ..interface import Config, Context, Finding, RawConfig
from ..interface.answers import ToCaller
from .flow import inline_node

WITHOUT_BODY = (204, 205, 304)

_HEADER_CHARACTERS = 8192
_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,200}")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_RESERVED = {
    "an answer cannot touch cookies, as it shares its origin with the console": (
        r"set-cookie2?|clear-site-data|set-login"
    ),
    "it would loosen or change the rules of the origin, which is also the console's": (
        r"content-security-policy.*|x-content-type-options|service-worker-allowed|strict-transport-security"
        r"|alt-svc|nel|report-to|reporting-endpoints"
    ),
    "it belongs to the server, or to a proxy before it": (
        r"content-length|content-encoding|transfer-encoding|connection|keep-alive|upgrade|trailer|date"
        r"|x-accel-.*|x-sendfile"
    ),
}
_SCRIPT = re.compile(r"(java|ecma|j|live)script", re.IGNORECASE)


class Response(NamedTuple):
    """The names of headers are in lower case."""

    status: int
    headers: dict[str, str]
    body: Any


def _header_fault(name: str, value: str) -> str | None:
    if not _NAME.fullmatch(name):
        return "it is not the name of a header"
    if why := next((why for why, names in _RESERVED.items() if re.fullmatch(names, name.lower())), None):
        return why
    if _CONTROL.search(value):
        return "its value has a line break or another control character"
    if len(value) > _HEADER_CHARACTERS:
        return f"its value is longer than {_HEADER_CHARACTERS:,} characters"
    return _type_fault(value) if name.lower() == "content-type" else None


def _type_fault(content_type: str) -> str | None:
    if _SCRIPT.search(content_type):
        return "an answer cannot be a script, as it shares its origin with the console"
    header = Message()
    header["content-type"] = content_type
    return None if header.get_content_charset("utf-8") in ("utf-8", "utf8") else "the body is sent as UTF-8"


class RespondConfig(Config):
    status: int = Field(200, ge=200, le=599)
    """The HTTP status."""
    headers: dict[str, str] = Field({}, max_length=100)
    """Any but those that set a cookie, or that rule the connection or the origin."""
    body: Any = None
    """Text is sent as it is, null as no body, and anything else as JSON."""

    @field_validator("headers")
    @classmethod
    def _harmless(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if fault := _header_fault(name, value):
                raise ValueError(_refused(name, fault))
        lowered = {name.lower(): value.strip() for name, value in headers.items()}
        if len(lowered) < len(headers):
            raise ValueError("a header is there twice, in upper and in lower case")
        return lowered

    @model_validator(mode="after")
    def _body_fits_status(self) -> Self:
        if self.status in WITHOUT_BODY and self.body not in (None, ""):
            raise ValueError(f"an answer with the status {self.status} cannot have a body")
        return self


def _refused(name: str, fault: str) -> str:
    return f"the header {name[:80]!r} is refused: {fault}"


def _check(config: RawConfig) -> Iterator[Finding]:
    # With an expression anywhere among the headers, the model's own check waits for the run.
    if isinstance(headers := config.get("headers"), dict) and has_expression(repr(headers)):
        for name, value in headers.items():
            if fault := _header_fault(name, "" if has_expression(str(value)) else str(value)):
                yield Finding(("headers", name), _refused(name, fault))
    try:
        secrets = compile_template(json.dumps(config.get("body"))).secrets
    except ExpressionError:
        return  # the compiler reports it
    if secrets:
        message = "an answer shows `[secret]` in place of a secret, and of whatever is made from one"
        yield Finding(("body",), message, warning=True)


@inline_node("respond", check=_check)
def respond(config: RespondConfig, context: Context) -> ToCaller:
    """Answers the caller of a sync webhook, and passes its input on. Only a run's first answer counts."""
    headers = dict(config.headers)
    if config.body is not None and config.status not in WITHOUT_BODY:
        headers.setdefault(
            "content-type", "text/plain" if isinstance(config.body, str) else "application/json"
        )
    if (kind := headers.get("content-type", "").lower()).startswith("text/") and "charset" not in kind:
        headers["content-type"] += "; charset=utf-8"
    return ToCaller(Response(config.status, headers, config.body)._asdict())
