"""The names that an expression may read at a place in a file, as one types them."""

from collections.abc import Iterator
from contextlib import suppress

from ..core.spelling import cut_short
from ..expressions.errors import ExpressionError
from ..expressions.links import linked_signal, secret_for
from ..expressions.syntax import has_expression
from ..expressions.template import compile_string
from .problems import Place
from .scopes import FIELDS, Site
from .sketch import Sketch
from .written import as_json, strings

_DETAILS = {
    "input": "What came in on the edge",
    "item": "The bundle's element",
    "index": "The bundle's position, from 0",
    "error": "The failure",
    "trigger": "The run's input",
    "run": "Of this run",
    "state": "The workflow's state, as the run began",
    "secrets": "A secret, read at each attempt",
    "response": "The far side's answer: status, headers and body",
    "result": "The output of the step that asks",
}
_ANY_SECRET = "NAME"


def is_delivery_id(place: Place) -> bool:
    """A trigger checks it by itself, since it belongs to no run."""
    return place[:1] == ("triggers",) and place[2:] == ("deliveryId",)


def names_at(sketch: Sketch, place: Place) -> list[tuple[str, str]]:
    """Each with a few words about it. Only those that `validate` would find nothing to say about."""
    if is_delivery_id(place):
        return [("trigger.payload", _DETAILS["trigger"])]
    if (site := sketch.scopes.site(place)) is None:
        return []
    return [
        (spelled, detail)
        for name, key, spelled, detail in _candidates(sketch, site)
        if sketch.scopes.objection(name, key, site) is None
    ]


def _candidates(sketch: Sketch, site: Site) -> Iterator[tuple[str, str | None, str, str]]:
    scopes = sketch.scopes
    for name in (*site.further_names, "input", "item", "index", "error"):
        is_output = name == "input" and site.has_own_output
        yield name, None, name, "The output of its step" if is_output else _DETAILS.get(name, "From the node")
    for name, fields in FIELDS.items():
        yield from ((name, key, _spelled(name, key), _DETAILS[name]) for key in fields)
    for key, node in reversed(list(scopes.nodes.items())):  # the nearest first
        yield "nodes", key, _spelled("nodes", key), f"The output of {node.action.slug.strip() or 'a node'}"
    for key, value in scopes.variables.items():
        yield "vars", key, _spelled("vars", key), cut_short(as_json(value), 60)
    yield "state", None, "state", _DETAILS["state"]
    for key in (used := _secrets_in(sketch)):
        yield "secrets", key, _spelled("secrets", key), _DETAILS["secrets"]
    if not used:
        yield "secrets", _ANY_SECRET, "secrets", _DETAILS["secrets"]
    for signal in scopes.signals:
        yield "secrets", secret_for(signal), f"signal_url({signal!r})", "The link that answers this signal"


def _spelled(name: str, key: str) -> str:
    return f"{name}.{key}" if key.isascii() and key.isidentifier() else f"{name}[{key!r}]"


def _secrets_in(sketch: Sketch) -> list[str]:
    names: set[str] = set()
    for _, text, _ in strings(sketch.data.get("nodes")):
        with suppress(ExpressionError):
            names.update(compile_string(text).secrets if "secrets" in text and has_expression(text) else ())
    return sorted(name for name in names if linked_signal(name) is None)
