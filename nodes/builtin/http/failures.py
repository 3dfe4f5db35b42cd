"""What a status or a broken exchange means: its kind, and whether the server may have acted."""

import re
import ssl
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from ....core.failure import Kind
from ...interface import NodeError
from ..network import connection_failure
from .responses import describe, public_headers, read_excerpt

BROKEN = (httpx.TransportError, ssl.SSLError)  # httpx lets a TLS error after the handshake through

_KINDS: dict[int, Kind] = {401: "auth", 403: "auth", 407: "auth", 408: "timeout", 429: "rate-limit"}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_LONGEST_WAIT_SECONDS = 365 * 86400.0


async def status_failure(response: httpx.Response, now: datetime) -> NodeError:
    status = response.status_code
    message = (
        f"{describe(response.request)} answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    )
    kind = _KINDS.get(status, "server" if status >= 500 else "data")
    if response.has_redirect_location:
        kind = "config"
        message += (
            f", which is not followed for a {response.request.method}: "
            f"correct the URL, or list {status} in `acceptStatus` if it means success"
        )
    return NodeError(
        kind,
        f"HTTP_{status}",
        message,
        status=status,
        effect="none" if 400 <= status < 500 else "unknown",
        details={"body": await read_excerpt(response), "headers": public_headers(response)},
        retry_after_seconds=retry_after_seconds(response.headers, now),
    )


def transport_failure(error: Exception, request: httpx.Request) -> NodeError:
    return connection_failure(
        error, describe(request), "none" if isinstance(error, _NEVER_SENT) else "unknown"
    )


def retry_after_seconds(headers: Mapping[str, str], now: datetime) -> float | None:
    text = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return min(float(text), _LONGEST_WAIT_SECONDS)
    if (moment := _date(text)) is None:
        return None
    # Against the server's own clock, which need not agree with ours.
    return max(0.0, (moment - (_date(headers.get("date", "")) or now)).total_seconds())


def _date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
