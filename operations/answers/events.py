"""An event as JSON."""

from functools import cache
from typing import Any, cast, get_args

from ...core import events as e
from ...core import exact_json
from ...core.clock import rfc3339
from ...core.failure import Failure
from ...core.ids import is_run
from ...core.values import Value
from ...schemas.shapes import Array, Either, Map, Part, Scalar, Shape, members
from .failures import shown_failure
from .rows import Convert
from .values import References, Values

Event = dict[str, Any]
"""`{run, stream, seq, type, at, workflow, revision, pass, step, node, bundle, attempt}` and its own keys."""


def shown_event(logged: e.Event, values: Values) -> Event:
    kind: type = type(logged.body)
    return {
        "run": logged.stream if is_run(logged.stream) else None,
        "stream": logged.stream,
        "seq": logged.seq,
        "type": kind.__name__,
        "at": rfc3339(logged.at),
        "workflow": logged.workflow,
        "revision": logged.revision,
        "pass": logged.pass_,
        "step": None,
        "node": None,
        "bundle": None,
        "attempt": None,
        **_part(kind)(logged.body, values),
    }


def shown_part(part: object) -> dict[str, Any]:
    """A part of an event that holds no stored value."""
    found: dict[str, Any] = _part(cast(type, type(part)))(part, References())
    return found


@cache
def _part(kind: type) -> Convert:
    if kind is Failure:
        return shown_failure
    if kind in get_args(Value):
        return lambda value, values: values.data(value)
    fields = [
        (each.name, each.attribute, _parsed if each.name == "vars" else _converter(each.shape))
        for each in members(kind)
    ]
    return lambda part, values: {name: convert(getattr(part, key), values) for name, key, convert in fields}


def _parsed(text: str, values: Values) -> Any:
    return exact_json.loads(text)


def _converter(shape: Shape) -> Convert:
    match shape:
        case Scalar(logical=None):
            return lambda value, values: value
        case Scalar():
            return lambda instant, values: rfc3339(instant)
        case Array(item):
            convert = _converter(item)
            return lambda items, values: [convert(each, values) for each in items]
        case Map(item):
            convert = _converter(item)
            return lambda items, values: {name: convert(each, values) for name, each in items.items()}
        case Part(kind):
            # Not looked up yet, as an action's `reconcile` holds an action.
            return lambda part, values: _part(kind)(part, values)
        case Either(branches):
            # Several branches are only ever the forms of a value, which all convert alike.
            convert = _converter(branches[0])
            return lambda value, values: None if value is None else convert(value, values)
