"""Text as both databases can store and index it. The stored events keep the original."""

from functools import lru_cache
from hashlib import sha256

LIMIT_CHARACTERS = 500
"""At four bytes each, still within what Postgres takes in an index entry."""


@lru_cache(maxsize=4096)
def storable(text: str) -> str:
    """The same text without NUL or lone surrogates. Long texts are cut, and still differ if they did."""
    text = text.encode("utf-8", "backslashreplace").decode().replace("\0", "\N{SYMBOL FOR NULL}")
    if len(text) <= LIMIT_CHARACTERS:
        return text
    return f"{text[: LIMIT_CHARACTERS - 17]}…{sha256(text.encode()).hexdigest()[:16]}"


def optional(text: str | None) -> str | None:
    return text and storable(text)


def containing(text: str) -> str:
    """A LIKE pattern that finds the text, wildcards and all, in a column of folded case."""
    escaped = text.casefold().replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_")
    return f"%{escaped}%"
