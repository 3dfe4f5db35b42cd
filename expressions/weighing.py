"""Whether an expression only writes a value out, or lets it decide something.

A mask hides what is written. It does not hide a true or a false, nor which of two values was taken.
"""

from jinja2 import nodes

_HOLDING = (
    nodes.Concat,
    nodes.Add,
    nodes.Mod,
    nodes.List,
    nodes.Tuple,
    nodes.Dict,
    nodes.Pair,
    nodes.Keyword,
)
_WRITING = {
    *("b64decode", "b64encode", "hmac", "md5", "sha1", "sha256", "sha512", "urldecode", "urlencode"),
    *("combine", "d", "default", "format", "join", "replace", "string", "tojson", "fromjson"),
    *("float", "int", "lower", "upper", "strip", "trim"),
}


def weighed(node: nodes.Node) -> set[str]:
    """The names whose values it may do more with than write them into its result."""
    match node:
        case nodes.CondExpr():
            return _names(node.test).union(*map(weighed, filter(None, (node.expr1, node.expr2))))
        case nodes.Getitem():
            return weighed(node.node) | _names(node.arg)
        case nodes.Filter(name=name) | nodes.Call(node=nodes.Getattr(attr=name)):
            writes = name in _WRITING
        case _:
            writes = isinstance(node, (nodes.Name, nodes.Getattr, *_HOLDING))
    return set().union(*map(weighed, node.iter_child_nodes())) if writes else _names(node)


def _names(node: nodes.Node) -> set[str]:
    return {node.name} if isinstance(node, nodes.Name) else {each.name for each in node.find_all(nodes.Name)}
