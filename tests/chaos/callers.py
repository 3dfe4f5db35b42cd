"""Steady webhooks, each sent again under its `Idempotency-Key` until it is accepted."""

import asyncio
import time
from collections import Counter, defaultdict
from random import Random

import aiohttp

WORKFLOWS = ("payment", "saga", "batch", "parent")

_MOST_UNANSWERED = 500
_PATIENCE = aiohttp.ClientTimeout(total=15)
_LARGE = "x" * 70_000  # goes to the payload store


class Callers:
    def __init__(self, http, engines, seed):
        self.accepted = defaultdict(set)  # order -> the run ids that it was answered with
        self.answers = Counter()
        self._http = http
        self._engines = engines
        self._seed = seed

    async def call(self, per_second, enough):
        """Send new orders until `enough(count)`, and return when all of them have been accepted."""
        room, count, due = asyncio.Semaphore(_MOST_UNANSWERED), 0, time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            while not enough(count):
                await room.acquire()
                tasks.create_task(self._order(f"order-{count}")).add_done_callback(lambda _: room.release())
                count += 1
                due = max(due + 1 / per_second, time.monotonic() - 5)
                await asyncio.sleep(due - time.monotonic())

    async def _order(self, order):
        random = Random(f"{self._seed} {order}")
        workflow = random.choice(WORKFLOWS)
        body = {"order": order, "note": _LARGE if random.random() < 0.005 else ""}
        # Some callers miss the answer, and so repeat a webhook that was accepted.
        for _ in range(2 if random.random() < 0.05 else 1):
            while (run := await self._send(random.choice(self._engines).url, workflow, body)) is None:
                await asyncio.sleep(random.uniform(0.2, 1))
            self.accepted[order].add(run)

    async def _send(self, url, workflow, body):
        if url is None:
            return None
        headers = {"Idempotency-Key": body["order"]}
        try:
            async with self._http.post(
                f"{url}/hooks/{workflow}/in", json=body, headers=headers, timeout=_PATIENCE
            ) as response:
                answer = await response.read()
                self.answers[str(response.status)] += 1
                return (await response.json())["id"] if answer and response.status == 202 else None
        except (aiohttp.ClientError, TimeoutError):
            self.answers["none"] += 1
            return None
