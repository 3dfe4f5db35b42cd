"""Background tasks."""

import asyncio


async def stop(task: asyncio.Task[None]) -> None:
    """End a task. Whatever error it ended with has been reported, or no longer matters."""
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
