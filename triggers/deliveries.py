"""A delivery id: the expression that names a request, so that its redelivery is the same firing."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any

from ..core.spelling import did_you_mean, quoted
from ..expressions.errors import EvaluationError, ExpressionError
from ..expressions.ingredients import ingredients, is_void
from ..expressions.scope import Scope
from ..expressions.syntax import has_expression, pieces
from ..expressions.template import compile_string
from ..expressions.withheld import PARTS, is_credential
from ..nodes.interface import Finding
from ..nodes.jsontext import to_text

_KEY = ("deliveryId",)
_PARTS = ("body", "query", "headers", "method")
_EXAMPLE = "as in ${{ trigger.payload.body.id }}"


def delivery_id(sources: Iterable[str], payload: Any, quick: bool = False) -> str | None:
    """The first id that is whole. One that lacks a part would be shared by all requests that lack it."""
    names = {"trigger": {"payload": payload}}
    for source in sources:
        texts = [_text(piece, names, quick) if is_source else piece for piece, is_source in _pieces(source)]
        if None not in texts:
            return "".join(filter(None, texts))
    return None


@lru_cache(maxsize=1024)
def _pieces(source: str) -> list[tuple[str, bool]]:
    return list(pieces(source))


def _text(expression: str, names: dict[str, Any], quick: bool) -> str | None:
    try:
        value = compile_string(f"${{{{ {expression} }}}}").evaluate(names, quick)
        parts = ingredients(expression, "trigger")(Scope(names, quick))
    except EvaluationError:
        return None
    if any(map(is_void, (value, *parts))):
        return None
    if isinstance(value, str):
        return value
    return to_text(value) if isinstance(value, int | float) and not isinstance(value, bool) else None


def check_delivery_id(source: str, keep: Collection[str]) -> Iterator[Finding]:
    """An id that can never be found would let every redelivery start a run, and a constant one only one."""
    try:
        paths = compile_string(source).paths if has_expression(source) else frozenset()
    except ExpressionError as error:
        yield Finding(_KEY, str(error), error.suggestion)
        return
    if not paths:
        yield Finding(_KEY, "`deliveryId` must be an expression that reads the request", _EXAMPLE)
    for path in sorted(paths, key=str):
        if path[:2] != ("trigger", "payload"):
            yield Finding(_KEY, "`deliveryId` can read only `trigger.payload`", _EXAMPLE)
        elif path[2:] and path[2] not in _PARTS:
            hint = did_you_mean(str(path[2]), _PARTS) or f"it has {', '.join(_PARTS)}"
            yield Finding(_KEY, f"`trigger.payload` has no field {quoted(path[2])}", hint)
        elif path[3:] and path[2] in PARTS:
            yield from _check_name(str(path[2]), str(path[3]), keep)


def _check_name(part: str, name: str, keep: Collection[str]) -> Iterator[Finding]:
    if part == "headers" and name != name.lower():
        yield Finding(_KEY, "the names of headers are in lower case", f"write {quoted(name.lower())}")
    elif is_credential(name) and name.lower() not in keep:
        message = f"the {PARTS[part]} {quoted(name)} is withheld, since it may hold a credential"
        yield Finding(_KEY, message, f"add `keep: [{name}]`")
