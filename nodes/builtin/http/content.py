"""The body of a request: text, JSON, a form, or files that are streamed from storage."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from ...data import encode
from ...interface import NodeError
from ...storage.access import Access
from ...storage.transfers import read_file
from ..media_types import media_type_of
from .addresses import pairs
from .config import RequestConfig, Upload

# What browsers do to the names in a multipart form.
_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})


@dataclass(frozen=True, slots=True)
class Content:
    """A body that can be opened again, as it must be after a token is renewed."""

    media_type: str | None = None
    parts: tuple[bytes | str, ...] = ()  # bytes to send, or the path of a file to send
    access: Access | None = None

    @property
    def streams(self) -> bool:
        return any(isinstance(part, str) for part in self.parts)

    async def open(self, files: AsyncExitStack) -> tuple[int, AsyncIterator[bytes]]:
        """The length and the bytes. Every file is opened first, so a missing one means nothing is sent."""
        sources = [
            part if isinstance(part, bytes) else await files.enter_async_context(read_file(part, self.access))
            for part in self.parts
        ]

        async def chunks() -> AsyncIterator[bytes]:
            for source in sources:
                if isinstance(source, bytes):
                    yield source
                    continue
                left = source.size
                async for chunk in source.chunks:
                    left -= len(chunk)
                    if left < 0:
                        break
                    yield chunk
                if left:
                    raise NodeError("data", "FILE_CHANGED", f"{source.name} changed while it was being sent")

        return sum(len(each) if isinstance(each, bytes) else each.size for each in sources), chunks()

    def in_memory(self) -> bytes:
        return b"".join(part for part in self.parts if isinstance(part, bytes))


def file_content(path: str, access: Access) -> Content:
    return Content(media_type_of(path), (path,), access)


async def content_of(config: RequestConfig, uploads: Mapping[str, Upload], access: Access | None) -> Content:
    if _is_small(config.body):
        return _encoded(config, uploads, access)
    return await asyncio.to_thread(_encoded, config, uploads, access)


def _is_small(data: Any) -> bool:
    """Whether it is quicker to encode than to hand to a thread, and holds no row set, which would block."""
    pending, budget = [data], 1000
    while pending:
        part = pending.pop()
        if isinstance(part, dict | list):
            if (budget := budget - len(part)) < 0:
                return False
            pending += part.values() if isinstance(part, dict) else part
        elif not (part is None or isinstance(part, str | int | float)):
            return False
    return True


def _encoded(config: RequestConfig, uploads: Mapping[str, Upload], access: Access | None) -> Content:
    try:
        if uploads or (config.form is not None and config.multipart):
            return _multipart(pairs(config.form or {}), uploads, access)
        if config.form is not None:
            return Content("application/x-www-form-urlencoded", (urlencode(pairs(config.form)).encode(),))
        if isinstance(config.body, str):
            return Content("text/plain; charset=utf-8", (config.body.encode(),))
    except UnicodeEncodeError as error:
        message = f"the body is not valid Unicode: {error.reason}"
        raise NodeError("data", "BAD_TEXT", message, effect="none") from error
    return Content() if config.body is None else Content("application/json", (encode(config.body),))


def _multipart(
    fields: list[tuple[str, str]], uploads: Mapping[str, Upload], access: Access | None
) -> Content:
    boundary = secrets.token_hex(16)

    def head(name: str) -> str:
        return f'--{boundary}\r\nContent-Disposition: form-data; name="{name.translate(_ESCAPES)}"'

    parts: list[bytes | str] = [f"{head(name)}\r\n\r\n{text}\r\n".encode() for name, text in fields]
    for name, upload in uploads.items():
        filename = upload.filename or upload.path.rpartition("/")[2]
        media_type = upload.content_type or media_type_of(filename)
        start = f'{head(name)}; filename="{filename.translate(_ESCAPES)}"\r\nContent-Type: {media_type}'
        parts += [f"{start}\r\n\r\n".encode(), upload.path, b"\r\n"]
    parts.append(f"--{boundary}--\r\n".encode())
    return Content(f"multipart/form-data; boundary={boundary}", tuple(parts), access)
