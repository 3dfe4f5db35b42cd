"""The `paginate` node. Each page is an attempt of its own, whose memo says where the next one is.

A memo has the next page's `url` or `cursor`, and is the trail of the pages asked for. Its `rows` are the
trail of what has come since that place last changed. Memos of release 0.1.0 have no `rows` and no `attempt`.
"""

import asyncio
from collections.abc import Iterator
from typing import Annotated, Any

from ....core.plan import DONE, ITEM
from ....core.values import MASK
from ....expressions.data import as_text
from ...interface import Bundles, Context, Finding, LiteralText, Mark, NodeError, RawConfig
from ...jsontext import encode
from ..network import with_effect
from .addresses import parse_url, shown
from .circles import NO_TRAIL, extended, fingerprint, has_passed, rows_fingerprint
from .config import RequestConfig, check_request, request_node
from .cursors import Cursor, check_cursor
from .exchange import Answer, Exchange
from .links import next_link

_Memo = dict[str, Any]


class PaginateConfig(RequestConfig):
    next: Annotated[Any, Mark("deferred", ("response",))] = None
    """From `response`, the next page's URL, whole or relative; null or empty after the last page.
    Without this or `cursor`, the `Link` header is followed."""
    cursor: Cursor | None = None
    """In place of `next`: the first request is sent again, with a value from the last page in it."""
    collect: LiteralText | None = None
    """A node in the loop, whose outputs become `results` on `done`."""
    wait_for_parked: bool | None = None
    """Hold `done` back while a page is parked. By default, true with `collect`."""


def _check(config: RawConfig) -> Iterator[Finding]:
    yield from check_request(config)
    yield from check_cursor(config)


# One idempotency key for all pages would have the server repeat the first.
@request_node("paginate", ports=(ITEM, DONE), main_port=DONE, role="loop", passes_key=False, check=_check)
async def paginate(config: PaginateConfig, context: Context) -> Bundles:
    """Request page after page. Each `{status, headers, body}` leaves on `item`, and then `done` fires."""
    memo = _remembered(context)
    exchange = Exchange(_request(config, memo), context)
    memo = memo or extended(NO_TRAIL, _mark({"url": str(exchange.url)}))
    if memo.get("rows", NO_TRAIL)["page"] > 1:
        _refuse_gap(memo, context)
    answer = await exchange.send(parse_url(memo["url"]) if "url" in memo else None)
    with with_effect("unknown"):  # the request has been answered
        following = await asyncio.to_thread(_turned, config, context, answer, memo)
    waits = config.collect is not None if config.wait_for_parked is None else config.wait_for_parked
    return Bundles([answer.output], collect=config.collect, wait_for_parked=waits, memo=following)


def _remembered(context: Context) -> _Memo | None:
    message = "the next page's URL or cursor holds a credential that cannot be stored; leave it out"
    not_kept = NodeError("config", "SECRET_IN_NEXT", message)
    try:
        memo: _Memo | None = context.memo
    except NodeError as error:
        error.effect = "none"  # nothing has been sent
        raise not_kept if error.code == "SECRET_NOT_KEPT" else error from None
    # In format version 1 no note told a mask from text.
    if memo and "format" not in memo and MASK in memo["url"]:
        raise not_kept
    return memo


def _request(config: PaginateConfig, memo: _Memo | None) -> RequestConfig:
    if memo is None or "cursor" not in memo:
        if config.cursor:  # a cursor that has no place is refused before the first page
            config.cursor.placed(None, config)
        return config
    if config.cursor is None:
        message = f"page {memo['page']} is due at a cursor, but the step no longer has one; retry the run"
        raise NodeError("config", "BAD_CONFIG", message, effect="none")
    return config.cursor.placed(memo["cursor"], config)


def _following(config: PaginateConfig, context: Context, answer: Answer) -> _Memo | None:
    """The next page's place."""
    if config.cursor:
        value = context.evaluate("cursor", "value", response=answer.output)
        config.cursor.check_value(value, config)
        return None if value in (None, "") else {"cursor": value}
    if "next" in config.model_fields_set:
        link = context.evaluate_url("next", response=answer.output)
    else:
        link = next_link(answer.output["headers"].get("link", ""))
    if not isinstance(link, str | None):
        raise NodeError("data", "BAD_NEXT", f"`next` must give a URL or null, not {as_text(link)}")
    return {"url": str(parse_url(link, answer.url))} if link else None


def _turned(config: PaginateConfig, context: Context, answer: Answer, memo: _Memo) -> _Memo | None:
    if (place := _following(config, context, answer)) is None:
        return None
    mark, rows = _mark(place), rows_fingerprint(answer.output["body"])
    scrolls = [mark] == memo["recent"][-1:]
    earlier_rows = memo.get("rows", NO_TRAIL) if scrolls else NO_TRAIL
    if has_passed(earlier_rows, rows) if scrolls else has_passed(memo, mark):
        problem = (
            "has the rows of an earlier page and leads to itself; check that the server takes the cursor, "
            "and that it is null after the last page"
            if scrolls
            else "leads back to a page that was read before"
        )
        message = f"page {memo['page']} of {shown(answer.url)} {problem}"
        raise NodeError("data", "PAGE_REPEATED", message, details={"next": next(iter(place.values()))})
    if scrolls:
        _refuse_gap(memo, context)
    trails = {**extended(memo, mark), "rows": extended(earlier_rows, rows)}
    return {"format": 2, **place, **trails, "attempt": context.attempt}


def _refuse_gap(memo: _Memo, context: Context) -> None:
    """Under a scroll token the server keeps the place, and moves on even if its answer never arrives."""
    if context.in_doubt and context.attempt > memo.get("attempt", context.attempt) + 1:
        message = (
            f"an answer for page {memo['page']} may have been lost, and under a token that stays the same "
            "the server would skip its rows; retry the run, which starts from the first page"
        )
        raise NodeError("data", "PAGE_LOST", message, effect="unknown", final=True)


def _mark(place: _Memo) -> str:
    return fingerprint(place["url"].encode() if "url" in place else encode(place["cursor"]))
