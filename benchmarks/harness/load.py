"""Keeping a number of calls in flight."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from statistics import median

import aiohttp

from benchmarks.harness.workloads import Timing

_QUERY_TRIES = 5


def http_session() -> aiohttp.ClientSession:
    """The one kind of client that every server is loaded with. It takes little of the shared processors."""
    # Idle connections are given up before any server does so. Cookies are for 127.0.0.1, hence `unsafe`.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.CookieJar(unsafe=True))


async def drive(call: Callable[[int], Awaitable[object]], numbers: Iterable[int], in_flight: int) -> Timing:
    waiting = iter(numbers)
    latencies: list[float] = []

    async def caller() -> None:
        for number in waiting:
            latencies.append(await seconds_of(call(number)))

    began = time.perf_counter()
    async with asyncio.TaskGroup() as callers:
        for _ in range(in_flight):
            callers.create_task(caller())
            await asyncio.sleep(0)  # or no request is sent until all have been prepared
    return Timing(time.perf_counter() - began, latencies)


async def seconds_of(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def median_milliseconds(query: Callable[[], Awaitable[object]]) -> float:
    return median([await seconds_of(query()) for _ in range(_QUERY_TRIES)]) * 1000
