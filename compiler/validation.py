"""Checks a part of the file against a pydantic model, and says what is wrong in the file's own terms."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ..core.spelling import did_you_mean, quoted
from ..expressions.syntax import has_expression
from .problems import Place, Section, suggest

Model = TypeVar("Model", bound=BaseModel)

_MAPPING = "must be a mapping of keys to values"
_WORDING = {
    "model_type": _MAPPING,
    "dict_type": _MAPPING,
    "list_type": "must be a list",
    "string_type": "must be text",
    "bool_type": "must be true or false",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
}
_KEYS_OF_THE_NODE = (
    "retry",
    "onError",
    "onOutage",
    "timeoutSeconds",
    "idempotencyKey",
    "connection",
    "reconcile",
)
_KEYS_FROM_ELSEWHERE = {
    "type": "nodeSlug",
    "slug": "nodeSlug",
    "name": "id",
    "steps": "nodes",
    "with": "config",
    "parameters": "config",
    "source": "from",
    "target": "to",
    "connections": "edges",
    "attempts": "maxAttempts",
}


class _Fault(NamedTuple):
    error: ErrorDetails
    path: Place
    union: Place | None  # where the first union on the way stands
    branch: str | int | None


def read_shape(model: type[Model], data: Any, section: Section) -> Model | None:
    """The model of `data`, less the keys at fault, so that checking can go on. None if one is required."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        report_faults(error, model, data, section)
        if not isinstance(data, dict):
            return None
        at_fault = {detail["loc"][0] for detail in error.errors() if detail["loc"]}
    try:
        return model.model_validate({key: value for key, value in data.items() if key not in at_fault})
    except ValidationError:
        return None


def report_faults(
    error: ValidationError,
    model: type[BaseModel],
    data: Any,
    section: Section,
    evaluated: bool = False,
    ignored: Collection[str] = (),
) -> None:
    """If `data` is `evaluated` before use, whatever depends on an expression is left until then."""
    details = (each for each in error.errors() if not any(key in ignored for key in each["loc"][:1]))
    faults = list(_relevant([_located(detail, data) for detail in details], evaluated))
    meant = {
        (*fault.path[:-1], _meant(model, fault))
        for fault in faults
        if fault.error["type"] == "extra_forbidden"
    }
    for fault in faults:
        # One misspelt key is one problem, and not a missing key as well.
        if fault.error["type"] != "missing" or fault.path not in meant:
            section.at(*fault.path).error(*_worded(model, fault, evaluated))


def _located(error: ErrorDetails, data: Any) -> _Fault:
    """pydantic's location also names the branches of unions, which the file does not have."""
    path: Place = ()
    union, branch = None, None
    for position, key in enumerate(error["loc"], 1):
        if (isinstance(data, dict) and key in data) or (isinstance(data, list) and key in range(len(data))):
            path, data = (*path, key), data[key]  # type: ignore[index]
        elif error["type"] == "missing" and position == len(error["loc"]):
            path = (*path, key)
        elif union is None:
            union, branch = path, key
    return _Fault(error, path, union, branch)


def _relevant(faults: list[_Fault], evaluated: bool) -> Iterator[_Fault]:
    """Of a union, only the branch that comes closest speaks."""
    unions: dict[Place, dict[object, list[_Fault]]] = {}
    for fault in faults:
        own = [] if evaluated and _depends_on_expression(fault.error) else [fault]
        if fault.union is None:
            yield from own
        else:
            unions.setdefault(fault.union, {}).setdefault(fault.branch, []).extend(own)
    for branches in unions.values():
        yield from min(branches.values(), key=_distance)


def _distance(branch: list[_Fault]) -> tuple[bool, int]:
    of_another_type = any(each.path == each.union and each.error["type"].endswith("_type") for each in branch)
    return of_another_type, len(branch)


def _depends_on_expression(error: ErrorDetails) -> bool:
    given = error["input"]
    if error["type"] in ("missing", "extra_forbidden"):
        return False
    if error["type"].endswith("_type") and not isinstance(given, str):
        return False
    # A validator may have changed the text's case, but not its marks.
    return has_expression(repr(given))


def _keys_at(annotation: Any, path: Sequence[str | int]) -> list[str]:
    """The keys of the models that may stand at `path`."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        inner = get_args(annotation)
        found = [key for part in inner for key in _keys_at(part, path)]
        return found or [key for part in inner if path for key in _keys_at(part, path[1:])]
    fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
    if not path:
        return list(fields)
    return _keys_at(fields[str(path[0])].annotation, path[1:]) if path[0] in fields else []


def _meant(model: type[BaseModel], fault: _Fault) -> str | None:
    key, known = str(fault.path[-1]), _keys_at(model, fault.path[:-1])
    if _KEYS_FROM_ELSEWHERE.get(key) in known:
        return _KEYS_FROM_ELSEWHERE[key]
    question = did_you_mean(key, known)
    return question.split("'")[1] if question else None


def _worded(model: type[BaseModel], fault: _Fault, evaluated: bool) -> tuple[str, str | None]:
    error, path = fault.error, fault.path
    kind, given = error["type"], error["input"]
    if kind == "missing":
        return f"`{dotted(path)}` is required", None
    if kind == "extra_forbidden":
        inside = f" in `{dotted(path[:-1])}`" if path[:-1] else ""
        meant, known = _meant(model, fault), _keys_at(model, path[:-1])
        hint = f"did you mean '{meant}'?" if meant else suggest(path[-1], known, "known keys")
        if evaluated and len(path) == 1 and path[0] in _KEYS_OF_THE_NODE:
            hint = "it belongs on the node, beside `config`"
        return f"unknown key {quoted(path[-1])}{inside}", hint
    name = f"`{dotted(path)}` " if path else ""
    if kind in ("too_short", "string_too_short") and not given:
        return f"{name}must not be empty", None
    wording = _WORDING.get(kind) or re.sub(r"^\w+ should", "must", error["msg"].removeprefix("Value error, "))
    if kind == "greater_than_equal" and 0 < error["ctx"]["ge"] < 0.001 and given <= 0:
        wording = "must be greater than 0"
    if not wording.startswith("must"):
        return f"{name.strip()}{name and ': '}{wording}", None
    keys = _keys_at(model, path) if kind == "model_type" and isinstance(given, int | float) else []
    hint = f"as in {{{keys[0]}: {_shown(given)}}}" if len(keys) == 1 else _hint(error)
    return f"{name}{wording}, not {_shown(given)}", hint


def _hint(error: ErrorDetails) -> str | None:
    given = error["input"]
    if isinstance(given, str) and has_expression(given):
        return "an expression cannot stand here"
    if error["type"] == "literal_error":
        return did_you_mean(str(given), re.findall(r"'([^']*)'", error["ctx"]["expected"]))
    if error["type"] == "string_type" and isinstance(given, int | float):
        return "put it in quotes"
    if error["type"] in ("int_type", "float_type") and isinstance(given, str):
        return "write a plain number, with no quotes or unit"
    return None


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return quoted(value) if isinstance(value, str) else json.dumps(value, default=str)[:80]


def dotted(path: Place) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key[:80]}" for key in path).removeprefix(".")
