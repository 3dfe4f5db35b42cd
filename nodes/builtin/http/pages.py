"""The `paginate` node. Each page is an attempt of its own, whose memo says where the next one is."""

import asyncio
import hashlib
import json
from itertools import takewhile
from typing import Annotated, Any
from urllib.parse import unquote_plus

import httpx

from ....core.plan import DONE, ITEM
from ...interface import Bundles, Context, LiteralText, Mark, NodeError, node
from .addresses import origin, parse_url, shown
from .config import RequestConfig, check_request, repeats_safely
from .exchange import Exchange

_RECENT_PAGES = 32


class PaginateConfig(RequestConfig):
    next: Annotated[Any, Mark("deferred", ("response",))]
    """From `response`, the next page's URL, whole or relative; null or empty after the last page."""
    collect: LiteralText | None = None
    """A node in the loop, whose outputs become `results` on `done`."""
    wait_for_parked: bool | None = None
    """Hold `done` back while a page is parked. By default, true with `collect`."""


@node(
    "paginate",
    ports=(ITEM, DONE),
    main_port=DONE,
    role="loop",
    timeout_seconds=60,
    repeatable=repeats_safely,
    passes_key=False,  # one key for all pages would have the server repeat the first
    check=check_request,
)
async def paginate(config: PaginateConfig, context: Context) -> Bundles:
    """Request page after page. Each `{status, headers, body}` leaves on `item`, and then `done` fires."""
    exchange = Exchange(config, context)
    first = exchange.url
    memo = context.memo or _turned({"page": 0, "recent": [], "landmarks": []}, _shortened(first, first))
    if _fingerprint(memo["url"]) != memo["recent"][-1]:
        message = "the next page's URL holds a secret, which is not stored; pass it in `query` or `auth` too"
        raise NodeError("config", "SECRET_IN_NEXT", message)
    answer = await exchange.send(_restored(memo["url"], first) if context.memo else None)
    try:
        following = await asyncio.to_thread(context.evaluate_url, "next", response=answer.output)
        memo = None if following in (None, "") else _memo_for(following, answer.url, first, memo)
    except NodeError as error:
        error.effect = "unknown"  # the request has been answered
        raise
    waits = config.collect is not None if config.wait_for_parked is None else config.wait_for_parked
    return Bundles([answer.output], collect=config.collect, wait_for_parked=waits, memo=memo)


def _memo_for(following: Any, current: httpx.URL, first: httpx.URL, memo: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(following, str):
        raise NodeError("data", "BAD_NEXT", f"`next` must give a URL or null, not {json.dumps(following)}")
    url = parse_url(following, current)
    shortened = _shortened(url, first)
    if _fingerprint(shortened) in (*memo["recent"], *memo["landmarks"]):
        message = (
            f"after page {memo['page']}, `next` leads back to a page of {shown(url)} that was read before"
        )
        raise NodeError("data", "PAGE_REPEATED", message, details={"next": following})
    return _turned(memo, shortened)


def _turned(memo: dict[str, Any], url: dict[str, Any]) -> dict[str, Any]:
    """Recent pages catch a short circle at once. Pages 1, 2, 4, 8… catch any other, and keep memos small."""
    page, fingerprint = memo["page"] + 1, _fingerprint(url)
    return {
        "url": url,
        "page": page,
        "recent": [*memo["recent"], fingerprint][-_RECENT_PAGES:],
        "landmarks": memo["landmarks"] + [fingerprint] * (page.bit_count() == 1),
    }


def _fingerprint(url: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(url, sort_keys=True).encode()).hexdigest()[:16]


def _shortened(url: httpx.URL, first: httpx.URL) -> dict[str, Any]:
    """The URL less what it shares with the first: a memo is logged, so secrets must come from the config."""
    segments, parameters = _pieces(url)
    if origin(url) != origin(first):
        return {"shared": 0, "path": segments, "query": parameters}
    first_segments, first_parameters = _pieces(first)
    shared = len(
        list(takewhile(lambda pair: pair[0] == pair[1], zip(segments, first_segments, strict=False)))
    )
    known = {unquote_plus(parameter) for parameter in _by_name(first_parameters).values()}
    query = [{"same": _name(each)} if unquote_plus(each) in known else each for each in parameters]
    return {"shared": shared, "path": segments[shared:], "query": query}


def _restored(shortened: dict[str, Any], first: httpx.URL) -> httpx.URL:
    segments, parameters = _pieces(first)
    known = _by_name(parameters)
    query = [each if isinstance(each, str) else known.get(each["same"]) for each in shortened["query"]]
    path = "/".join(segments[: shortened["shared"]] + shortened["path"])
    return parse_url(f"{path}?{'&'.join(filter(None, query))}" if query else path)


def _pieces(url: httpx.URL) -> tuple[list[str], list[str]]:
    return shown(url).split("/"), url.query.decode().split("&") if url.query else []


def _by_name(parameters: list[str]) -> dict[str, str]:
    return {_name(parameter): parameter for parameter in parameters}


def _name(parameter: str) -> str:
    return unquote_plus(parameter.partition("=")[0])
