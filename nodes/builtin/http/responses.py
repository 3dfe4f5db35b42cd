"""Reading a response within bounds, and turning it into data."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import httpx

from ...interface import VALUE_LIMIT_BYTES, NodeError, too_large
from ...jsontext import decode
from .addresses import shown

_PIECE_BYTES = 256 * 1024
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
    what = f"the response to {describe(response.request)}"
    announced = response.headers.get("content-length", "")
    if response.request.method != "HEAD" and announced.isdecimal() and int(announced) > VALUE_LIMIT_BYTES:
        raise too_large(what, "unknown")
    content = bytearray()
    async for chunk in chunks_of(response):
        content += chunk
        if len(content) > VALUE_LIMIT_BYTES:
            raise too_large(what, "unknown")
    if len(content) > _PIECE_BYTES:
        return await asyncio.to_thread(_parsed, response, content)
    return _parsed(response, content)


def _parsed(response: httpx.Response, content: bytearray) -> Any:
    if not content:
        return "" if _media_type(response).startswith("text/") else None
    try:
        text = content.decode(response.encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        problem = (
            f"({_media_type(response) or 'no Content-Type'}, {len(content)} bytes) "
            f"is not {response.encoding} text; keep it as a file with `saveTo`"
        )
        raise _unreadable(response, "NOT_TEXT", problem) from error
    if not _is_json(response):
        return text
    try:
        return decode(text)
    except ValueError as error:
        # A write has happened by now, and an accepted status is the answer itself: neither hangs on the body.
        if response.request.method != "GET" or not response.is_success:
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


def _is_json(response: httpx.Response) -> bool:
    return _media_type(response).endswith(("/json", "+json"))


def _unreadable(response: httpx.Response, code: str, problem: str) -> NodeError:
    message = f"the response to {describe(response.request)} {problem}"
    return NodeError("data", code, message, status=response.status_code, effect="unknown")
