"""Requests to one server, with its problems raised as the errors that a local client would raise."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from ...core import exact_json
from ...core.errors import CorruptLogError, MulliganError, RefusedError, UnreachableError
from ...nodes.compiler import DefinitionError, Problem
from ..inputs import BODY_LIMIT_BYTES, inline
from ..shapes import Event, Page
from .wire import Filter, conditions

RECONNECT_SECONDS = 30.0
"""How long a wait or a stream outlasts its server, which may be restarting."""

_PAUSE_SECONDS = 0.5
_READING = httpx.Timeout(60.0, connect=10.0)
# A bulk order answers when its runs have ended.
_ORDERING = httpx.Timeout(60.0, connect=10.0, read=None)


class Patience:
    """Lets a call that changes nothing be repeated for a while."""

    def __init__(self) -> None:
        self._deadline: float | None = None

    def renew(self) -> None:
        self._deadline = None

    async def bear(self, error: UnreachableError) -> None:
        now = asyncio.get_running_loop().time()
        self._deadline = self._deadline or now + RECONNECT_SECONDS
        if now > self._deadline:
            raise error
        await asyncio.sleep(_PAUSE_SECONDS)


class Connection:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http

    async def get(self, path: str, **query: Any) -> Any:
        with self._explained():
            return _data(await self._http.get(path, params=_given(query), timeout=_READING))

    async def page(self, path: str, only: Filter, **query: Any) -> Page[Any]:
        if only.ids == ():  # a query cannot hold an empty list
            return {"items": [], "cursor": None}
        found: Page[Any] = await self.get(path, **conditions(only), **query)
        return found

    async def post(self, path: str, **body: Any) -> Any:
        """Never repeated: an order whose answer was lost may have taken effect."""
        content = inline(_given(body), "the request", BODY_LIMIT_BYTES).json.encode()
        headers = {"Content-Type": "application/json"}
        with self._explained():
            return _data(await self._http.post(path, content=content, headers=headers, timeout=_ORDERING))

    async def download(
        self, path: str, kind: str, write: Callable[[bytes], object], **query: Any
    ) -> httpx.Headers:
        """Hand on an answer of that media type as it comes. One that is cut short is an error."""
        with self._explained():
            async with self._http.stream("GET", path, params=_given(query), timeout=_ORDERING) as response:
                if not response.is_success or not response.headers.get("content-type", "").startswith(kind):
                    await response.aread()
                    raise _error(response)
                async for chunk in response.aiter_bytes():
                    write(chunk)
                return response.headers

    async def stream(self, path: str, **query: Any) -> AsyncGenerator[Event, None]:
        """Events up to the message `end`. After a break it goes on from the last that it has seen."""
        place: dict[str, str] = {}
        patience = Patience()
        while True:
            try:
                with self._explained():
                    async with self._http.stream(
                        "GET", path, params=_given(query), headers=place, timeout=_READING
                    ) as response:
                        if not response.headers.get("content-type", "").startswith("text/event-stream"):
                            await response.aread()
                            raise _error(response)
                        async for message in _messages(response):
                            if message.get("event") == "end":
                                return
                            if message.get("event") == "problem":
                                raise _error_of(exact_json.loads(message["data"]))
                            patience.renew()
                            if "id" in message:
                                place["Last-Event-ID"] = message["id"]
                            if "data" in message:
                                yield exact_json.loads(message["data"])
                raise UnreachableError("The server has ended the stream.")
            except UnreachableError as error:
                await patience.bear(error)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            server, why = self._http.base_url.netloc.decode(), str(error) or type(error).__name__
            raise UnreachableError(f"No answer from Mulligan at {server}: {why}") from error


async def _messages(response: httpx.Response) -> AsyncGenerator[dict[str, str], None]:
    # Not httpx's lines, which also break at U+2028 and others that a JSON string may hold.
    pieces: list[bytes] = []
    message: dict[str, str] = {}
    async for chunk in response.aiter_bytes():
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


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _data(response: httpx.Response) -> Any:
    if response.is_success and response.headers.get("content-type") == "application/json":
        return exact_json.loads(response.content)
    raise _error(response)


def _error(response: httpx.Response) -> MulliganError:
    if response.headers.get("content-type") == "application/problem+json":
        return _error_of(response.json())
    message = (
        f"{response.url.netloc.decode()} has answered {response.status_code}, and not as Mulligan would."
    )
    return UnreachableError(message) if response.is_server_error else RefusedError(message, "bad-server")


def _error_of(problem: dict[str, Any]) -> MulliganError:
    status, code, detail = problem["status"], problem["code"], problem["detail"]
    if "problems" in problem:
        return DefinitionError([Problem(**each) for each in problem["problems"]])
    if status in (429, 503):
        return UnreachableError(detail)
    if status >= 500:
        return CorruptLogError(detail) if code == "corrupt-log" else MulliganError(detail)
    return RefusedError(detail, code)


class Operations:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
