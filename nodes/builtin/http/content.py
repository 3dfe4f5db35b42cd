"""The body of a request: text, JSON, a form, or files that are streamed from storage."""

import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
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


def content_of(config: RequestConfig, file: str | None = None, access: Access | None = None) -> Content:
    """It may read a row set, which blocks."""
    try:
        if config.form is not None:
            form = {**config.form, "file": Upload(file=file)} if file else config.form
            uploads = {name: field for name, field in form.items() if isinstance(field, Upload)}
            fields = pairs({name: field for name, field in form.items() if name not in uploads})
            if uploads or config.multipart:
                return _multipart(fields, uploads, access)
            return Content("application/x-www-form-urlencoded", (urlencode(fields).encode(),))
        if file is not None:
            return Content(media_type_of(file), (file,), access)
        if isinstance(config.body, str):
            return Content("text/plain; charset=utf-8", (config.body.encode(),))
    except UnicodeEncodeError as error:
        message = f"the body is not valid Unicode: {error.reason}"
        raise NodeError("data", "BAD_TEXT", message, effect="none") from error
    return Content() if config.body is None else Content("application/json", (encode(config.body),))


def _multipart(fields: list[tuple[str, str]], uploads: dict[str, Upload], access: Access | None) -> Content:
    boundary = secrets.token_hex(16)

    def head(name: str) -> str:
        return f'--{boundary}\r\nContent-Disposition: form-data; name="{name.translate(_ESCAPES)}"'

    parts: list[bytes | str] = [f"{head(name)}\r\n\r\n{text}\r\n".encode() for name, text in fields]
    for name, upload in uploads.items():
        filename = upload.filename or upload.file.rpartition("/")[2]
        media_type = upload.content_type or media_type_of(filename)
        start = f'{head(name)}; filename="{filename.translate(_ESCAPES)}"\r\nContent-Type: {media_type}'
        parts += [f"{start}\r\n\r\n".encode(), upload.file, b"\r\n"]
    parts.append(f"--{boundary}--\r\n".encode())
    return Content(f"multipart/form-data; boundary={boundary}", tuple(parts), access)
