"""The `paginate` node. Each page is an attempt of its own, whose memo says where the next one is."""

import asyncio
import hashlib
import json
from typing import Annotated, Any

import httpx

from ....core.plan import DONE, ITEM
from ....core.values import MASK
from ...interface import Bundles, Context, LiteralText, Mark, NodeError
from ..network import with_effect
from .addresses import parse_url, shown
from .config import RequestConfig, request_node
from .exchange import Exchange

_RECENT_PAGES = 32


class PaginateConfig(RequestConfig):
    next: Annotated[Any, Mark("deferred", ("response",))]
    """From `response`, the next page's URL, whole or relative; null or empty after the last page."""
    collect: LiteralText | None = None
    """A node in the loop, whose outputs become `results` on `done`."""
    wait_for_parked: bool | None = None
    """Hold `done` back while a page is parked. By default, true with `collect`."""


# One idempotency key for all pages would have the server repeat the first.
@request_node("paginate", ports=(ITEM, DONE), main_port=DONE, role="loop", passes_key=False)
async def paginate(config: PaginateConfig, context: Context) -> Bundles:
    """Request page after page. Each `{status, headers, body}` leaves on `item`, and then `done` fires."""
    exchange = Exchange(config, context)
    memo = _remembered(context) or _turned({"page": 0, "recent": [], "landmarks": []}, exchange.url)
    answer = await exchange.send(parse_url(memo["url"]))
    with with_effect("unknown"):  # the request has been answered
        following = await asyncio.to_thread(context.evaluate_url, "next", response=answer.output)
        memo = None if following in (None, "") else _memo_for(following, answer.url, memo)
    waits = config.collect is not None if config.wait_for_parked is None else config.wait_for_parked
    return Bundles([answer.output], collect=config.collect, wait_for_parked=waits, memo=memo)


def _remembered(context: Context) -> Any:
    message = "the next page's URL holds a credential that cannot be stored; have `next` leave it out"
    not_kept = NodeError("config", "SECRET_IN_NEXT", message)
    try:
        memo = context.memo
    except NodeError as error:
        error.effect = "none"  # nothing has been sent
        raise not_kept if error.code == "SECRET_NOT_KEPT" else error from None
    # In format version 1 no note told a mask from text.
    if memo and "format" not in memo and MASK in memo["url"]:
        raise not_kept
    return memo


def _memo_for(following: Any, current: httpx.URL, memo: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(following, str):
        raise NodeError("data", "BAD_NEXT", f"`next` must give a URL or null, not {json.dumps(following)}")
    url = parse_url(following, current)
    if _fingerprint(url) in (*memo["recent"], *memo["landmarks"]):
        message = (
            f"after page {memo['page']}, `next` leads back to a page of {shown(url)} that was read before"
        )
        raise NodeError("data", "PAGE_REPEATED", message, details={"next": following})
    return _turned(memo, url)


def _turned(memo: dict[str, Any], url: httpx.URL) -> dict[str, Any]:
    """Recent pages catch a short circle at once. Pages 1, 2, 4, 8… catch any other, and keep memos small."""
    page, fingerprint = memo["page"] + 1, _fingerprint(url)
    return {
        "format": 2,
        "url": str(url),
        "page": page,
        "recent": [*memo["recent"], fingerprint][-_RECENT_PAGES:],
        "landmarks": memo["landmarks"] + [fingerprint] * (page.bit_count() == 1),
    }


def _fingerprint(url: httpx.URL) -> str:
    return hashlib.sha256(str(url).encode()).hexdigest()[:16]
