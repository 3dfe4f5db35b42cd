"""One request from start to finish: credentials, redirects, and the verdict on its status."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

import httpx

from ....expressions.data import as_text
from ...interface import Context, NodeError
from ..network import AT_ONCE_BYTES, last_byte_apart
from .addresses import parse_url, shares_credentials, shown, with_query
from .config import CONTROL_CHARACTER, RequestConfig
from .confinement import keep_below
from .connections import connections
from .content import Content, content_of
from .cookies import RedirectCookies
from .failures import BROKEN, status_failure, transport_failure
from .responses import public_headers, read_body, read_excerpt
from .tokens import USER_AGENT, access_token, basic_header

MAX_REDIRECTS = 10

_DEFAULT_HEADERS = {"accept": "*/*", "accept-encoding": "gzip", "user-agent": USER_AGENT}
# Any other header may be a credential, whatever its name.
_HARMLESS_HEADERS = {*_DEFAULT_HEADERS, "accept-language", "content-type", "range"}

Reader = Callable[[httpx.Response], Awaitable[dict[str, Any]]]
Redirect = tuple[httpx.URL, bool]
"""Where to ask next, and whether with the same body."""


@dataclass(frozen=True, slots=True)
class Answer:
    url: httpx.URL  # after redirects
    output: dict[str, Any]


async def in_memory(response: httpx.Response) -> dict[str, Any]:
    return {"body": await read_body(response)}


class Exchange:
    """Sends the request that a config describes. Credentials go only to the origin of its URL."""

    def __init__(self, config: RequestConfig, context: Context) -> None:
        self._config, self._context = config, context
        stated = with_query(parse_url(config.url), config.query)
        self.url = stated.copy_with(userinfo=b"") if stated.userinfo else stated
        self._headers = self._own_headers(stated)
        self._token: str | None = None
        self._cookies = RedirectCookies()
        self._base = parse_url(context.connection_url) if context.connection_url else None

    async def send(
        self, url: httpx.URL | None = None, content: Content | None = None, read: Reader = in_memory
    ) -> Answer:
        config, url = self._config, url or self.url
        if self._base:
            keep_below(self._base, url)
        content = content or await content_of(config, {}, None)
        for redirects in range(MAX_REDIRECTS + 1):
            try:
                answer = await self._send_authorized(url, content, read)
            except NodeError as error:
                if redirects:  # the request that was redirected may have had its effect
                    error.effect = "unknown"
                if not shares_credentials(self.url, url):
                    error.far_side = error.far_side or shown(url)
                raise
            if isinstance(answer, Answer):
                return answer
            url, keeps_body = answer
            self._follow(url)
            if not keeps_body:
                content = Content()
            elif content.parts and not shares_credentials(self.url, url):
                message = f"a {config.method} with a body is not redirected to {shown(url)}; correct the URL"
                raise NodeError("config", "FOREIGN_REDIRECT", message, effect="unknown")
        message = f"{config.method} {shown(self.url)} was redirected more than {MAX_REDIRECTS} times"
        raise NodeError("config", "TOO_MANY_REDIRECTS", message, effect="unknown")

    def _follow(self, url: httpx.URL) -> None:
        try:
            if self._base:
                keep_below(self._base, url)
        except NodeError as error:
            message = f"{self._config.method} {shown(self.url)} was redirected, but {error.message}"
            raise NodeError("config", error.code, message, effect="unknown") from None

    async def _send_authorized(self, url: httpx.URL, content: Content, read: Reader) -> Answer | Redirect:
        """A token that is refused is renewed once."""
        try:
            return await self._send_to(url, content, read)
        except NodeError as error:
            if error.code != "HTTP_401" or not self._token or not shares_credentials(self.url, url):
                raise
        return await self._send_to(url, content, read, refused=self._token)

    async def _send_to(
        self, url: httpx.URL, content: Content, read: Reader, refused: str | None = None
    ) -> Answer | Redirect:
        headers = await self._headers_for(url, refused)
        if content.media_type and ("content-type" not in headers or "boundary=" in content.media_type):
            headers["content-type"] = content.media_type
        pool = await connections(self._context)
        async with AsyncExitStack() as files:
            body: Any = content.in_memory()
            length = len(body)
            if content.streams:
                length, body = await content.open(files)
            if content.streams or length > AT_ONCE_BYTES:
                headers["content-length"], body = str(length), last_byte_apart(body)
            encoded = {name: value.encode(errors="surrogatepass") for name, value in headers.items()}
            self._cookies.add(url, encoded)
            request = httpx.Request(self._config.method, url, headers=encoded, content=body)  # type: ignore[arg-type]
            try:
                async with pool.send(request, self._context) as response:
                    status = response.status_code
                    if self._config.encoding:
                        response.encoding = self._config.encoding
                    if response.is_success or self._accepts(status):
                        head = {"status": status, "headers": public_headers(response)}
                        return Answer(url, head | await read(response))
                    # To follow a write could repeat it, or pass a login page off as its success.
                    if response.has_redirect_location and request.method in ("GET", "HEAD"):
                        self._cookies.keep(response)
                        await read_excerpt(response)
                        return parse_url(response.headers["location"], url), status != 303
                    repeated_key = "idempotency-key" in headers and self._context.in_doubt
                    failure = await status_failure(response, self._context.now(), repeated_key)
            except BROKEN as error:
                raise transport_failure(error, request) from error
            except NodeError as error:
                # Storage speaks of its own effect, but by now the server has had some or all of the request.
                error.effect = "unknown"
                raise
        raise failure

    def _accepts(self, status: int) -> bool:
        already_deleted = status in (404, 410) and self._config.method == "DELETE" and self._context.in_doubt
        return already_deleted or status in self._config.accept_status

    async def _headers_for(self, url: httpx.URL, refused: str | None) -> dict[str, str]:
        if not shares_credentials(self.url, url):
            return {name: value for name, value in self._headers.items() if name in _HARMLESS_HEADERS}
        if self._config.auth and self._config.auth.oauth2:
            self._token = await access_token(self._config.auth.oauth2, self._context, refused)
            return self._headers | {"authorization": f"Bearer {self._token}"}
        return dict(self._headers)

    def _own_headers(self, url: httpx.URL) -> dict[str, str]:
        config, key = self._config, self._context.idempotency_key
        headers = _DEFAULT_HEADERS | {
            name.lower(): as_text(value).strip(" \t")
            for name, value in config.headers.items()
            if value is not None
        }
        if key is not None:
            if not key or key != key.strip() or CONTROL_CHARACTER.search(key):
                message = f"the idempotency key {key!r} is empty, or has a line break or a space at an end"
                raise NodeError("data", "BAD_IDEMPOTENCY_KEY", message, effect="none")
            headers["idempotency-key"] = key
        if config.auth and config.auth.bearer:
            headers["authorization"] = f"Bearer {config.auth.bearer.strip()}".strip()
        elif config.auth and (basic := config.auth.basic):
            headers["authorization"] = basic_header(basic.username, basic.password, self._context)
        elif url.userinfo:
            headers.setdefault("authorization", basic_header(url.username, url.password, self._context))
        return headers
