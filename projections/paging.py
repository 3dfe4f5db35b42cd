"""Pages of a list, their cursors, and ids that users have shortened."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..core.errors import RefusedError
from .database import Database, Row
from .statements import statement

PAGE_LIMIT = 1000
_CANDIDATES = 5

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Page(Generic[Item]):
    """`cursor` asks for the next page, and is None on the last."""

    items: tuple[Item, ...]
    cursor: str | None


async def every(fetch: Callable[..., Awaitable[Page[Item]]], *arguments: Any) -> AsyncGenerator[Item, None]:
    """The items of all pages: `async for run in every(projections.runs.page, RunFilter(...))`."""
    cursor = None
    while True:
        page = await fetch(*arguments, limit=PAGE_LIMIT, cursor=cursor)
        for item in page.items:
            yield item
        if (cursor := page.cursor) is None:
            return


def rows_for(limit: int) -> int:
    """How many rows to fetch for a page: one more, which tells whether another page follows."""
    if limit < 1:
        raise RefusedError(f"The limit must be at least 1, not {limit}.", "bad-limit")
    return min(limit, PAGE_LIMIT) + 1


def page_of(
    rows: Sequence[Row], limit: int, build: Callable[[Row], Item], place: Callable[[Row], Sequence[Any]]
) -> Page[Item]:
    """`place` gives the values by which a row is sorted."""
    kept = rows[: rows_for(limit) - 1]
    cursor = None
    if len(rows) > len(kept):
        cursor = urlsafe_b64encode(json.dumps(list(place(kept[-1]))).encode()).decode().rstrip("=")
    return Page(tuple(map(build, kept)), cursor)


def place_in(cursor: str | None, **types: type) -> dict[str, Any]:
    """The parameters that a cursor stands for."""
    if not cursor:
        return {}
    with suppress(ValueError, RecursionError):
        values = json.loads(urlsafe_b64decode(cursor + "=="))
        if isinstance(values, list) and list(map(type, values)) == list(types.values()):
            return dict(zip(types, values, strict=True))
    raise RefusedError("The cursor is not one that this list gave out.", "bad-cursor")


def beginning_with(prefix: str) -> dict[str, str]:
    return {"prefix": prefix, "beyond": prefix + "\U0010ffff"}


async def complete_id(database: Database, query: str, noun: str, prefix: str) -> str:
    """The one id that begins with `prefix`; else a refusal with the code `not-found` or `ambiguous`."""
    rows = await database.fetch(statement(query, **beginning_with(prefix), limit=_CANDIDATES + 1))
    ids: list[str] = [found for (found,) in rows] if prefix else []
    if not ids:
        raise RefusedError(f"No {noun} has an id that begins with {prefix[:80]!r}.", "not-found")
    if len(ids) > 1 and ids[0] != prefix:
        listed = ", ".join(ids[:_CANDIDATES]) + (" and more" if len(ids) > _CANDIDATES else "")
        raise RefusedError(f"{prefix!r} begins the id of more than one {noun}: {listed}.", "ambiguous")
    return ids[0]
