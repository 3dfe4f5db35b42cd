"""Turns Jinja's syntax tree into closures over JSON data.

Jinja's own runtime is never used. No closure reads a Python attribute or calls a value, so an
expression has no way to Python, and none changes what it is given.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from jinja2 import nodes

from .arithmetic import negated, representable
from .comparisons import COMPARISONS, truth
from .data import gathered, is_number, joined, member, number, sliced, text, written
from .errors import EvaluationError, ExpressionError, MissingError
from .filters import dates, encodings, lists, numbers, ordering, patterns, predicates, texts  # noqa: F401 (fill the registers)
from .filters.registers import FILTERS, METHODS, TESTS, Function, Register
from .links import secret_for
from .operators import ARITHMETIC
from .scope import Scope
from .withheld import PARTS

Closure = Callable[[Scope], Any]
Path = tuple[str | int, ...]
_Application = nodes.Filter | nodes.Test | nodes.Call

NESTING_LIMIT = 100
# The position of the argument that names a further filter or test.
_NAMED_BY_ARGUMENT = {
    "map": (0, FILTERS),
    "select": (0, TESTS),
    "reject": (0, TESTS),
    "selectattr": (1, TESTS),
    "rejectattr": (1, TESTS),
}
_signature = cache(inspect.signature)

_VERDICTS = (nodes.Compare, nodes.Test, nodes.Not)
_DATA = (dict, list, str, int, float)


def static_path(node: nodes.Node) -> Path | None:
    """The name and keys of an expression such as `input.rows[0]['a b']`."""
    keys: list[str | int] = []
    while not isinstance(node, nodes.Name):
        if isinstance(node, nodes.Getattr):
            keys.append(node.attr)
        elif isinstance(node, nodes.Getitem) and type(getattr(node.arg, "value", None)) in (str, int):
            keys.append(node.arg.as_const())
        else:
            return None
        node = node.node
    return None if node.name == "null" else (node.name, *reversed(keys))


def constant(value: Any) -> Closure:
    return lambda _: value


_NULL = constant(None)


def _no_else(_: Scope) -> Any:
    raise MissingError("the condition is false and there is no `else`")


class Builder:
    """Builds one expression, and notes in `paths` what it reads."""

    def __init__(self) -> None:
        self.paths: set[Path] = set()
        self._depth = 0

    def build(self, node: nodes.Node, no_else: Closure = _NULL, decides: bool = False) -> Closure:
        """`no_else` stands in for the `else` that a conditional leaves out. A condition `decides`."""
        self._depth += 1
        if self._depth > NESTING_LIMIT:
            raise ExpressionError(f"it is nested deeper than the limit of {NESTING_LIMIT}")
        if isinstance(node, (nodes.And, nodes.Or)):
            closure = self._logic(node, decides)
        else:
            closure = self._conditional(node, no_else) if isinstance(node, nodes.CondExpr) else self._of(node)
        self._depth -= 1
        return closure

    def build_text(self, node: nodes.Node) -> Callable[[Scope], str]:
        value = self.build(node, constant(""))
        return lambda scope: written(scope, value(scope))

    def _condition(self, node: nodes.Node) -> Closure:
        """Gives a value that is safe to take for true or false."""
        value = self.build(node, decides=True)

        def checked(scope: Scope) -> Any:
            found = value(scope)
            truth(found)
            return found

        return checked

    def _of(self, node: nodes.Node) -> Closure:
        if path := static_path(node):
            return self._path(path)
        match node:
            case nodes.Name():
                return _NULL
            case nodes.Const():
                return constant(_checked_literal(node.value))
            case nodes.List() | nodes.Tuple():
                parts = [self.build(part) for part in node.items]
                return lambda scope: gathered(scope, (part(scope) for part in parts))
            case nodes.Dict():
                return self._object(node)
            case nodes.Getattr() | nodes.Getitem():
                return self._member(node)
            case nodes.BinExpr():
                return self._binary(node)
            case nodes.UnaryExpr():
                return self._unary(node)
            case nodes.Concat():
                pieces = [self.build_text(part) for part in node.nodes]
                return lambda scope: joined(scope, (piece(scope) for piece in pieces))
            case nodes.Compare():
                return self._comparison(node)
            case nodes.Filter():
                return self._filter(node)
            case nodes.Test():
                return self._test(node)
            case nodes.Call():
                return self._call(node)
        raise ExpressionError("this syntax is not supported")

    def _path(self, path: Path) -> Closure:
        name = str(path[0])
        if name == "secrets" and len(path) == 1:
            raise ExpressionError("a secret must be named outright", "write `secrets.NAME`")
        self.paths.add(path)
        steps = [(key, ".".join(map(str, path[:end]))) for end, key in enumerate(path[1:], 1)]
        # `nodes` and its like may be lazy mappings, which must not end up in a result.
        whole = not steps
        plain = PARTS.keys().isdisjoint(path)

        def read(scope: Scope) -> Any:
            try:
                value = scope.names[name]
            except KeyError:
                raise MissingError(f"`{name}` has no value here", name) from None
            for key, where in steps:
                at_hand = plain and type(value) is dict and key in value
                value = value[key] if at_hand else member(scope, value, key, where)
            is_lazy_mapping = whole and not isinstance(value, _DATA) and isinstance(value, Mapping)
            return dict(value) if is_lazy_mapping else value

        return read

    def _member(self, node: nodes.Getattr | nodes.Getitem) -> Closure:
        container = self.build(node.node)
        where = ".".join(map(str, static_path(node.node) or ["the value"]))
        if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice):
            given = (node.arg.start, node.arg.stop, node.arg.step)
            bounds = [self.build(bound) if bound else _NULL for bound in given]
            return lambda scope: sliced(scope, container(scope), *[bound(scope) for bound in bounds])
        key = constant(node.attr) if isinstance(node, nodes.Getattr) else self.build(node.arg)
        return lambda scope: member(scope, container(scope), key(scope), where)

    def _object(self, node: nodes.Dict) -> Closure:
        keys = [self.build(pair.key) for pair in node.items]
        parts = [self.build(pair.value) for pair in node.items]

        def make(scope: Scope) -> dict[str, Any]:
            names = gathered(scope, (text(key(scope)) for key in keys))
            values = gathered(scope, (part(scope) for part in parts))
            return lists.object_of(scope, zip(names, values, strict=True))

        return make

    def _logic(self, node: nodes.And | nodes.Or, decides: bool) -> Closure:
        right = self.build(node.right, decides=decides)
        if isinstance(node, nodes.And):
            first = self._condition(node.left)
            return lambda scope: first(scope) and right(scope)
        # As a fallback, as in `input.note or 'none'`, it takes any text for text.
        is_fallback = not decides and not isinstance(node.right, _VERDICTS)
        left = self.build(node.left) if is_fallback else self._condition(node.left)
        return lambda scope: left(scope) or right(scope)

    def _binary(self, node: nodes.BinExpr) -> Closure:
        left, right = self.build(node.left), self.build(node.right)
        apply = ARITHMETIC[node.operator]
        return lambda scope: apply(scope, left(scope), right(scope))

    def _unary(self, node: nodes.UnaryExpr) -> Closure:
        if node.operator == "not":
            condition = self._condition(node.node)
            return lambda scope: not condition(scope)
        operand, apply = self.build(node.node), negated if node.operator == "-" else number
        return lambda scope: apply(operand(scope))

    def _comparison(self, node: nodes.Compare) -> Closure:
        first = self.build(node.expr)
        links = [(COMPARISONS[operand.op], self.build(operand.expr)) for operand in node.ops]

        def compare(scope: Scope) -> bool:
            left = first(scope)
            for holds, operand in links:
                right = operand(scope)
                if not holds(scope, left, right):
                    return False
                left = right
            return True

        return compare

    def _conditional(self, node: nodes.CondExpr, no_else: Closure) -> Closure:
        condition, then = self._condition(node.test), self.build(node.expr1, no_else)
        otherwise = self.build(node.expr2, no_else) if node.expr2 else no_else
        return lambda scope: then(scope) if condition(scope) else otherwise(scope)

    def _filter(self, node: nodes.Filter) -> Closure:
        assert node.node is not None
        function = _looked_up(FILTERS, node.name)
        if node.name in _NAMED_BY_ARGUMENT:
            position, register = _NAMED_BY_ARGUMENT[node.name]
            if len(node.args) > position and isinstance(argument := node.args[position], nodes.Const):
                _looked_up(register, str(argument.value))
        if function is lists.default:
            return self._default(node, self.build(node.node, _no_else))
        return self._applied(node.name, function, [self.build(node.node)], node)

    def _default(self, node: nodes.Filter, value: Closure) -> Closure:
        _check_arguments(node.name, lists.default, 1, node)
        given = dict(zip(("default_value", "boolean"), node.args, strict=False))
        given.update({str(keyword.key): keyword.value for keyword in node.kwargs})
        fallback = self.build(given.get("default_value", nodes.Const("")))
        also_if_false = self.build(given.get("boolean", nodes.Const(False)))

        def choose(scope: Scope) -> Any:
            try:
                found = value(scope)
            except MissingError:
                return fallback(scope)
            return fallback(scope) if also_if_false(scope) and not found else found

        return choose

    def _test(self, node: nodes.Test) -> Closure:
        test = self._applied(node.name, _looked_up(TESTS, node.name), [self.build(node.node)], node)
        if node.name not in ("defined", "undefined"):
            return test
        if_missing = node.name == "undefined"

        def probe(scope: Scope) -> Any:
            try:
                return test(scope)
            except MissingError:
                return if_missing

        return probe

    def _call(self, node: nodes.Call) -> Closure:
        callee = node.node
        if isinstance(callee, nodes.Getattr):
            method = _looked_up(METHODS, callee.attr)
            return self._applied(callee.attr, method, [self.build(callee.node)], node)
        if not isinstance(callee, nodes.Name):
            raise ExpressionError("a value cannot be called")
        if callee.name == "signal_url":
            return self._path(("secrets", secret_for(_only_text(node))))
        if callee.name == "range":
            return self._applied("range", lists.whole_numbers, [], node)
        name = {"len": "length", "str": "string"}.get(callee.name, callee.name)
        hint = f"write `value | {name}`" if name in FILTERS else {"now": "use `run.startedAt`"}.get(name)
        raise ExpressionError(f"there is no function '{callee.name}'", hint)

    def _applied(self, name: str, function: Function, subject: list[Closure], node: _Application) -> Closure:
        _check_arguments(name, function, len(subject), node)
        arguments = subject + [self.build(argument) for argument in node.args]
        named = {str(keyword.key): self.build(keyword.value) for keyword in node.kwargs}
        if len(arguments) == 1 and not named:
            only = arguments[0]
            return lambda scope: function(scope, only(scope))
        return lambda scope: function(
            scope,
            *[argument(scope) for argument in arguments],
            **{key: argument(scope) for key, argument in named.items()},
        )


def _only_text(call: nodes.Call) -> str:
    match call.args:
        case [nodes.Const(value=str(name))] if not (call.kwargs or call.dyn_args or call.dyn_kwargs):
            return name
    raise ExpressionError("`signal_url` takes a signal's name, in quotes", "write signal_url('approval')")


def _checked_literal(value: Any) -> Any:
    try:
        return representable(value) if is_number(value) else value
    except EvaluationError:
        raise ExpressionError("a number in it is too large") from None


def _looked_up(register: Register, name: str) -> Function:
    if name in register:
        return register[name]
    message, suggestion = register.unknown(name)
    if register is METHODS and name in FILTERS:
        suggestion = f"write `value | {name}`"
    raise ExpressionError(message, suggestion)


def _check_arguments(name: str, function: Function, subjects: int, node: _Application) -> None:
    if node.dyn_args or node.dyn_kwargs:
        raise ExpressionError("arguments cannot be unpacked with * or **")
    signature = _signature(function)
    try:
        signature.bind(
            *[None] * (1 + subjects + len(node.args)), **{str(word.key): None for word in node.kwargs}
        )
    except TypeError as error:
        takes = ", ".join(list(signature.parameters)[1 + subjects :]) or "no arguments"
        raise ExpressionError(f"'{name}': {error}", f"it takes {takes}") from None
