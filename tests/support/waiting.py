"""Waiting, in a test that runs on the event loop, for something that gives no signal."""

import asyncio
import inspect


async def eventually(look):
    """The first true answer of `look`, a plain or an async function."""
    async with asyncio.timeout(60):
        while True:
            answer = look()
            if found := await answer if inspect.isawaitable(answer) else answer:
                return found
            await asyncio.sleep(0.02)
