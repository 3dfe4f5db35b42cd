"""A webhook's request as a run's payload: `{body, query, headers, method}`, less credentials."""

import re
from collections.abc import Collection, Iterable
from typing import Any
from urllib.parse import unquote

from starlette.types import Scope

from ...expressions.withheld import holds_address, is_credential
from .content import body_of, form_of

_QUERY_NAME = re.compile(r"[?&#;]([^?&#;=]+)=")


def payload_of(scope: Scope, content: bytes, keep: Collection[str]) -> dict[str, Any]:
    """`keep` has names in lower case. What else suggests a credential is only named, under `withheld`."""
    query = form_of(scope["query_string"], "utf-8", "query") if scope["query_string"] else {}
    headers = _headers(scope["headers"])
    if "referer" in headers and "referer" not in keep:
        headers["referer"] = headers["referer"].partition("?")[0]
    content_type, disposition = headers.get("content-type", ""), headers.get("content-disposition", "")
    payload = {
        "body": body_of(content, content_type, disposition) if content else None,
        "query": query,
        "headers": headers,
        "method": scope["method"],
    }
    withheld = {
        "query": [name for name in query if is_credential(name) and name.lower() not in keep],
        "headers": [name for name, value in headers.items() if _confides(name, value) and name not in keep],
    }
    for part, names in withheld.items():
        for name in names:
            del payload[part][name]
    return payload | {"withheld": withheld} if any(withheld.values()) else payload


def _confides(header: str, value: str) -> bool:
    if is_credential(header):
        return True
    return holds_address(header) and any(map(is_credential, _QUERY_NAME.findall(unquote(value))))


def _headers(sent: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in sent:
        name = raw_name.decode("latin-1")
        try:
            value = raw_value.decode()
        except UnicodeDecodeError:
            value = raw_value.decode("latin-1")  # HTTP's own charset, which many clients still write
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers
