"""What a request that has been taken gets back, as status, headers and bytes."""

from typing import Any, NamedTuple

from starlette.types import Send

from ...nodes.builtin.respond import Response
from ...triggers.senders import Sender
from ..answers import json_bytes
from .firing import WebhookAnswer

# A run that failed may have done part of its work, which a 4xx would deny.
_STATUSES = {"succeeded": 200, "warning": 200, "missed": 202, "running": 504, "failed": 500, "cancelled": 500}
_WITHOUT_LENGTH = (204, 304)
_JSON = {b"content-type": b"application/json"}
_UNCACHED = {b"cache-control": b"no-store"}
# Webhooks share their origin with the console. A browser gives a sandboxed page another, and runs no script.
_POLICY = b"sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src https: data:"
_CONFINED = {b"content-security-policy": _POLICY, b"x-content-type-options": b"nosniff"}


class Reply(NamedTuple):
    status: int
    headers: dict[bytes, bytes]
    content: bytes

    async def send(self, send: Send) -> None:
        headers = _UNCACHED | self.headers
        if self.status not in _WITHOUT_LENGTH:
            headers[b"content-length"] = b"%d" % len(self.content)
        await send({"type": "http.response.start", "status": self.status, "headers": list(headers.items())})
        await send({"type": "http.response.body", "body": self.content})


_EMPTY = Reply(200, {}, b"")


def to_challenge(sender: Sender | None, body: Any) -> Reply | None:
    """None unless the request only tests the address."""
    challenge = sender and sender.challenge
    if challenge and isinstance(body, dict) and body.get("type") == challenge.type:
        headers = {"content-type": "text/plain; charset=utf-8"}
        return _written(Response(200, headers, body.get(challenge.field)))
    return None


def accepted(sender: Sender | None, run: str) -> Reply:
    return (
        _EMPTY if sender and sender.wants_empty_answer else Reply(202, _JSON, b'{"id":"%b"}' % run.encode())
    )


def answered(sender: Sender | None, answer: WebhookAnswer | Response) -> Reply:
    if isinstance(answer, Response):
        return _written(answer)
    status = _STATUSES[answer["status"]]
    if status < 300 and sender and sender.wants_empty_answer:
        return _EMPTY
    return Reply(status, _JSON, json_bytes(answer))


def _written(response: Response) -> Reply:
    status, headers, body = response
    text = "" if body is None else body
    content = text.encode(errors="replace") if isinstance(text, str) else json_bytes(body)
    return Reply(
        status, {name.encode(): value.encode() for name, value in headers.items()} | _CONFINED, content
    )
