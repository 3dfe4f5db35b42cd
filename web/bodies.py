"""Reading a request's body, within limits of size, time and memory."""

import asyncio
import zlib
from collections.abc import Mapping

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from .answers import ProblemError

MEGABYTE = 1024 * 1024
BODY_SECONDS = 60.0
HELD_BYTES = 256 * MEGABYTE
"""The most that the bodies of all requests in flight may add up to."""

_ALWAYS_ADMITTED_BYTES = 16 * 1024
_WINDOWS = {b"gzip": 31, b"x-gzip": 31, b"deflate": 15}


class Memory:
    def __init__(self) -> None:
        self.held_bytes = 0


class Body:
    """The body of one request. It counts against the memory until `release`."""

    __slots__ = ("_headers", "_held_bytes", "_limit_bytes", "_memory")

    def __init__(self, headers: Mapping[bytes, bytes], limit_bytes: int, memory: Memory) -> None:
        self._headers = headers
        self._limit_bytes = limit_bytes
        self._memory = memory
        self._held_bytes = 0

    async def read(self, receive: Receive) -> bytes:
        """The bytes as they were sent."""
        if int(self._headers.get(b"content-length", 0)) > self._limit_bytes:
            raise self._too_large()
        chunks = []
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while True:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    chunks.append(message["body"])
                    self._hold(len(chunks[-1]))
                    if self._held_bytes > self._limit_bytes:
                        raise self._too_large()
                    if not message["more_body"]:
                        return b"".join(chunks)
        except TimeoutError:
            detail = f"The body did not arrive within {BODY_SECONDS:g} s."
            raise ProblemError(408, "too-slow", detail, {"Connection": "close"}) from None

    def expand(self, sent: bytes) -> bytes:
        """The bytes less their `Content-Encoding`."""
        encoding = self._headers.get(b"content-encoding", b"").lower()
        if encoding in (b"", b"identity"):
            return sent
        if encoding not in _WINDOWS:
            detail = "Of content encodings, only gzip and deflate are read."
            raise ProblemError(415, "unsupported-encoding", detail, {"Accept-Encoding": "gzip, deflate"})
        expander = zlib.decompressobj(_WINDOWS[encoding])
        try:
            content = expander.decompress(sent, self._limit_bytes + 1)
        except zlib.error:
            content = b""
        if len(content) > self._limit_bytes:
            raise self._too_large()
        if not expander.eof or expander.unused_data:
            raise ProblemError(400, "malformed", f"The body is not one whole {encoding.decode()} stream.")
        self._hold(len(content))
        return content

    def release(self) -> None:
        self._memory.held_bytes -= self._held_bytes

    def _hold(self, size_bytes: int) -> None:
        self._held_bytes += size_bytes
        self._memory.held_bytes += size_bytes
        if self._memory.held_bytes > HELD_BYTES and self._held_bytes > _ALWAYS_ADMITTED_BYTES:
            raise ProblemError(429, "overloaded", "Too many large requests are in flight. Try again.")

    def _too_large(self) -> ProblemError:
        detail = f"The body is larger than the limit of {self._limit_bytes // MEGABYTE} MB."
        return ProblemError(413, "too-large", detail)
