"""The `doc` strings of the schemas: docstrings for records, and `glossary.toml` for fields."""

import inspect
import tomllib
from functools import cache
from pathlib import Path

from .shapes import Array, Either, Map, Member, Scalar, Shape


def describe(kind: type, member: Member | None) -> str:
    if member is None:
        return " ".join((inspect.getdoc(kind) or "").split())
    glossary = _glossary()
    for table in (*(base.__name__ for base in kind.__mro__), "fields"):
        if text := glossary.get(table, {}).get(member.name):
            choices = ", ".join(f"`{choice}`" for choice in _choices(member.shape))
            return f"{text} One of {choices}." if choices else text
    raise LookupError(f"schemas/glossary.toml does not describe {kind.__name__}.{member.name}")


@cache
def _glossary() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("glossary.toml").read_text("utf-8"))


def _choices(shape: Shape) -> tuple[str, ...]:
    match shape:
        case Scalar(choices=choices):
            return choices
        case Array(inner) | Map(inner) | Either((inner,)):
            return _choices(inner)
        case _:
            return ()
