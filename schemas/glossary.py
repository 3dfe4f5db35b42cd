"""The `doc` strings of the schemas: the docstrings of classes and their fields, or else `glossary.toml`."""

import ast
import inspect
import sys
import tomllib
from functools import cache
from itertools import pairwise
from pathlib import Path

from .shapes import Member, Scalar, within


def describe(kind: type, member: Member | None) -> str:
    if member is None:
        return " ".join((inspect.getdoc(kind) or "").split())
    texts = (_texts(base.__module__).get(f"{base.__name__}.{member.attribute}") for base in kind.__mro__[:-1])
    if not (text := next(filter(None, texts), _glossary().get(member.attribute))):
        raise LookupError(f"{kind.__name__}.{member.attribute} needs a docstring beneath it")
    words = [word for shape in within(member.shape) if isinstance(shape, Scalar) for word in shape.choices]
    return f"{text} One of {', '.join(f'`{word}`' for word in words)}." if words else text


@cache
def _glossary() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("glossary.toml").read_text("utf-8"))


@cache
def _texts(module: str) -> dict[str, str]:
    """By `Class.field`. Python keeps no docstring of a field, so they are read from the source."""
    texts = dict(_glossary())
    statements = ast.parse(inspect.getsource(sys.modules[module])).body
    for kind in (each for each in statements if isinstance(each, ast.ClassDef)):
        for pair in pairwise(kind.body):
            match pair:
                case ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                    texts[f"{kind.name}.{field}"] = " ".join(text.split())
    return texts
