"""What a status or a broken exchange means: its kind, and whether the server may have acted."""

import re
import ssl
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from ....core.failure import Effect, Kind
from ...interface import GIVEN_UP_STATUSES, NodeError, is_refusal
from ..network import connection_failure
from .responses import describe, public_headers, read_excerpt

BROKEN = (httpx.TransportError, ssl.SSLError)  # httpx lets a TLS error after the handshake through
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)

_KINDS: dict[int, Kind] = {401: "auth", 403: "auth", 407: "auth", 425: "server", 429: "rate-limit"}
_LONGEST_WAIT_SECONDS = 365 * 86400.0
_SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")
_LIMIT_PREFIXES = ("x-ratelimit-", "x-rate-limit-", "ratelimit-")
# GitHub's secondary limits and Google's show in no header.
_LIMIT_IN_WORDS = re.compile(r"secondary rate limit|rate ?limit ?exceeded", re.IGNORECASE)


async def status_failure(response: httpx.Response, now: datetime, repeated_key: bool = False) -> NodeError:
    """`repeated_key`: an earlier request with this idempotency key may have reached the server."""
    status, headers, body = response.status_code, response.headers, await read_excerpt(response)
    phrase = httpx.codes.get_reason_phrase(status)
    message = f"{describe(response.request)} answered {status} {phrase}".strip()
    kind = _KINDS.get(status, "server" if status >= 500 else "data")
    effect: Effect = "none" if is_refusal(status) else "unknown"
    wait_seconds = retry_after_seconds(headers, now)
    if response.has_redirect_location:
        kind = "config"
        message += (
            f", which is not followed for a {response.request.method}: "
            f"correct the URL, or list {status} in `acceptStatus` if it means success"
        )
    elif status in GIVEN_UP_STATUSES:
        kind = "timeout"
    elif status == 409 and repeated_key:
        kind, effect = "server", "unknown"
        message += "; an earlier attempt with this idempotency key may still be at work"
    elif status == 403 and (
        "retry-after" in headers or _spent_limit(headers) or _LIMIT_IN_WORDS.search(str(body))
    ):
        kind = "rate-limit"
    if kind == "rate-limit" and wait_seconds is None:
        wait_seconds = _seconds_to_reset(headers, now)
    return NodeError(
        kind,
        f"HTTP_{status}",
        message,
        status=status,
        effect=effect,
        details={"body": body, "headers": public_headers(response)},
        retry_after_seconds=wait_seconds,
    )


def transport_failure(error: Exception, request: httpx.Request) -> NodeError:
    effect: Effect = "none" if isinstance(error, NEVER_SENT) else "unknown"
    return connection_failure(error, describe(request), effect)


def retry_after_seconds(headers: Mapping[str, str], now: datetime) -> float | None:
    text = headers.get("retry-after", "").strip()
    if _SECONDS.fullmatch(text):
        return min(float(text), _LONGEST_WAIT_SECONDS)
    moment = _date(text)
    return None if moment is None else _seconds_until(moment.timestamp(), headers, now)


def _spent_limit(headers: Mapping[str, str]) -> str | None:
    """How the headers begin that say that no requests remain."""
    return next((each for each in _LIMIT_PREFIXES if headers.get(f"{each}remaining") == "0"), None)


def _seconds_to_reset(headers: Mapping[str, str], now: datetime) -> float | None:
    """Servers give a wait, or a time in seconds or milliseconds since 1970. Its size tells which."""
    prefix = _spent_limit(headers)
    if prefix is None or not _SECONDS.fullmatch(text := headers.get(f"{prefix}reset", "")):
        return None
    if (number := float(text)) <= _LONGEST_WAIT_SECONDS:
        return number
    return _seconds_until(number / 1000 if number > 1e11 else number, headers, now)


def _seconds_until(epoch_seconds: float, headers: Mapping[str, str], now: datetime) -> float:
    """By the server's own clock, which need not agree with ours."""
    seconds = epoch_seconds - (_date(headers.get("date", "")) or now).timestamp()
    return min(max(0.0, seconds), _LONGEST_WAIT_SECONDS)


def _date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
