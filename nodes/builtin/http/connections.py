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
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import httpx

from ...interface import Context
from ..network import is_loopback, tls_context
from .addresses import Origin, origin

CONNECTIONS_PER_ORIGIN = 512
# A request that crosses the server's closing of an idle connection has an unknown effect.
# Common servers wait two seconds or more, so a connection is given up well before that.
IDLE_SECONDS = 1.0


@dataclass(slots=True)
class _Server:
    proxy: str | None
    turns: asyncio.Semaphore
    users: int = 0
    idle: deque[tuple[float, httpx.AsyncHTTPTransport]] = field(default_factory=deque)  # oldest first


class Connections:
    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._servers: dict[Origin, _Server] = {}

    @asynccontextmanager
    async def send(self, request: httpx.Request, connect_seconds: float) -> AsyncIterator[httpx.Response]:
        """The response, with its body unread. Leaving early closes the connection, which stops the server."""
        key = origin(request.url)
        if (server := self._servers.get(key)) is None:
            turns = asyncio.Semaphore(CONNECTIONS_PER_ORIGIN)
            server = self._servers[key] = _Server(_proxy_for(request.url), turns)
        request.extensions["timeout"] = {"connect": connect_seconds}
        server.users += 1
        try:
            async with server.turns:
                transport = server.idle.pop()[1] if server.idle else self._transport(server.proxy)
                try:
                    response = await transport.handle_async_request(request)
                    response.request = request
                    yield response
                    await response.aclose()
                except BaseException:
                    await transport.aclose()
                    raise
                server.idle.append((time.monotonic(), transport))
        finally:
            server.users -= 1

    async def close_idle(self, idle_seconds: float) -> None:
        for key, server in list(self._servers.items()):
            while server.idle and server.idle[0][0] <= time.monotonic() - idle_seconds:
                await server.idle.popleft()[1].aclose()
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
