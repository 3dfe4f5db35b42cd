"""Functions, compiled for each class, that build a dataclass from the record that fastavro read.

A field that an earlier schema lacks takes its default.
"""

from collections.abc import Callable
from dataclasses import MISSING, fields
from functools import cache
from typing import Any

from ..core.events import Event
from .avro import VERSIONS, part_name
from .shapes import Array, Either, Map, Part, Scalar, Shape, members


class _Parts(dict[str, Callable[[dict[str, Any]], Any]]):
    """The builders of parts, by Avro name. Each is compiled when first needed, since parts recur."""

    def __init__(self) -> None:
        self.kinds: dict[str, type] = {}

    def expect(self, kind: type) -> None:
        self.kinds.update((part_name(kind, version), kind) for version in VERSIONS)

    def __missing__(self, name: str) -> Callable[[dict[str, Any]], Any]:
        built = self[name] = builder(self.kinds[name])
        return built


_parts = _Parts()


@cache
def builder(kind: type) -> Callable[[dict[str, Any]], Any]:
    return _compile(f"kind({_arguments(kind)})", kind)


def event_builder(kind: type) -> Callable[[dict[str, Any]], Event]:
    return _compile(f"Event({_arguments(Event, but='body')}, body=kind({_arguments(kind)}))", kind)


def _compile(expression: str, kind: type) -> Callable[[dict[str, Any]], Any]:
    scope = {"Event": Event, "kind": kind, "parts": _parts, "defaults": _defaults(kind)}
    built: Callable[[dict[str, Any]], Any] = eval(f"lambda record: {expression}", scope)
    return built


def _defaults(kind: type) -> dict[str, Any]:
    made = {each.name: each.default_factory() for each in fields(kind) if callable(each.default_factory)}
    return made | {each.name: each.default for each in fields(kind) if each.default is not MISSING}


def _arguments(kind: type, but: str | None = None) -> str:
    arguments, defaults = [], _defaults(kind)
    for member in members(kind):
        if member.attribute != but:
            value = _expression(member.shape, f"record[{member.name!r}]")
            if member.attribute in defaults:
                value += f" if {member.name!r} in record else defaults[{member.attribute!r}]"
            arguments.append(f"{member.attribute}={value}")
    return ", ".join(arguments)


def _expression(shape: Shape, source: str) -> str:
    match shape:
        case Scalar() | Map(Scalar()) | Either((Scalar(),)):
            return source
        case Array(Scalar()):
            return f"tuple({source})"
        case Array(item):
            return f"tuple([{_expression(item, 'item')} for item in {source}])"
        case Map(item):
            return f"{{key: {_expression(item, 'item')} for key, item in {source}.items()}}"
        case Part(kind):
            _parts.expect(kind)
            return f"parts[{part_name(kind, VERSIONS[0])!r}]({source})"
        case Either(branches, nullable):
            kinds = [branch.kind for branch in branches if isinstance(branch, Part)]
            for kind in kinds:
                _parts.expect(kind)
            # A record in a union is read as its name and its fields.
            present = f"parts[{source}[0]]({source}[1])" if kinds else _expression(branches[0], source)
            return f"(None if {source} is None else {present})" if nullable else present
