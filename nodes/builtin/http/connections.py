"""Connections to HTTP servers, kept for reuse.

httpx's pool looks at every connection for every request, and its client remembers cookies. So there is no
client here, and each transport holds one connection; requests take the transports from a stack.
"""

import asyncio
import ssl
import time
import urllib.request
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import httpx

from ...interface import Context
from ..network import connect_seconds, is_loopback, tls_context
from .addresses import Origin, origin

CONNECTIONS_PER_ORIGIN = 512
# A request that crosses the server's closing of an idle connection has an unknown effect.
# Common servers wait two seconds or more, so a connection is given up well before that.
IDLE_SECONDS = 1.0


class _StaleError(Exception):
    """The server may have closed the connection while the request waited to be sent."""


@dataclass(slots=True)
class _Connection:
    transport: httpx.AsyncHTTPTransport
    idle_since: float = 0.0
    stream: Any = None  # httpcore's, once it has carried a response

    async def send(self, request: httpx.Request) -> httpx.Response:
        response = await self.transport.handle_async_request(request)
        response.request, self.stream = request, response.extensions.get("network_stream")
        return response

    async def send_once_started(self, request: httpx.Request, context: Context) -> httpx.Response:
        """Connect, and only then have the attempt's start recorded."""

        async def trace(event: str, info: dict[str, Any]) -> None:
            if event.endswith(("connect_tcp.complete", "start_tls.complete")):
                self.idle_since, self.stream = time.monotonic(), None
            elif event.endswith("send_request_headers.started") and info["request"].method != b"CONNECT":
                del request.extensions["trace"]
                await context.sending()
                closed = self.stream is not None and self.stream.get_extra_info("is_readable")
                if closed or time.monotonic() - self.idle_since > IDLE_SECONDS:
                    raise _StaleError

        request.extensions["trace"] = trace
        with suppress(_StaleError):
            return await self.send(request)
        await context.sending()  # its deadline may have passed meanwhile
        return await self.send(request)


@dataclass(slots=True)
class _Server:
    proxy: str | None
    turns: asyncio.Semaphore
    users: int = 0
    idle: deque[_Connection] = field(default_factory=deque)  # oldest first

    async def take_turn(self, url: httpx.URL, context: Context) -> None:
        if not self.turns.locked():
            await self.turns.acquire()
            return
        async with context.in_line(f"all {CONNECTIONS_PER_ORIGIN} connections to {url.netloc.decode()}"):
            await self.turns.acquire()


class Connections:
    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._servers: dict[Origin, _Server] = {}

    @asynccontextmanager
    async def send(
        self, request: httpx.Request, context: Context, *, harmless: bool = False
    ) -> AsyncIterator[httpx.Response]:
        """The response, with its body unread. Leaving early closes the connection, which stops the server.

        A `harmless` request is not the step's own, and may go before its attempt has started.
        """
        key = origin(request.url)
        if (server := self._servers.get(key)) is None:
            turns = asyncio.Semaphore(CONNECTIONS_PER_ORIGIN)
            server = self._servers[key] = _Server(_proxy_for(request.url), turns)
        request.extensions["timeout"] = {"connect": connect_seconds(context)}
        server.users += 1
        try:
            await server.take_turn(request.url, context)
            try:
                connection = server.idle.pop() if server.idle else _Connection(self._transport(server.proxy))
                try:
                    if harmless:
                        response = await connection.send(request)
                    elif context.started:
                        await context.sending()
                        response = await connection.send(request)
                    else:
                        response = await connection.send_once_started(request, context)
                    yield response
                    await response.aclose()
                except BaseException:
                    await connection.transport.aclose()
                    raise
                connection.idle_since = time.monotonic()
                server.idle.append(connection)
            finally:
                server.turns.release()
        finally:
            server.users -= 1

    async def close_idle(self, idle_seconds: float) -> None:
        for key, server in list(self._servers.items()):
            while server.idle and server.idle[0].idle_since <= time.monotonic() - idle_seconds:
                await server.idle.popleft().transport.aclose()
            if not server.idle and not server.users:
                del self._servers[key]

    def _transport(self, proxy: str | None) -> httpx.AsyncHTTPTransport:
        limits = httpx.Limits(max_connections=1, max_keepalive_connections=1, keepalive_expiry=IDLE_SECONDS)
        return httpx.AsyncHTTPTransport(verify=self._tls, limits=limits, proxy=proxy)


def _proxy_for(url: httpx.URL) -> str | None:
    if is_loopback(url.host) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxy = urllib.request.getproxies().get(url.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


async def connections(context: Context) -> Connections:
    @asynccontextmanager
    async def open_connections() -> AsyncIterator[Connections]:
        opened = Connections(await asyncio.to_thread(tls_context))

        async def sweep() -> None:
            while True:
                await asyncio.sleep(5 * IDLE_SECONDS)
                await opened.close_idle(IDLE_SECONDS)

        sweeper = asyncio.create_task(sweep())
        try:
            yield opened
        finally:
            sweeper.cancel()
            await opened.close_idle(0)

    return await context.shared(Connections, open_connections)
