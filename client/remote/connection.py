"""Operations as requests to one server, with its problems raised as the errors of a local client."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from typing import Any
from urllib.parse import quote

import httpx

from ...core import exact_json
from ...core.errors import CorruptLogError, MulliganError, RefusedError, Remedy, UnreachableError
from ...operations.arguments.inputs import BODY_LIMIT_BYTES, inline
from ...operations.declaration.operation import Download, Html, Message, Operation
from ...operations.declaration.requests import path_types, request_for
from ...operations.runs import Runs
from ...operations.runs.lists import WAIT_SECONDS

RECONNECT_SECONDS = 30.0
"""How long a wait or a stream outlasts its server, which may be restarting."""

_PAUSE_SECONDS = 0.5
_READING = httpx.Timeout(60.0, connect=10.0)
# A bulk order answers when its runs have ended.
_ORDERING = httpx.Timeout(60.0, connect=10.0, read=None)
_MEDIA_TYPES = {Html: "text/html", Download: "application/"}


class _Reconnection:
    """Lets a request that changes nothing be repeated for a while."""

    def __init__(self) -> None:
        self._deadline: float | None = None

    def succeeded(self) -> None:
        self._deadline = None

    async def pause(self, error: UnreachableError) -> None:
        now = time.monotonic()
        self._deadline = self._deadline or now + RECONNECT_SECONDS
        if now > self._deadline:
            raise error
        await asyncio.sleep(_PAUSE_SECONDS)


class Connection:
    """The target that asks a server."""

    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http

    async def close(self) -> None:
        await self._http.aclose()

    def perform(self, operation: Operation[..., Any], arguments: Mapping[str, Any]) -> Any:
        if operation.streams:
            return self._stream(operation, arguments)
        if operation.waits and not arguments.get("detach"):
            return self._ended(operation, arguments)
        return self._answer(operation, arguments)

    async def _answer(self, operation: Operation[..., Any], arguments: Mapping[str, Any]) -> Any:
        """Asked for only once: an order whose answer was lost may have taken effect."""
        keys = await asyncio.to_thread(request_for, arguments, operation)
        if operation.method == "GET" and keys.get("id") == []:  # a query cannot hold an empty list
            return [] if operation.lists else {"items": [], "cursor": None}
        media_type = _MEDIA_TYPES.get(operation.answer, "application/json")
        response = await self._send(self._request(operation, arguments, keys), media_type)
        if operation.answer is Download:
            return Download(response.headers["mulligan-position"], self._chunks(response))
        content = b"".join([chunk async for chunk in self._chunks(response)])
        if operation.answer is Html:
            return content.decode()
        return exact_json.loads(content)["items"] if operation.lists else exact_json.loads(content)

    async def _ended(self, operation: Operation[..., Any], arguments: Mapping[str, Any]) -> Any:
        """The run once it has ended or the time is up, also across a restart of the server."""
        run, seconds = arguments["run"], arguments["timeout_seconds"]
        if operation is not Runs.wait:
            run = (await self._answer(operation, {**arguments, "detach": True}))["id"]
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        reconnection = _Reconnection()
        while True:
            seconds = min(max(deadline - time.monotonic(), 0), WAIT_SECONDS)
            try:
                found = await self._answer(Runs.wait, {"run": run, "timeout_seconds": seconds})
            except UnreachableError as error:
                await reconnection.pause(error)
                continue
            if found["finishedAt"] or time.monotonic() >= deadline:
                return found
            reconnection.succeeded()
            await asyncio.sleep(_PAUSE_SECONDS)  # a server that is stopping answers at once

    async def _stream(
        self, operation: Operation[..., Any], arguments: Mapping[str, Any]
    ) -> AsyncGenerator[Message, None]:
        """Messages up to the one of the type `end`. After a break it goes on from the last one seen."""
        request = self._request(operation, arguments, request_for(arguments, operation))
        last_id, reconnection = arguments["last_event_id"], _Reconnection()
        while True:
            if last_id:
                request.headers["Last-Event-ID"] = last_id
            try:
                async with aclosing(self._chunks(await self._send(request, "text/event-stream"))) as chunks:
                    async for message in _messages(chunks):
                        if message.get("event") == "end":
                            return
                        data = exact_json.loads(message.get("data", "null"))
                        if message.get("event") == "problem":
                            raise _error_of(data)
                        reconnection.succeeded()
                        last_id = message.get("id", last_id)
                        yield Message(last_id, data)
                raise UnreachableError("The server has ended the stream.")
            except UnreachableError as error:
                await reconnection.pause(error)

    def _request(
        self, operation: Operation[..., Any], arguments: Mapping[str, Any], keys: dict[str, Any]
    ) -> httpx.Request:
        segments = {name: _segment(str(arguments[name])) for name in path_types(operation)}
        path = operation.path.format_map(segments)
        if operation.method == "GET":
            slow = operation.answer in _MEDIA_TYPES
            return self._http.build_request("GET", path, params=keys, timeout=_ORDERING if slow else _READING)
        content = inline(keys, "the request", BODY_LIMIT_BYTES).json.encode()
        headers = {"Content-Type": "application/json"}
        return self._http.build_request("POST", path, content=content, headers=headers, timeout=_ORDERING)

    async def _send(self, request: httpx.Request, media_type: str) -> httpx.Response:
        """An answer of that media type, whose body is yet to be read."""
        with self._explained():
            response = await self._http.send(request, stream=True)
        if response.is_success and response.headers.get("content-type", "").startswith(media_type):
            return response
        raise _error(response, b"".join([chunk async for chunk in self._chunks(response)]))

    async def _chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        """A body that is cut short is an error."""
        with self._explained():
            async with aclosing(response):
                async for chunk in response.aiter_bytes():
                    yield chunk

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            server, why = self._http.base_url.netloc.decode(), str(error) or type(error).__name__
            raise UnreachableError(f"No answer from Mulligan at {server}: {why}") from error


def _segment(name: str) -> str:
    """An id or a name as one part of a path, which it must not be able to leave."""
    if "/" in name or not name.strip("."):
        raise RefusedError(f"Nothing is named {name[:80]!r}.", "not-found")
    return quote(name, safe="", errors="replace")


async def _messages(chunks: AsyncGenerator[bytes, None]) -> AsyncGenerator[dict[str, str], None]:
    # Not httpx's lines, which also break at U+2028 and others that a JSON string may hold.
    pieces: list[bytes] = []
    message: dict[str, str] = {}
    async for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line, pieces = b"".join([*pieces, end]).decode(), []
            if line:
                name, _, value = line.partition(": ")
                message[name] = value
            else:
                yield message
                message = {}
        pieces.append(rest)


def _error(response: httpx.Response, content: bytes) -> MulliganError:
    if response.headers.get("content-type") == "application/problem+json":
        return _error_of(exact_json.loads(content))
    server = response.url.netloc.decode()
    message = f"{server} has answered {response.status_code}, and not as Mulligan would."
    return UnreachableError(message) if response.is_server_error else RefusedError(message, "bad-server")


def _error_of(problem: dict[str, Any]) -> MulliganError:
    status, code, detail = problem["status"], problem["code"], problem["detail"]
    if "problems" in problem:
        from ...compiler.problems import DefinitionError, Problem

        return DefinitionError([Problem(**each) for each in problem["problems"]])
    if status in (429, 503):
        return UnreachableError(detail)
    if status >= 500:
        return CorruptLogError(detail) if code == "corrupt-log" else MulliganError(detail)
    return RefusedError(detail, code, Remedy(**problem["remedy"]) if "remedy" in problem else None)
