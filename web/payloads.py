"""A webhook's request as a run's payload: `{body, query, headers, method}`, less credentials."""

import re
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import Message
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from starlette.types import Scope

from ..core.nesting import MAX_DEPTH, is_too_deep
from ..nodes.jsontext import decode
from .answers import ProblemError

MAX_FIELDS = 10_000

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
_CREDENTIAL = re.compile(
    r"authori[sz]ation|authentic|cookie|credential|passw|passphrase|secret|signature|token"
    r"|(api|access|private|subscription|functions|license|app|client|hook|shared|signing)-?key"
    r"|(^|-)(auth|bearer|hmac|jwt|oidc|otp|pwd|sig|session|sessionid)(-|$)|^(x-)?(key|pass)$"
)
# Browsers and proxies put a whole address in these, with whatever its query holds.
_ADDRESS = re.compile(r"referer|.*-(uri|url|path)")


def payload_of(scope: Scope, content: bytes, content_type: bytes) -> dict[str, Any]:
    query = _fields(scope["query_string"], "utf-8", "query") if scope["query_string"] else []
    return {
        "body": _body(content, content_type) if content else None,
        "query": _gathered((name, value) for name, value in query if not _is_credential(name)),
        "headers": _headers(scope["headers"]),
        "method": scope["method"],
    }


def _is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(_WORD_BREAK.sub("-", name).lower()))


@lru_cache(maxsize=256)
def _header_name(sent: bytes) -> tuple[str | None, bool]:
    """The name, unless it is of a credential, and whether its value is an address."""
    name = sent.decode("latin-1")
    return None if _is_credential(name) else name, bool(_ADDRESS.fullmatch(name))


def _headers(sent: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in sent:
        name, is_address = _header_name(raw_name)
        if name is not None:
            value = (raw_value.partition(b"?")[0] if is_address else raw_value).decode(errors="replace")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


@lru_cache(maxsize=64)
def _media_type(content_type: bytes) -> tuple[str, str]:
    header = Message()
    header["content-type"] = content_type.decode("latin-1")
    return header.get_content_type() if content_type else "", header.get_content_charset("utf-8")


def _body(content: bytes, content_type: bytes) -> Any:
    kind, charset = _media_type(content_type)
    if kind == "multipart/form-data":
        return _gathered(_parts(content, content_type))
    text = _text(content, charset)
    if kind.endswith(("/json", "+json")):
        try:
            return _json(text)
        except ValueError as error:
            raise _malformed(f"The body is not JSON: {error}.") from None
    # `curl -d '{...}'` calls its JSON a form.
    if kind in ("", "application/x-www-form-urlencoded") and text.lstrip().startswith(("{", "[")):
        try:
            return _json(text)
        except ValueError as error:
            if kind:
                raise _malformed(f"The body is neither a form nor JSON: {error}.") from None
    if kind == "application/x-www-form-urlencoded":
        return _gathered(_fields(content, charset, "form"))
    return text


def _json(text: str) -> Any:
    data = decode(text)
    if is_too_deep(data, text):
        raise _malformed(f"The body is nested more than {MAX_DEPTH} deep.")
    return data


def _text(content: bytes, charset: str) -> str:
    try:
        return content.decode(charset).removeprefix("\ufeff")
    except LookupError:
        raise ProblemError(415, "unsupported-charset", f"The charset {charset[:40]!r} is unknown.") from None
    except ValueError:
        raise _malformed(f"The body is not {charset} text. Name its charset in Content-Type.") from None


def _fields(content: bytes, charset: str, what: str) -> list[tuple[str, str]]:
    try:
        text = content.decode(charset)
        return parse_qsl(text, True, encoding=charset, errors="strict", max_num_fields=MAX_FIELDS)
    except UnicodeError:
        raise _malformed(f"The {what} is not {charset} text.") from None
    except ValueError:
        raise _too_many_fields() from None


def _parts(content: bytes, content_type: bytes) -> Iterable[tuple[str, Any]]:
    if content.count(b"\n--") > MAX_FIELDS:
        raise _too_many_fields()
    form = None
    with suppress(RecursionError):
        whole = b"Content-Type: " + content_type + b"\r\n\r\n" + content
        form = message_from_bytes(whole, policy=policy.HTTP)
    if form is None or form.defects or not form.is_multipart():
        raise _malformed("The body is not a whole multipart form.")
    for part in form.iter_parts():
        name, data = part.get_param("name", header="content-disposition"), part.get_payload(decode=True)
        if not isinstance(name, str) or not isinstance(data, bytes):
            raise _malformed("Each part of a form needs a name, and cannot have parts of its own.")
        if (filename := part.get_filename()) is None:
            yield name, _text(data, part.get_content_charset("utf-8"))
        else:
            kind = part.get_content_type()
            yield name, {"filename": filename, "contentType": kind, "base64": b64encode(data).decode()}


def _gathered(fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that comes more than once has a list."""
    lists: dict[str, list[Any]] = {}
    for name, value in fields:
        lists.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in lists.items()}


def _malformed(detail: str) -> ProblemError:
    return ProblemError(400, "malformed", detail)


def _too_many_fields() -> ProblemError:
    return ProblemError(413, "too-large", f"A form or a query takes at most {MAX_FIELDS:,} fields.")
