"""Telling whether pages go round in a circle, from a memo that stays small."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

from ...jsontext import encode

_RECENT_PAGES = 32

Trail = Mapping[str, Any]
"""Recent pages catch a short circle at once. Pages 1, 2, 4, 8… are landmarks, which catch any other."""

NO_TRAIL: Trail = {"page": 0, "recent": [], "landmarks": []}


def has_passed(trail: Trail, mark: str) -> bool:
    return mark in trail["recent"] or mark in trail["landmarks"]


def extended(trail: Trail, mark: str) -> dict[str, Any]:
    page = trail["page"] + 1
    return {
        "page": page,
        "recent": [*trail["recent"], mark][-_RECENT_PAGES:],
        "landmarks": trail["landmarks"] + [mark] * (page.bit_count() == 1),
    }


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def rows_fingerprint(body: Any) -> str:
    """Of a page less what changes with every answer, such as its time: its lists, or else its objects."""
    if isinstance(body, dict):
        body = list(_lists(body)) or [part for part in body.values() if isinstance(part, dict)]
    return fingerprint(encode(body))


def _lists(data: dict[str, Any]) -> Iterator[list[Any]]:
    for part in data.values():
        if isinstance(part, list):
            yield part
        elif isinstance(part, dict):
            yield from _lists(part)
