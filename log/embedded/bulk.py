"""Many rows for SQLite in few statements, of few different texts."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

INSERT = "INSERT OR ROLLBACK"
"""A plain INSERT of many rows first copies each page that it changes to a file, to be able to fail alone."""

_SIZES = (1, 4, 16, 64, 256, 512, 1024)


def bulk_values(rows: Sequence[Sequence[object]]) -> Iterator[tuple[str, list[object]]]:
    """Queries that give the rows, each with its parameters. They are padded to a size that recurs."""
    for first in range(0, len(rows), _SIZES[-1]):
        some = rows[first : first + _SIZES[-1]]
        width, size = len(some[0]), next(size for size in _SIZES if size >= len(some))
        padding = [0] * (width * (size - len(some)))
        yield _query(width, size), [*chain.from_iterable(some), *padding, len(some)]


@cache
def _query(width: int, size: int) -> str:
    row = f"({','.join('?' * width)})"
    return f"SELECT * FROM (VALUES {','.join([row] * size)}) LIMIT ?"
