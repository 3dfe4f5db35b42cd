"""Replacing a file where no rename does: the old one steps aside, and returns unless the new one arrives."""

import asyncio
import re
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ..interface import NodeError
from .failures import NameTakenError, NoRenameError, too_late
from .location import Location
from .place import MENDING_SECONDS, Entry, Place, finish

_NAME_CHARACTERS = 50  # of up to four bytes each, in a name of at most 255


async def swap(
    place: Place,
    file: Location,
    target: Location,
    hidden: Location,
    reconnect: Callable[[Location], Awaitable[Place]],
) -> None:
    """Give `file` the name `target`. Meanwhile the old file has the name of `hidden` before its own."""
    set_aside: list[Location] = []

    async def moves() -> None:
        while True:
            if await place.stat(target):
                set_aside.append(hidden.sibling(hidden.name + uuid.uuid4().hex[:8] + _ending(target)))
                await place.rename(target, set_aside[-1], False)
            if place.overdue():
                raise too_late(target)
            with suppress(NameTakenError):  # another writer was quicker, and is replaced in its turn
                await place.rename(file, target, False)
                return await drop(place)

    async def drop(place: Place) -> None:
        with suppress(NodeError):  # a server may forbid deleting, but the name has its new file
            for old in set_aside:
                await place.remove(old)

    async def put_back() -> None:
        fresh = await reconnect(target)
        if not await fresh.stat(file):
            if await fresh.stat(target):
                await drop(fresh)
        elif kept := [old for old in set_aside if await fresh.stat(old)]:
            await fresh.rename(kept[-1], target, False)

    try:
        await finish(moves(), MENDING_SECONDS)
    except BaseException as error:
        if not set_aside:
            raise
        await mend(put_back(), error, target, set_aside[-1])
        if isinstance(error, NoRenameError) and error.effect == "unknown":  # a copy must not hide this
            raise NodeError(error.kind, error.code, error.message, effect="unknown") from None
        raise


async def mend(put_back: Awaitable[None], error: BaseException, target: Location, old: Location) -> None:
    """After `error`, give a file that was set aside its name back, or else say in the failure where it is."""
    try:
        await finish(asyncio.wait_for(put_back, MENDING_SECONDS))
    except (NodeError, TimeoutError):
        if isinstance(error, NodeError):
            error.effect = "unknown"
            error.message += f"; the file that was {target} may be left beside it as {old.name}"
            error.args = (error.message,)


async def left_aside(place: Place, target: Location, hidden: Location) -> list[Entry]:
    """What the swaps of earlier attempts set aside of this target. They may have had another one."""
    old = re.compile(re.escape(hidden.name) + "[0-9a-f]+" + re.escape(_ending(target)))
    with suppress(NodeError):
        return await place.entries(hidden.parent, lambda name: bool(old.fullmatch(name)))
    return []


def _ending(target: Location) -> str:
    return f".{target.name[:_NAME_CHARACTERS]}.old"
