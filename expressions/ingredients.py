"""The values that an expression has put into its result. In a text, a null is only four more letters."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jinja2 import nodes

from .closures import Builder
from .errors import MissingError
from .scope import Scope
from .syntax import parse

_Finder = Callable[[Scope], list[Any]]

_KEYS = re.compile(r"(?<!%)%\(([^)]*)\)")
_JOINING = (nodes.Concat, nodes.Add, nodes.List, nodes.Tuple, nodes.Dict, nodes.Pair, nodes.Keyword)


@lru_cache(maxsize=1024)
def ingredients(source: str, root: str) -> _Finder:
    """Those that come from the name `root`, in a scope where the expression has a value.

    What was only tested, or passed over for a fallback, is not among them.
    """
    return _finder(parse(source), root)


def is_void(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _finder(node: nodes.Node | None, root: str) -> _Finder:
    if node is None or all(name.name != root for name in _names(node)):
        return lambda _: []
    if isinstance(node, nodes.CondExpr):
        return _either(node.test, node.expr1, node.expr2, root)
    if isinstance(node, nodes.Or):
        return _either(node.left, node.left, node.right, root)
    if isinstance(node, _JOINING):
        return _all(node.iter_child_nodes(), root)
    value, given = Builder().build(node), _given(node, root)

    def applied(scope: Scope) -> list[Any]:
        """What gives no text, such as `select`, has written nothing out."""
        parts = given(scope) if isinstance(result := value(scope), str) else []
        return parts if any(map(is_void, parts)) else [result]

    return applied


def _given(node: nodes.Node, root: str) -> _Finder:
    """What it may write into a text. A lookup only picks a value."""
    match node:
        case nodes.Call(node=nodes.Getattr(node=subject, attr=method)) if method != "get":
            return _all((subject, *node.args, *node.kwargs), root)
        case nodes.Getitem(node=subject, arg=nodes.Slice()):
            return _finder(subject, root)
        case nodes.Filter(name="default", node=nodes.Node() as subject):
            return _chosen(node, subject, root)
        case nodes.Mod(left=nodes.Const(value=str(text)), right=values) if keys := _KEYS.findall(text):
            return _all((nodes.Getitem(values, nodes.Const(key), "load") for key in keys), root)
        case nodes.Filter() | nodes.Mod():
            return _all(node.iter_child_nodes(), root)
    return _all((), root)


def _chosen(default: nodes.Filter, subject: nodes.Node, root: str) -> _Finder:
    result, own = Builder().build(default), Builder().build(subject)
    first, fallback = _finder(subject, root), _all((*default.args, *default.kwargs), root)

    def chosen(scope: Scope) -> list[Any]:
        with suppress(MissingError):
            if own(scope) == result(scope):
                return first(scope)
        return fallback(scope)

    return chosen


def _names(node: nodes.Node) -> list[nodes.Name]:
    return [node] if isinstance(node, nodes.Name) else list(node.find_all(nodes.Name))


def _either(test: nodes.Node, first: nodes.Node, second: nodes.Node | None, root: str) -> _Finder:
    holds, if_so, if_not = Builder().build(test), _finder(first, root), _finder(second, root)
    return lambda scope: if_so(scope) if holds(scope) else if_not(scope)


def _all(operands: Iterable[nodes.Node], root: str) -> _Finder:
    parts = [_finder(each, root) for each in operands]
    return lambda scope: [value for part in parts for value in part(scope)]
