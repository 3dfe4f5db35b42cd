"""Reading or writing one file as a stream, for nodes whose main business is elsewhere."""

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager

from .access import Access
from .place import Source
from .storage import Storage, Writer, Written


@asynccontextmanager
async def read_file(path: str, access: Access | None = None) -> AsyncIterator[Source]:
    async with Storage(access) as storage, storage.read(storage.locate(path)) as source:
        yield source


async def write_file(
    path: str,
    chunks: AsyncIterable[bytes],
    access: Access | None = None,
    overwrite: bool = False,
    name: str | None = None,
    writer: Writer | None = None,
) -> Written:
    """Make the file appear whole, or leave nothing. If `path` is a folder, the file is called `name`."""
    async with Storage(access, writer) as storage:
        location = await storage.follow(storage.locate(path))
        return await storage.write(await storage.target(location, name, overwrite), chunks)
