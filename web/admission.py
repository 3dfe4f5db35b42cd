"""What every request to the API or the console passes first: a token, limits, and a deadline at shutdown."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..operations.arguments.inputs import BODY_LIMIT_BYTES
from ..runtime.logger import logger
from ..service.settings import Token
from .answers import ProblemError, problem_for
from .auth import required_token
from .bodies import Body, Memory

MAX_REQUESTS = 1000


@dataclass(eq=False, slots=True)
class _Exchange:
    deadline: asyncio.Timeout
    status: int | None = None
    endless: bool = False


class Admission:
    def __init__(self, inner: ASGIApp, tokens: Sequence[Token], memory: Memory) -> None:
        self._inner = inner
        self._tokens = tokens
        self._memory = memory
        self._exchanges: set[_Exchange] = set()
        self._grace_seconds: float | None = None

    @property
    def in_flight(self) -> int:
        return len(self._exchanges)

    def hurry(self, grace_seconds: float) -> None:
        """End event streams now, and give any other request, now or later, so much time."""
        self._grace_seconds = grace_seconds
        for exchange in self._exchanges:
            self._limit(exchange)

    def _limit(self, exchange: _Exchange) -> None:
        if self._grace_seconds is not None and not exchange.deadline.expired():
            seconds = 0 if exchange.endless else self._grace_seconds
            exchange.deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began_at, exchange = time.monotonic(), _Exchange(asyncio.timeout(None))

        async def watched(message: Message) -> None:
            if message["type"] == "http.response.start":
                exchange.status = message["status"]
                kind = dict(message.get("headers", ())).get(b"content-type", b"")
                if kind.startswith(b"text/event-stream"):
                    exchange.endless = True
                    self._limit(exchange)
            await send(message)

        try:
            async with exchange.deadline:
                self._exchanges.add(exchange)
                self._limit(exchange)
                try:
                    await self._admit(scope, receive, watched)
                finally:
                    self._exchanges.remove(exchange)
        except ClientDisconnect:
            return
        except Exception as error:
            problem = problem_for(error)
            if exchange.deadline.expired():
                detail = "The server is stopping. What the request had ordered by then still takes effect."
                problem = ProblemError(503, "stopping", detail)
            if problem.status == 500:
                logger().error("request failed", path=scope["path"][:200], exc_info=error)
            if exchange.status is None:
                await problem.response()(scope, receive, watched)
            elif exchange.endless and exchange.deadline.expired():
                await send({"type": "http.response.body", "body": b""})
        if scope["method"] not in ("GET", "HEAD") or (exchange.status or 0) >= 400:
            token = scope["state"].get("token")
            logger().info(
                "request",
                method=scope["method"],
                path=scope["path"][:200],  # never the query, where the sign-in link has its token
                status=exchange.status,
                actor=token and token.name,
                seconds=round(time.monotonic() - began_at, 3),
            )

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        if for_programs := is_for_programs(scope):
            scope["state"]["token"] = required_token(headers.get(b"authorization", b""), self._tokens)
        if len(self._exchanges) > MAX_REQUESTS:
            raise ProblemError(429, "overloaded", f"{MAX_REQUESTS:,} requests are in flight. Try again.")
        body = Body(headers, BODY_LIMIT_BYTES, self._memory)
        try:
            content = body.expand(await body.read(receive))
            kind = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
            if for_programs and content and kind != b"application/json":
                detail = "The body must be JSON, sent with Content-Type: application/json."
                raise ProblemError(415, "unsupported-media-type", detail)
            unread: list[Message] = [{"type": "http.request", "body": content, "more_body": False}]

            async def again() -> Message:
                return unread.pop() if unread else await receive()

            await self._inner(scope, again, send)
        finally:
            body.release()


def is_for_programs(scope: Scope) -> bool:
    """Whether it takes a bearer token, and not the console's cookie."""
    return bool(scope["path"].startswith(("/api/", "/metrics")))
