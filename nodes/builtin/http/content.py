"""The body of a request: text, JSON, a form, or files, which are data or are streamed from storage."""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from email.message import Message
from typing import Any
from urllib.parse import urlencode

from ....expressions.data import as_text
from ...interface import NodeError
from ...jsontext import decode, encode
from ...storage.access import Access
from ...storage.storage import read_file
from ..files.data import DataFile
from ..network import media_type_of
from .addresses import members
from .config import RequestConfig, Upload

# What browsers do to the names in a multipart form.
_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})
_FORM, _MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
_JSON_LINES = ("ndjson", "jsonl", "jsonlines")
_NOT_JSON = ("/xml", "+xml", "/html", "/csv", "/tab-separated-values")
_SMALL_TEXT = 256 * 1024
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")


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


async def content_of(config: RequestConfig, uploads: Mapping[str, Upload], access: Access | None) -> Content:
    if _is_small([config.body, config.form]):
        return _encoded(config, uploads, access)
    return await asyncio.to_thread(_encoded, config, uploads, access)


def _is_small(data: Any) -> bool:
    """Whether it is quicker to encode than to hand to a thread, and holds no row set, which would block."""
    pending, budget = [data], 1000
    while pending:
        part = pending.pop()
        if isinstance(part, str) and len(part) > _SMALL_TEXT:
            return False
        if isinstance(part, dict | list):
            if (budget := budget - len(part)) < 0:
                return False
            pending += part.values() if isinstance(part, dict) else part
        elif not (part is None or isinstance(part, str | int | float)):
            return False
    return True


def _encoded(config: RequestConfig, uploads: Mapping[str, Upload], access: Access | None) -> Content:
    """As the request's `Content-Type` labels it, if there is one."""
    label = _label(config)
    media_type = label.get_content_type() if "content-type" in label else ""
    charset = label.get_content_charset() or "utf-8"
    body, form = config.body, config.form
    if (file := DataFile.of(body)) and not _asks_for_fields(media_type, file):
        return Content(file.media_type, (file.content(),))
    if body is not None and not isinstance(body, str) and media_type in (_FORM, _MULTIPART):
        form = _as_form(body, media_type)
    fields = _fields(form or {})
    has_files = bool(uploads) or any(isinstance(value, DataFile) for _, value in fields)
    try:
        if has_files or (form is not None and (config.multipart or media_type == _MULTIPART)):
            return _multipart(fields, uploads, access, charset)
        if form is not None:
            if media_type.endswith(("/json", "+json")):
                raise _mislabelled("`form` is no JSON; write its fields under `body`", media_type)
            return Content(_FORM, (urlencode(fields, encoding=charset).encode(),))
        if isinstance(body, str):
            return Content("text/plain; charset=utf-8", (body.encode(charset),))
        return Content() if body is None else Content("application/json", (_json(body, media_type, charset),))
    except UnicodeEncodeError as error:
        message = f"the body holds {error.object[error.start]!a}, which cannot be written in {charset}"
        raise NodeError("data", "BAD_TEXT", message, effect="none") from error
    except LookupError as error:
        message = f"the `Content-Type` names the charset {charset!r}, which is not known"
        raise NodeError("config", "BAD_CHARSET", message) from error


def _label(config: RequestConfig) -> Message:
    label = Message()
    for name, value in config.headers.items():
        if name.lower() == "content-type" and value is not None:
            del label[name]
            label[name] = str(value)
    return label


def _asks_for_fields(media_type: str, file: DataFile) -> bool:
    """Under a label of JSON or a form that is not the file's own, its three fields are what is meant."""
    has_fields = media_type in (_FORM, _MULTIPART) or media_type.endswith(("/json", "+json"))
    return has_fields and media_type != file.media_type.partition(";")[0].strip().lower()


def _fields(form: Mapping[str, Any]) -> list[tuple[str, str | DataFile]]:
    return [
        (name, each if isinstance(each, DataFile) else DataFile.of(each) or as_text(each))
        for name, each in members(form)
    ]


def _as_form(body: Any, media_type: str) -> dict[str, Any]:
    if not isinstance(body, dict):
        raise _mislabelled("`body` must be an object of fields, or text", media_type)
    for name, value in members(body):
        if not (isinstance(value, str | int | float) or (media_type == _MULTIPART and DataFile.of(value))):
            # Servers differ in how they want it spelled.
            problem = f"the field {name!r} is nested; name each part, as in '{name}[part]', or use `tojson`"
            raise _mislabelled(problem, media_type)
    return body


def _json(body: Any, media_type: str, charset: str) -> bytes:
    if media_type.endswith(_NOT_JSON) and not isinstance(body, int | float):
        raise _mislabelled("`body` must be text, as an object or a list would be sent as JSON", media_type)
    if media_type.endswith(_JSON_LINES):
        listed = isinstance(body, Sequence)
        content = b"".join(encode(each) + b"\n" for each in (decode(encode(body)) if listed else [body]))
    else:
        content = encode(body)
    if charset == "utf-8":
        return content
    try:
        return content.decode().encode(charset)
    except UnicodeEncodeError:  # JSON has an escape for any character
        return _BEYOND_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], content.decode()).encode(charset)


def _mislabelled(problem: str, media_type: str) -> NodeError:
    return NodeError("data", "BAD_BODY", f"under the `Content-Type` {media_type}, {problem}", effect="none")


def _multipart(
    fields: list[tuple[str, str | DataFile]],
    uploads: Mapping[str, Upload],
    access: Access | None,
    charset: str,
) -> Content:
    boundary = secrets.token_hex(16)

    def head(name: str) -> str:
        return f'--{boundary}\r\nContent-Disposition: form-data; name="{name.translate(_ESCAPES)}"'

    def file_head(name: str, filename: str, media_type: str) -> bytes:
        named = f'{head(name)}; filename="{filename.translate(_ESCAPES)}"'
        return f"{named}\r\nContent-Type: {media_type}\r\n\r\n".encode()

    parts: list[bytes | str] = []
    for name, value in fields:
        if isinstance(value, DataFile):
            # A browser sends a file field that was left empty as a file with no name.
            filename = value.name if value.filename or value.base64 else ""
            parts += [file_head(name, filename, value.media_type), value.content(), b"\r\n"]
        else:
            parts += [f"{head(name)}\r\n\r\n".encode(), value.encode(charset), b"\r\n"]
    for name, upload in uploads.items():
        filename = upload.filename or upload.path.rpartition("/")[2]
        media_type = upload.content_type or media_type_of(filename)
        parts += [file_head(name, filename, media_type), upload.path, b"\r\n"]
    parts.append(f"--{boundary}--\r\n".encode())
    stated = "" if charset == "utf-8" else f"; charset={charset}"
    return Content(f"{_MULTIPART}{stated}; boundary={boundary}", tuple(parts), access)
