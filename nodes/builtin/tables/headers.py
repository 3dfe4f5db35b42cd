"""The names of a table's columns."""

import re
from collections.abc import Callable, Iterable

from .errors import TableError

_VALUE = re.compile(r"[-+]?\d[\d.,:/ -]*")


def is_value(cell: str) -> bool:
    """Whether it is a number or a date, which seldom names a column."""
    return bool(_VALUE.fullmatch(cell.strip()))


def column_names(cells: Iterable[str], line: int, key: str, label: Callable[[int], str] = str) -> list[str]:
    """A column with no name has an empty one. `key` is the config's for stating the header."""
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    positions: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if name and positions.setdefault(name, position) != position:
            both = f"columns {label(positions[name])} and {label(position)} are both called {name!r}"
            raise TableError("BAD_HEADER", f"{both}; if this is not the header, set `{key}`", line)
    return names
