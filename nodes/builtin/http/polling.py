"""The `poll` node. Each look is an attempt of its own, and a durable timer lies between them."""

import asyncio
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import Field

from ...interface import Context, Mark, NodeError, Pause
from ..network import with_effect
from .config import RequestConfig, request_node
from .exchange import Exchange
from .failures import retry_after_seconds

_Seconds = Annotated[float, Field(gt=0, le=365 * 86400)]


class PollConfig(RequestConfig):
    until: Annotated[Any, Mark("deferred", ("response",))]
    """A condition on `response`, which is `{status, headers, body}`."""
    every_seconds: _Seconds = 10
    """The wait between requests. A `Retry-After` header lengthens it."""
    max_wait_seconds: _Seconds = 7200
    """How long to keep asking, from the first answer."""


@request_node("poll", passes_key=False)
async def poll(config: PollConfig, context: Context) -> dict[str, Any] | Pause:
    """Repeat a request until a condition holds, and emit the last response. The wait survives a restart."""
    response = (await Exchange(config, context).send()).output
    with with_effect("unknown"):  # the request has been answered
        if await asyncio.to_thread(context.holds, "until", response=response):
            return response
    now = context.now()
    # The start is remembered, not the deadline, so that a corrected `maxWaitSeconds` counts on a resume.
    since = datetime.fromisoformat(context.memo["since"]) if context.memo else now
    deadline = since + timedelta(seconds=config.max_wait_seconds)
    if now >= deadline:
        message = f"`until` was still false after {config.max_wait_seconds:g} s (`maxWaitSeconds`)"
        details = {"status": response["status"], "body": response["body"]}
        raise NodeError(
            "timeout",
            "MAX_WAIT_PASSED",
            message,
            effect="unknown",
            details=details,
            final=True,
            unavailable=False,
        )
    wait_seconds = max(config.every_seconds, retry_after_seconds(response["headers"], now) or 0)
    wait = min(timedelta(seconds=wait_seconds), deadline - now)
    return Pause(now + wait, memo={"since": since.isoformat()})
