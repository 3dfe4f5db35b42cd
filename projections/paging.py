"""Long lists, a part at a time."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from typing_extensions import TypedDict

from ..core.errors import RefusedError

PAGE_LIMIT = 1000

Item = TypeVar("Item")


class Page(TypedDict, Generic[Item]):
    """`cursor` asks for the next page, and is null on the last."""

    items: list[Item]
    cursor: str | None


def check_limit(limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise RefusedError(f"The limit must be at least 1, not {limit}.", "bad-limit")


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
