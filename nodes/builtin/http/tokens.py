"""OAuth2 access tokens by the client credentials grant, shared by all the steps of one client."""

import asyncio
import base64
import math
import time
from contextlib import nullcontext
from typing import Any
from urllib.parse import quote_plus

import httpx

from ...interface import Context, NodeError
from .addresses import parse_url, shown
from .config import CONTROL_CHARACTER, OAuth2
from .connections import connections
from .failures import BROKEN, status_failure, transport_failure
from .responses import read_body

USER_AGENT = "mulligan"


def basic_header(username: str, password: str, context: Context) -> str:
    encoded = base64.b64encode(f"{username}:{password}".encode(errors="surrogatepass")).decode()
    context.add_secret(encoded)
    return f"Basic {encoded}"


class _Grant:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._token: str | None = None
        self._renew_at = 0.0
        self._failure: NodeError | None = None

    async def token(self, client: OAuth2, context: Context, refused: str | None) -> str:
        earlier = self._failure
        async with self._lock:
            if self._token and self._token != refused and time.monotonic() < self._renew_at:
                return self._token
            # Those who waited for a request share its failure, or a wrong secret could lock the account.
            if self._failure is not None and self._failure is not earlier:
                raise _as_token_failure(self._failure)
            self._token, asked_at = None, time.monotonic()
            try:
                self._token, lifetime_seconds = await _fetch(client, context)
            except NodeError as error:
                self._failure = error
                raise _as_token_failure(error) from error
            self._renew_at = asked_at + lifetime_seconds - min(60, lifetime_seconds / 10)
            return self._token


async def access_token(client: OAuth2, context: Context, refused: str | None = None) -> str:
    """A token other than the one that was just `refused`. Steps that ask together cause one request."""
    grant = await context.shared((_Grant, client.model_dump_json()), lambda: nullcontext(_Grant()))
    token = await grant.token(client, context, refused)
    context.add_secret(token)
    return token


async def _fetch(client: OAuth2, context: Context) -> tuple[str, float]:
    scope = " ".join(client.scope) if isinstance(client.scope, list) else client.scope
    form = {"grant_type": "client_credentials", "scope": scope, "audience": client.audience}
    headers = {"accept": "application/json", "user-agent": USER_AGENT}
    if client.client_auth == "basic":
        # RFC 6749, 2.3.1: both are form-encoded first.
        pair = quote_plus(client.client_id), quote_plus(client.client_secret)
        headers["authorization"] = basic_header(*pair, context)
    else:
        form |= {"client_id": client.client_id, "client_secret": client.client_secret}
    fields = {name: value for name, value in form.items() if value}
    request = httpx.Request("POST", parse_url(client.token_url), headers=headers, data=fields)
    try:
        async with (await connections(context)).send(request, context, harmless=True) as response:
            if not response.is_success:
                raise await status_failure(response, context.now())
            answer = await read_body(response)
    except BROKEN as error:
        raise transport_failure(error, request) from error
    token = answer.get("access_token") if isinstance(answer, dict) else None
    if not isinstance(token, str) or not token.strip() or CONTROL_CHARACTER.search(token):
        # The answer stays out of the failure, as it may hold a token under another name.
        raise NodeError("auth", "NO_TOKEN", f"the answer of {shown(request.url)} holds no `access_token`")
    return token.strip(), _lifetime_seconds(answer.get("expires_in"))


def _lifetime_seconds(stated: Any) -> float:
    """With none stated, a token is used until it is refused."""
    try:
        return float(stated)
    except (TypeError, ValueError, OverflowError):
        return math.inf


def _as_token_failure(error: NodeError) -> NodeError:
    """Whatever befell the token request, the step's own request was not accepted.

    Nothing reaches the far side without a token, so steps wait for the issuer as they would for that.
    """
    return NodeError(
        # RFC 6749, 5.2: a wrong client, grant or scope is a 400.
        "auth" if error.status == 400 else "config" if error.kind == "data" else error.kind,
        f"OAUTH_{error.code}",
        f"no OAuth2 token: {error.message}",
        status=error.status,
        effect="none",
        details=error.details,
        retry_after_seconds=error.retry_after_seconds,
        unavailable=error.unavailable,
    )
