"""The values that an expression has put into its result. In a text, a null is only four more letters."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from jinja2 import nodes

from .closures import Builder
from .scope import Scope
from .syntax import parse

_Finder = Callable[[Scope], list[Any]]

_JOINING = (nodes.Concat, nodes.Add, nodes.List, nodes.Tuple, nodes.Dict, nodes.Pair, nodes.Keyword)


@lru_cache(maxsize=1024)
def ingredients(source: str, root: str) -> _Finder:
    """Those that come from the name `root`, in a scope where the expression has a value.

    What was only tested, or passed over for a fallback, is not among them.
    """
    return _finder(parse(source), root)


def _finder(node: nodes.Node | None, root: str) -> _Finder:
    if node is None or all(name.name != root for name in _names(node)):
        return lambda _: []
    if isinstance(node, nodes.CondExpr):
        return _either(node.test, node.expr1, node.expr2, root)
    if isinstance(node, nodes.Or):
        return _either(node.left, node.left, node.right, root)
    if isinstance(node, _JOINING):
        return _all(node, root)
    value = Builder().build(node)
    if not isinstance(node, nodes.Filter) or node.name == "default":
        return lambda scope: [value(scope)]
    given = _all(node, root)

    def filtered(scope: Scope) -> list[Any]:
        """A filter that gives no text, such as `select`, has written nothing out."""
        parts = given(scope) if isinstance(result := value(scope), str) else []
        return parts if None in parts or "" in parts else [result]

    return filtered


def _names(node: nodes.Node) -> list[nodes.Name]:
    return [node] if isinstance(node, nodes.Name) else list(node.find_all(nodes.Name))


def _either(test: nodes.Node, first: nodes.Node, second: nodes.Node | None, root: str) -> _Finder:
    holds, if_so, if_not = Builder().build(test), _finder(first, root), _finder(second, root)
    return lambda scope: if_so(scope) if holds(scope) else if_not(scope)


def _all(node: nodes.Node, root: str) -> _Finder:
    parts = [_finder(child, root) for child in node.iter_child_nodes()]
    return lambda scope: [value for part in parts for value in part(scope)]
