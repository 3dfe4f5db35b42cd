"""Going through a list that comes a page at a time."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from typing import Any

from ..projections.paging import PAGE_LIMIT
from .filters import check_limit
from .shapes import Item, Page

TRIALS_AT_ONCE = 20
"""A page of trials is short, since each one replays a whole run."""


async def every(
    fetch: Callable[..., Awaitable[Page[Item]]], *arguments: Any, limit: int | None = None, **options: Any
) -> AsyncGenerator[Item, None]:
    """All items, or the first `limit`: `async for run in every(client.runs.list, RunFilter(...))`."""
    check_limit(limit)
    cursor = None
    while limit != 0:
        page = await fetch(*arguments, **options, limit=min(limit or PAGE_LIMIT, PAGE_LIMIT), cursor=cursor)
        for item in page["items"]:
            yield item
        if (cursor := page["cursor"]) is None:
            return
        if limit is not None:
            limit -= len(page["items"])


def chunks(items: Sequence[Item], size: int = PAGE_LIMIT) -> Iterator[Sequence[Item]]:
    return (items[first : first + size] for first in range(0, len(items), size))
