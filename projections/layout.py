"""The tables as `sql/tables.sql` defines them, and the statement that writes many rows to one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from ..core.errors import RefusedError
from .statements import FOLDER, without_comments

LAYOUT = 2
LAYOUT_TABLE = "mulligan_layout"
EARLIER_TABLES = {
    1: (
        *("mulligan_layout", "checkpoints", "events", "runs", "steps", "loops", "labels", "incomplete"),
        *("missed", "workflows", "revisions", "deployments", "endings"),
    )
}
"""By layout, the tables that an upgrade replaces. Any other in the schema is somebody else's."""
ADDED, FIRST = "+", "?"
"""Marks after a column's name: the value is added to the row's, or is kept only if the row has none."""


@dataclass(frozen=True, slots=True)
class Table:
    types: dict[str, str]
    key: tuple[str, ...]


class Rows(NamedTuple):
    """Rows that give the same columns of one table. No key occurs twice."""

    table: str
    columns: tuple[str, ...]
    rows: Sequence[Sequence[Any]]


def script(name: str) -> str:
    return without_comments((FOLDER / f"{name}.sql").read_text("utf-8"))


@cache
def tables() -> dict[str, Table]:
    found = re.findall(r"CREATE TABLE (\w+) \((.*?)PRIMARY KEY \((.*?)\)", script("tables"), re.DOTALL)
    return {
        name: Table(dict(re.findall(r"(\w+) ([A-Z ]+?)(?: DEFAULT \w+)?,", columns)), tuple(key.split(", ")))
        for name, columns, key in found
    }


def bare(column: str) -> str:
    return column.rstrip(ADDED + FIRST)


def insertion(table: str, columns: tuple[str, ...], source: str, verb: str = "INSERT") -> str:
    """SQL that inserts the rows of `source` and, in any table but that of events, changes those it finds."""
    sql = f"{verb} INTO {table} AS old ({', '.join(map(bare, columns))}) {source}"
    if table == "events":
        return sql
    key = tables()[table].key
    changes = ", ".join(_assignment(column) for column in columns if column not in key)
    return f"{sql} ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"


def _assignment(column: str) -> str:
    name = bare(column)
    if column.endswith(ADDED):
        return f"{name} = old.{name} + excluded.{name}"
    if column.endswith(FIRST):
        return f"{name} = coalesce(old.{name}, excluded.{name})"
    return f"{name} = excluded.{name}"


class OlderLayoutError(RefusedError):
    """The tables are those of an earlier release."""


class NewerLayoutError(RefusedError):
    """A later release has used the store, so its log may hold what this one would misread."""


def check_layout(found: int | None, place: str) -> None:
    facts = f"The projections in {place} have table layout {found}, and this Mulligan has layout {LAYOUT}."
    if found is not None and found > LAYOUT:
        raise NewerLayoutError(f"{facts} A newer release has used this store: upgrade to it.", "layout")
    if found != LAYOUT:
        raise OlderLayoutError(f"{facts} It rebuilds them when it starts.", "layout")
