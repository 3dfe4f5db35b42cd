"""Tells a `..` that the author wrote, in the file or in `vars`, from one that the data brought.

The expression is evaluated again with the author's dots disguised. Those that are left are the data's.
"""

from typing import Any

from jinja2 import nodes

# No filter changes it: it has no case, and needs no percent-encoding.
_DISGUISE = "~"
_SEARCHING = (
    *("replace", "split", "rsplit", "strip", "lstrip", "rstrip", "trim", "removeprefix", "removesuffix"),
    *("startswith", "endswith", "find", "count"),
    *("regex_replace", "regex_search", "regex_findall", "regex_split"),
)
_JOINING = ("join", "format", "replace", "regex_replace")


def disguised(data: Any) -> Any:
    if isinstance(data, str):
        return data.replace("..", _DISGUISE * 2)
    if isinstance(data, dict):
        return {key: disguised(part) for key, part in data.items()}
    return list(map(disguised, data)) if isinstance(data, list) else data


def disguise_literals(node: nodes.Node) -> None:
    """Leaves those that are only looked for, so that the expression takes the same turns."""
    if isinstance(node, (nodes.Compare, nodes.Test)):
        return
    if isinstance(node, nodes.Const):
        node.value = disguised(node.value)
    looked_for: Any = None
    if isinstance(node, nodes.CondExpr):
        looked_for = node.test
    elif isinstance(node, (nodes.Filter, nodes.Call)) and _name(node) in _SEARCHING:
        looked_for = next(iter(node.args), None)
    for child in node.iter_child_nodes():
        if child is not looked_for:
            disguise_literals(child)


def differs_only_in_disguise(real: str, other: Any) -> bool:
    """If not, the second evaluation took another turn, and proves nothing."""
    if not isinstance(other, str) or len(real) != len(other):
        return False
    return all(one == two or (one, two) == (".", _DISGUISE) for one, two in zip(real, other, strict=True))


def joins_texts(tree: nodes.Node) -> bool:
    """Whether an expression may put its result together, and not just pick it."""
    return any(
        isinstance(node, (nodes.Concat, nodes.Add, nodes.Mod)) or _name(node) in _JOINING
        for node in (tree, *tree.find_all(nodes.Node))
    )


def _name(node: nodes.Node) -> str | None:
    if isinstance(node, nodes.Call):
        return getattr(node.node, "attr", None)
    return node.name if isinstance(node, nodes.Filter) else None
