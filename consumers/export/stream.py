"""An export as the bytes of one file, for a reader who keeps track of how far it has got."""

import asyncio
import io
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from ...log.interface import Log
from .chunks import View, chunks
from .formats import Format, writer_for

_EVENTS_AT_ONCE = 5000


def _drain(buffer: io.BytesIO) -> bytes:
    """Writers count their own position, so the buffer may start over."""
    content = buffer.getvalue()
    buffer.seek(0)
    buffer.truncate()
    return content


async def stream(
    log: Log, starts: Mapping[int, int], ends: Mapping[int, int], format: Format, view: View
) -> AsyncGenerator[bytes, None]:
    buffer = io.BytesIO()
    writer = await asyncio.to_thread(writer_for, format, buffer)
    async with aclosing(chunks(log, starts, ends, view, _EVENTS_AT_ONCE)) as found:
        async for chunk in found:
            await asyncio.to_thread(writer.write, chunk.rows)
            yield _drain(buffer)
    await asyncio.to_thread(writer.close)
    yield _drain(buffer)
