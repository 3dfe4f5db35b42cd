import asyncio
from contextlib import aclosing, asynccontextmanager

import pytest

from mulligan.log.interface import Commit, Message, Record


def record(stream, seq, data=b"data", kind="Noted"):
    return Record(stream, seq, kind, data)


def message(stream, data=b"command", recipient="sender"):
    return Message("orders", stream, data, recipient)


def consuming(deliveries, **rest):
    return Commit(consumed=[each.position for each in deliveries], **rest)


async def batches(log, starts=None):
    ends = await log.ends()
    async with aclosing(log.read(starts or dict.fromkeys(ends, 0), ends)) as reading:
        return [batch async for batch in reading]


async def stored(log):
    return [each for batch in await batches(log) for each in batch.records]


async def received(lease, count=1, position=0):
    deliveries = []
    async with asyncio.timeout(30):
        while len(deliveries) < count:
            deliveries += await lease.receive(position)
    return deliveries


async def assert_nothing_for(lease):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(lease.receive(0), 0.15)


@asynccontextmanager
async def member(log, group="engines"):
    """Yields the queue of the assignments that it hears of."""
    heard = asyncio.Queue()
    task = asyncio.create_task(log.share(group, heard.put))
    try:
        yield heard
    finally:
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
