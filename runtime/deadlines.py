"""Keeps a node from going on after its time is up.

An engine that thaws runs what was ready before it looks at its timers, so a request that was about to be
written would still go. Here the clock is read each time that the node wakes, whatever its protocol.
"""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from types import coroutine
from typing import Any


class TooLateError(BaseException):
    """Ends an attempt that is about to send after its deadline. No node is to catch it."""


@coroutine
def in_time(work: Awaitable[Any], is_late: Callable[[], bool]) -> Generator[Any, Any, Any]:
    """Awaits the work. If that wakes late it is cancelled, which it knows how to clean up after."""
    steps, error, stopped = work.__await__(), None, False
    while True:
        try:
            awaited = steps.send(None) if error is None else steps.throw(error)
        except StopIteration as end:
            return end.value
        except asyncio.CancelledError:
            if stopped and not _is_being_cancelled():
                raise TooLateError from None
            raise
        try:
            yield awaited
            error = None
        except BaseException as thrown:
            error = thrown
        if error is None and not stopped and is_late() and not _is_being_cancelled():
            error, stopped = asyncio.CancelledError(), True


def _is_being_cancelled() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
