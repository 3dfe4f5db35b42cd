"""The service that the workflows call. No fault touches it, so its ledger is what really happened."""

import asyncio
import time
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from random import Random
from typing import NamedTuple

from aiohttp import web

KEYED = frozenset({"receipt", "reserve", "release", "confirm"})
"""The actions that carry an idempotency key. Every other one must come at most once."""


class Arrival(NamedTuple):
    run: str
    key: str | None
    status: int


class FarSide:
    def __init__(self, seed):
        self.ledger = defaultdict(dict)  # order -> action -> arrivals
        self.in_flight = 0
        self.last_arrival = time.monotonic()
        self.url = None
        self._seed = seed

    @asynccontextmanager
    async def serving(self):
        application = web.Application()
        application.router.add_post("/{action}", self._answer)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield self
        finally:
            await runner.cleanup()

    async def _answer(self, request):
        body = None
        with suppress(ConnectionError):
            body = await request.json()
        if body is None:  # its sender died between the head and the body
            return web.Response(status=400)
        action = request.match_info["action"]
        arrivals = self.ledger[str(body["order"])].setdefault(action, [])
        random = Random(f"{self._seed} {body['order']} {action} {len(arrivals)}")
        status = 200
        if random.random() < 0.1:
            status = 503 if action in KEYED or action == "charge" else 422
        arrivals.append(Arrival(body["run"], request.headers.get("Idempotency-Key"), status))
        self.last_arrival = time.monotonic()
        self.in_flight += 1
        try:
            # The effect has happened and the engine does not know yet: the moment that faults should hit.
            await asyncio.sleep(random.uniform(0, 0.4))
        finally:
            self.in_flight -= 1
        return web.json_response({}, status=status)
