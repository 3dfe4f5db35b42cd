"""Decoded events for users' own programs, which read them as members of a group."""

import re
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from ...core.errors import RefusedError
from ...core.events import Event
from ...log.interface import Log
from ...log.reading import decode_at

_GROUP = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_ACKNOWLEDGE_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Received:
    """An event, and its place in the log."""

    event: Event
    partition: int
    offset: int


def check_group(group: str) -> None:
    if not _GROUP.fullmatch(group):
        raise RefusedError("A group's name is up to 100 letters, digits, dots, dashes and underscores.")


async def subscribe(log: Log, group: str) -> AsyncGenerator[Received, None]:
    """An event counts as handled once the next is asked for. Any other is given to the group again."""
    check_group(group)
    async with log.subscription(group) as subscription:
        while True:
            partition, records, offsets, _, _ = await subscription.receive()
            handled, acknowledged_at = None, time.monotonic()
            try:
                for offset, record in zip(offsets, records, strict=True):
                    yield Received(decode_at(partition, offset, record.data), partition, offset)
                    handled = offset + 1
                    if time.monotonic() - acknowledged_at > _ACKNOWLEDGE_SECONDS:
                        await subscription.acknowledge(partition, handled)
                        handled, acknowledged_at = None, time.monotonic()
            finally:
                if handled is not None:
                    await subscription.acknowledge(partition, handled)
