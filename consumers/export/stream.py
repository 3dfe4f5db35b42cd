"""An export as the bytes of one file, for a reader who keeps track of how far it has got."""

import asyncio
import io
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any, BinaryIO, cast

from ...log.interface import Log
from .chunks import View, chunks
from .formats import Format, writer_for

_EVENTS_AT_ONCE = 5000


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._position = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def drain(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


async def stream(
    log: Log, starts: Mapping[int, int], ends: Mapping[int, int], format: Format, view: View
) -> AsyncGenerator[bytes, None]:
    pipe = _Pipe()
    writer = await asyncio.to_thread(writer_for, format, cast(BinaryIO, pipe))
    async with aclosing(chunks(log, starts, ends, view, _EVENTS_AT_ONCE)) as found:
        async for chunk in found:
            await asyncio.to_thread(writer.write, chunk.rows)
            yield pipe.drain()
    await asyncio.to_thread(writer.close)
    yield pipe.drain()
