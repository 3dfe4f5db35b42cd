"""Reading a response within bounds, and turning it into data."""

import asyncio
import codecs
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

import httpx

from ....core.nesting import is_too_deep
from ....core.values import VALUE_LIMIT_BYTES
from ...interface import NodeError, too_large
from ...jsontext import decode, not_json, to_text
from ..files.encodings import contradiction
from .addresses import shown

_PIECE_BYTES = 256 * 1024
_HEAD_BYTES = 1024 * 1024  # room for the headers beside a body
_EXCERPT_BYTES = 20_000
_EXCERPT_SECONDS = 0.5
_CREDENTIALS = ("set-cookie", "set-cookie2", "authorization", "proxy-authorization", "authentication-info")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_INFLATABLE = {"gzip", "x-gzip", "deflate"}
_COMPRESSIONS = _INFLATABLE | {"br", "zstd", "compress"}


def describe(request: httpx.Request) -> str:
    return f"{request.method} {shown(request.url)}"


def public_headers(response: httpx.Response) -> dict[str, str]:
    return {name: value for name, value in response.headers.items() if name not in _CREDENTIALS}


def chunks_of(response: httpx.Response) -> AsyncIterator[bytes]:
    """The body, in small pieces. httpx would expand each network read whole, to a thousand times its size."""
    named = response.headers.get_list("content-encoding", split_commas=True)
    codings = [name.lower() for name in named if name.lower() in _COMPRESSIONS]
    if not codings:
        return response.aiter_raw()
    if len(codings) > 1 or codings[0] not in _INFLATABLE:
        raise _unreadable(response, "BAD_ENCODING", f"is compressed with {', '.join(codings)}, not with gzip")
    return _inflated(response)


async def _inflated(response: httpx.Response) -> AsyncIterator[bytes]:
    inflater = None
    try:
        async for compressed in response.aiter_raw():
            while compressed:
                if inflater is None or inflater.eof:  # gzip allows one stream after another
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
                yield inflater.decompress(compressed, _PIECE_BYTES)
                compressed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                await asyncio.sleep(0)
    except zlib.error as error:
        raise _unreadable(response, "BAD_ENCODING", f"cannot be decompressed: {error}") from error
    if inflater and not inflater.eof:
        raise httpx.RemoteProtocolError("the compressed response was cut short")


async def read_body(response: httpx.Response) -> Any:
    """JSON as data, anything else as text, and nothing as None."""
    return await _off_the_loop(_parsed, response, await _whole(response))


async def read_receipt(response: httpx.Response) -> dict[str, Any]:
    """For an answer whose status settles the step. An unreadable `body` is left out, so nothing uses it."""
    content = bytearray()
    try:
        content = await _whole(response)
        return {"body": await _off_the_loop(_recordable, response, content)}
    except NodeError as error:
        # Whole or not at all, since a cut could leave half of a secret.
        text = content.decode(errors="replace") if 0 < len(content) <= _EXCERPT_BYTES else None
        return {"unreadable": {"code": error.code, "message": error.message, "text": text}}


async def _whole(response: httpx.Response) -> bytearray:
    what = f"the response to {describe(response.request)}"
    announced = response.headers.get("content-length", "")
    if response.request.method != "HEAD" and announced.isdecimal() and int(announced) > VALUE_LIMIT_BYTES:
        raise too_large(what, "unknown")
    content = bytearray()
    async for chunk in chunks_of(response):
        content += chunk
        if len(content) > VALUE_LIMIT_BYTES:
            raise too_large(what, "unknown")
    return content


async def _off_the_loop(
    parse: Callable[[httpx.Response, bytearray], Any], response: httpx.Response, content: bytearray
) -> Any:
    if len(content) > _PIECE_BYTES:
        return await asyncio.to_thread(parse, response, content)
    return parse(response, content)


def _recordable(response: httpx.Response, content: bytearray) -> Any:
    """A body that is sure to fit in an output. Text stands in for JSON that cannot be data."""
    try:
        text = to_text(body := _parsed(response, content))
        if is_too_deep(body, text):
            raise not_json("it is nested too deeply")
    except NodeError:
        text = to_text(body := _text(response, content))
    if len(text.encode()) > VALUE_LIMIT_BYTES - _HEAD_BYTES:
        raise too_large(f"the response to {describe(response.request)}")
    return body


def _text(response: httpx.Response, content: bytearray) -> str:
    try:
        encoding = codecs.lookup(response.encoding or "utf-8").name
        if reason := contradiction(bytes(content[:4]), encoding):
            raise _unreadable(response, "NOT_TEXT", f"cannot be read: {reason}")
        return content.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        problem = (
            f"({_media_type(response) or 'no Content-Type'}, {len(content)} bytes) "
            f"is not {response.encoding} text; set `encoding`, or keep it as a file with `saveTo`"
        )
        raise _unreadable(response, "NOT_TEXT", problem) from error


def _parsed(response: httpx.Response, content: bytearray) -> Any:
    if not content:
        return "" if _media_type(response).startswith("text/") else None
    text = _text(response, content)
    if not _media_type(response).endswith(("/json", "+json")):
        return text
    try:
        return decode(text)
    except ValueError as error:
        if not response.is_success:  # the status is the answer
            return text
        raise _unreadable(response, "BAD_JSON", f"is labelled as JSON, but is not: {error}") from error


async def read_excerpt(response: httpx.Response) -> Any:
    """The start of a failure's body. The status is the verdict, so a slow or broken body changes nothing."""
    content = bytearray()
    with suppress(OSError, httpx.TransportError, NodeError):
        async with asyncio.timeout(_EXCERPT_SECONDS):
            async for chunk in chunks_of(response):
                content += chunk
                if len(content) > _EXCERPT_BYTES:
                    break
    with suppress(NodeError):
        return _parsed(response, content)
    return content.decode(errors="replace")


def _media_type(response: httpx.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _unreadable(response: httpx.Response, code: str, problem: str) -> NodeError:
    message = f"the response to {describe(response.request)} {problem}"
    return NodeError("data", code, message, status=response.status_code, effect="unknown")
