"""Waits out a service that is down."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ..core.errors import UnreachableError
from ..runtime.logger import logger

Result = TypeVar("Result")

_LONGEST_PAUSE_SECONDS = 2.0
_NEW_TROUBLE_SECONDS = 120.0
"""Longer than any call's deadline. A call that lasted so long had reached the service."""

LOOK_FOR_ROOM_SECONDS = 0.02


async def until_reachable(purpose: str, call: Callable[..., Awaitable[Result]], *arguments: Any) -> Result:
    """Try until the service answers. Only for calls that may be repeated."""
    pause_seconds = first_pause_seconds = 0.1
    while True:
        began_at = time.monotonic()
        try:
            return await call(*arguments)
        except UnreachableError as error:
            if time.monotonic() - began_at > _NEW_TROUBLE_SECONDS:
                pause_seconds = first_pause_seconds
            if pause_seconds == first_pause_seconds:
                logger().warning("waiting for a service", to=purpose, error=str(error))
            await asyncio.sleep(pause_seconds)
            pause_seconds = min(pause_seconds * 2, _LONGEST_PAUSE_SECONDS)
