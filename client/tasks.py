"""Background tasks and bounded concurrency."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

_Item = TypeVar("_Item")


async def stop(task: asyncio.Task[None]) -> None:
    """End a task. Whatever error it ended with has been reported, or no longer matters."""
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


async def for_each(items: Iterable[_Item], work: Callable[[_Item], Awaitable[None]], at_once: int) -> None:
    """Begin the items in order. The first error stops all the work, and is raised as itself."""
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(at_once):
                workers.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__
