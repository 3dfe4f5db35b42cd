"""Serving the application on a socket, from a start that is whole to a stop that drains."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from ..core.errors import RefusedError
from ..service.service import Service
from ..service.settings import Token
from .app import Application
from .connections import Connection

GRACE_SECONDS = 5.0
"""How long a stop waits for sync webhooks and API calls before it answers them as they stand."""

_BACKLOG = 4096
_DOORS = 32
"""In a turn of the loop libuv accepts one connection for each descriptor, which a busy engine makes slow."""
_KEEP_ALIVE_SECONDS = 75  # longer than the usual load balancer's, which then never reuses a closed connection
_CLOSE_SECONDS = 15


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # whoever runs the service decides when it stops


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (socket.gaierror, UnicodeError):
        raise RefusedError(f"Cannot listen on {host!r}: no such host is known.") from None
    except OSError as error:
        why = os.strerror(error.errno or 0).lower()
        message = f"Cannot listen on {host}:{port}: {why}. Choose another --host or --port."
        raise RefusedError(message) from None


def url_of(listener: socket.socket) -> str:
    """Where a browser on this machine finds it."""
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@asynccontextmanager
async def serving(service: Service, tokens: Sequence[Token], listener: socket.socket) -> AsyncIterator[None]:
    """Answer requests. Leaving drains the service, and the socket stays open for as long as that takes."""
    application = Application(service, tokens)
    config = uvicorn.Config(
        application,
        http=Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_CLOSE_SECONDS,
    )
    server = _Server(config)
    doors = [listener, *(listener.dup() for _ in range(_DOORS - 1))]
    answering = asyncio.create_task(server.serve(doors))
    try:
        yield
    finally:
        try:
            await application.wind_down(GRACE_SECONDS)
            await service.drain()
        finally:
            server.should_exit = True
            await answering
