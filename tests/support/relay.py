"""A port on loopback that refuses connections until it is opened, and then leads to a real server."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from tests.support.http_server import closed_port


class Relay:
    """`async with Relay(url) as relay`. Its own `url` differs only in host and port."""

    def __init__(self, url):
        parts = urlsplit(url)
        self.address = f"127.0.0.1:{(port := closed_port())}"
        self.url = url.replace(f"{parts.hostname}:{parts.port}", self.address)
        self._port, self._target = port, (parts.hostname, parts.port)
        self._listener = None
        self._tasks = set()

    async def open(self):
        self._listener = await asyncio.start_server(self._carry, "127.0.0.1", self._port)

    def shut(self):
        """Connections that it has taken go on."""
        self._listener.close()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        if self._listener:
            self._listener.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _carry(self, from_client, to_client):
        self._tasks.add(asyncio.current_task())
        with suppress(asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection(*self._target)
            await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))


async def _copy(reader, writer):
    try:
        with suppress(OSError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
                await writer.drain()
    finally:
        writer.close()
