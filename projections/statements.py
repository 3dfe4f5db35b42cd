"""The named SQL in `sql/`, which both databases run. It has four things that plain SQL has not:

- `:name` is a parameter, and `IN :name` takes a list.
- `[[ … ]]` is left out unless all of its parameters are given.
- `[[:name? … ]]` is left out unless `name` is true.
- `{name}` stands for another named piece of SQL.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from .text import storable

FOLDER = Path(__file__).with_name("sql")
PARAMETER = re.compile(r"(?<![\w']):(\w+)")
LIST_PARAMETER = re.compile(r"\bIN :(\w+)")
_OPTIONAL = re.compile(r"\[\[(?::(\w+)\?)?(.*?)\]\]", re.DOTALL)
_LARGEST = (1 << 63) - 1


class Statement(NamedTuple):
    """SQL with nothing optional left in it, and the value of each of its parameters."""

    sql: str
    values: dict[str, Any]


def statement(name: str, /, **parameters: Any) -> Statement:
    given = frozenset(key for key, value in parameters.items() if value is not None)
    true = frozenset(key for key, value in parameters.items() if value is True)
    sql, used = _chosen(name, given, true)
    return Statement(sql, {key: _bindable(parameters[key]) for key in used})


def without_comments(sql: str) -> str:
    return re.sub(r"(?m)^--.*\n", "", sql)


def _bindable(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, list | tuple | set | frozenset):
        return [_bindable(each) for each in value]
    if type(value) is int:
        return max(-_LARGEST, min(value, _LARGEST))
    return value


@cache
def _chosen(name: str, given: frozenset[str], true: frozenset[str]) -> tuple[str, tuple[str, ...]]:
    def choose(section: re.Match[str]) -> str:
        flag, sql = section.groups()
        return sql if (flag is None or flag in true) and given.issuperset(PARAMETER.findall(sql)) else ""

    named = _named()
    sql = named[name]
    while "{" in sql:
        sql = sql.format_map(named)
    sql = _OPTIONAL.sub(choose, sql)
    return sql, tuple(dict.fromkeys(PARAMETER.findall(sql)))


@cache
def _named() -> Mapping[str, str]:
    named: dict[str, str] = {}
    for path in FOLDER.glob("*.sql"):
        _, *pieces = re.split(r"(?m)^-- name: (\w+)\n", path.read_text("utf-8"))
        named |= {name: without_comments(sql) for name, sql in zip(pieces[::2], pieces[1::2], strict=True)}
    return named
