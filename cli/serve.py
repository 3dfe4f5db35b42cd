"""`mulligan serve`."""

import asyncio
import logging
import signal
import socket
import sys
from contextlib import redirect_stdout
from typing import Annotated

import uvicorn
import uvloop
from typer import Option

from ..client.service import ROLES, Service
from ..client.tasks import stop
from ..core.errors import RefusedError
from ..web.app import create_app
from . import options
from .options import AsJson
from .terminal import messages, print_json


def serve(
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port; 0 takes a free one.")] = 8400,
    roles: Annotated[str, Option(metavar="LIST", help="The parts to run.")] = ",".join(ROLES),
    as_json: AsJson = False,
) -> None:
    """Run the engine, schedules, projections and web server. SIGTERM lets attempts in flight finish."""
    service = Service(roles=options.words([roles]))
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise RefusedError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())
    with listener, redirect_stdout(sys.stderr):
        uvloop.run(_serve(service, listener, as_json))


async def _serve(service: Service, listener: socket.socket, as_json: bool) -> None:
    async with service:
        server = uvicorn.Server(uvicorn.Config(create_app(service), log_level="warning", lifespan="off"))
        # uvicorn raises a signal again once it has stopped, which must not cut the engine's drain short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        messages.line(f"Serving on {url}")
        if as_json:
            print_json({"url": url, "roles": sorted(service.roles)})
        tasks = [asyncio.create_task(server.serve([listener])), asyncio.create_task(service.watch())]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                await stop(task)
