"""The HTTP server that workflows call, in a process of its own."""

import hashlib
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from random import Random

import uvloop
from aiohttp import web

from benchmarks.harness.bench import Bench
from benchmarks.harness.processes import spawned
from benchmarks.harness.workloads import execute
from scripts.servers.machine import HOST, free_ports

MEGABYTE = Random(0).randbytes(1_000_000)


async def _step(request: web.Request) -> web.Response:
    return web.json_response(
        execute(int(request.match_info["number"]), int(request.match_info["position"]), 0)
    )


async def _download(request: web.Request) -> web.StreamResponse:
    megabytes = int(request.match_info["megabytes"])
    response = web.StreamResponse(headers={"Content-Length": str(megabytes * len(MEGABYTE))})
    await response.prepare(request)
    for _ in range(megabytes):
        await response.write(MEGABYTE)
    return response


async def _upload(request: web.Request) -> web.Response:
    digest = hashlib.sha256()
    async for chunk in request.content.iter_any():
        digest.update(chunk)
    return web.json_response(digest.hexdigest())


@asynccontextmanager
async def far_side(bench: Bench) -> AsyncIterator[str]:
    """Yields its address."""
    [port] = free_ports(1)
    log = bench.folder("far-side") / "far-side.log"
    async with spawned([sys.executable, "-m", __name__, port], log, bench.environment) as child:
        await child.listens(port)
        yield f"http://{HOST}:{port}"


if __name__ == "__main__":
    application = web.Application()
    application.router.add_post("/steps/{number}/{position}", _step)
    application.router.add_get("/files/{megabytes}", _download)
    application.router.add_put("/files", _upload)
    loop = uvloop.new_event_loop()
    web.run_app(application, host=HOST, port=int(sys.argv[1]), backlog=2048, access_log=None, loop=loop)
