"""Where an expression may stand, and what it may read there. Checking and completing both go by this."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..core.graph import signals_of
from ..core.plan import ERROR, Node
from ..core.spelling import did_you_mean, quoted
from ..expressions.links import linked_signal
from ..triggers.keys import SECRET_NAME
from .actions import Draft
from .problems import Place, suggest
from .written import Written

NAMES = ("input", "item", "index", "nodes", "error", "trigger", "vars", "run", "state", "secrets")
FIELDS = {
    "run": ("id", "workflow", "startedAt", "scheduledAt", "lastSucceededAt"),
    "trigger": ("payload",),
    "error": ("kind", "code", "message", "status", "effect", "node", "attempts", "input", "details"),
}
LABEL: Place = ("label",)
ORDER_KEY: Place = ("settings", "sequential")

_BEFORE_A_RUN = ("trigger", "input", "vars", "secrets")
_RECORDED = {"signal": "a prompt", "claim": "a claimed key"}


@dataclass(frozen=True, slots=True)
class Site:
    """Where an expression stands. `node` is None for a label, or if the graph is in doubt."""

    node: Node | None = None
    has_item: bool = True
    has_error: bool = True
    has_own_output: bool = False
    before_the_run: bool = False
    recorded_as: str | None = None  # what the value is, if it is recorded as it comes
    further_names: tuple[str, ...] = ()


class Objection(NamedTuple):
    """With `is_predicate`, the message goes on from its subject, as in "node 'a' reads"."""

    message: str
    hint: str | None = None
    is_error: bool = True
    is_predicate: bool = False


class Field(NamedTuple):
    """A place within a node, as the keys of a step, such as `undo` and `reconcile`, and those below it."""

    step: Place
    keys: Place

    @classmethod
    def at(cls, place: Place) -> "Field":
        keys = place[2:]
        depth = int(keys[:1] in (("undo",), ("confirm",)))
        depth += keys[depth : depth + 1] == ("reconcile",)
        return cls(keys[:depth], keys[depth:])

    @property
    def is_label(self) -> bool:
        """If its node is a loop."""
        return not self.step and self.keys in (LABEL, ("config", *LABEL))

    def written_in(self, draft: Draft) -> Written | None:
        return next((each for each in draft.actions if each.place[2:] == self.step), None)


class Scopes:
    def __init__(
        self, drafts: Mapping[str, Draft], nodes: Mapping[str, Node], variables: Mapping[str, Any]
    ) -> None:
        """`nodes` are linked and in order, or empty if the graph is in doubt."""
        self.drafts, self.nodes, self.variables = drafts, nodes, variables
        self.signals = signals_of(draft.node for draft in drafts.values())
        self._by_place = {draft.own.place: draft for draft in drafts.values()}
        self._bits = {name: 1 << position for position, name in enumerate(nodes)}
        self._earlier = dict.fromkeys(nodes, 0)
        self._emitted = dict.fromkeys(nodes, 0)  # those of the earlier nodes that may have an output
        self._after_an_error: set[str] = set()
        for name, node in nodes.items():
            for port, targets in node.edges.items():
                for target in targets:
                    self._earlier[target] |= self._earlier[name] | self._bits[name]
                    self._emitted[target] |= self._emitted[name] | (0 if port == ERROR else self._bits[name])
                    if port == ERROR or name in self._after_an_error:
                        self._after_an_error.add(target)

    def draft_at(self, place: Place) -> Draft | None:
        return self._by_place.get(place[:2])

    def leads_to(self, first: str, second: str) -> bool:
        return bool(self._earlier[second] & self._bits[first])

    def site(self, place: Place) -> Site | None:
        """None if no expression may stand there. The place need not be in the file."""
        if place == LABEL:
            return Site(has_item=False, has_error=False, recorded_as="a label")
        if place == ORDER_KEY:
            return Site(before_the_run=True, recorded_as="a run's key")
        draft = self.draft_at(place)
        return self._site_in(draft, Field.at(place)) if draft else None

    def _site_in(self, draft: Draft, field: Field) -> Site | None:
        node, (step, keys) = self.nodes.get(draft.node.id), field
        site = Site(node, bool(node.loops), node.id in self._after_an_error) if node else Site()
        if field.is_label and draft.node.is_loop:
            return replace(site, node=None, has_item=True, recorded_as="a label")
        if not step and keys[:2] == ("onError", "output"):
            return replace(site, has_error=True)
        if step[:1] in (("undo",), ("confirm",)):
            site = replace(site, has_own_output=True)
        elif draft.role in _RECORDED:
            site = replace(site, recorded_as=_RECORDED[draft.role])
        if keys == ("idempotencyKey",):
            return replace(site, recorded_as="an idempotency key")
        if step[-1:] == ("reconcile",) and keys[:1] in (("found",), ("output",)):
            return replace(site, further_names=("result",))
        if keys[:1] != ("config",) or not keys[1:]:
            return None
        written = field.written_in(draft)
        if written is None:
            return site
        if written.declared is None:  # a type of node that is not installed may well offer it
            return replace(site, further_names=("response",))
        mark = written.declared.mark_at(keys[1:])
        if mark is None:
            return site
        return None if mark.kind == "literal" else replace(site, further_names=mark.names)

    def objection(self, name: str, key: str | None, site: Site, guarded: bool = False) -> Objection | None:
        """To reading `name.key`. If `guarded` by `default` or `is defined`, it may be missing."""
        if name in site.further_names:
            return None
        if site.before_the_run and name not in _BEFORE_A_RUN:
            message = f"a run's key is needed before the run begins, so it cannot read `{name}`"
            return Objection(message, "it can read `trigger.payload` and `vars`")
        if name in ("item", "index") and not site.has_item:
            return Objection(f"`{name}` has no value outside a loop", "what arrived is `input`", not guarded)
        if name == "error" and not site.has_error:
            hint = "only the nodes after an `error` edge see it"
            return Objection("`error` has no value outside an error route", hint, not guarded)
        if key is None:
            return None
        if name == "secrets":
            return self._to_secret(key, site)
        if name in FIELDS and key not in FIELDS[name]:
            message = f"`{name}` has no field {quoted(key)}"
            return Objection(message, suggest(key, FIELDS[name], "it has"), not guarded)
        if name == "vars" and key not in self.variables and not guarded:
            hint = did_you_mean(key, self.variables) or "declare it under `vars`"
            return Objection(f"the variable {quoted(key)} is not declared", hint, is_error=False)
        if name == "nodes" and key not in self.drafts:
            return Objection(f"there is no node {quoted(key)}", suggest(key, self.drafts, "nodes"))
        if name == "nodes" and site.node:
            found = self._to_output(self.nodes[key], site.node, site, guarded)
            return found and found._replace(is_error=found.is_error and not guarded, is_predicate=True)
        return None

    def _to_secret(self, name: str, site: Site) -> Objection | None:
        signal = linked_signal(name)
        if site.recorded_as:
            kind = "secret" if signal is None else "link"
            return Objection(f"{site.recorded_as} is recorded, so it cannot use a {kind}")
        if signal is None:
            return objection_to_name(name)
        if signal not in self.signals:
            hint = suggest(signal, self.signals, "signals") if self.signals else "add a wait-for-signal node"
            return Objection(f"no node waits for a signal {quoted(signal)}", hint)
        if site.node is not None:
            waits = [self.nodes[each] for each in self.signals[signal]]
            if not any(wait.loops == site.node.loops[: len(wait.loops)] for wait in waits):
                message = f"each bundle of '{waits[0].loops[-1]}' has its own link to {quoted(signal)}"
                return Objection(message, "make the link inside that loop")
        return None

    def _to_output(self, other: Node, node: Node, site: Site, guarded: bool) -> Objection | None:
        reads = f"reads the output of '{other.id}'"
        if other.id == node.id:
            return (
                None if site.has_own_output else Objection("reads its own output, which does not exist yet")
            )
        if other.loops != node.loops[: len(other.loops)]:
            hint = f"set `collect: {other.id}` on the loop, and read `results` after its `done` port"
            return Objection(f"{reads}, which stays inside the loop '{other.loops[-1]}'", hint)
        if other.id in node.loops:
            return Objection(
                f"{reads}, its own loop, which has none until it is done", "the element is `item`"
            )
        if self.leads_to(node.id, other.id):
            return Objection(f"{reads}, which runs after it", is_error=not site.has_own_output)
        if not self.leads_to(other.id, node.id):
            hint = "add an edge between them, or join the branches with a merge"
            return Objection(f"{reads}, which is on another branch and may not have run yet", hint, False)
        if not self._emitted[node.id] & self._bits[other.id] and not guarded:
            hint = "what it was given is `error.input`"
            return Objection(f"{reads}, which has failed whenever this node runs", hint, False)
        return None


def objection_to_name(secret: str) -> Objection | None:
    if SECRET_NAME.fullmatch(secret):
        return None
    return Objection(f"{quoted(secret)} cannot be the name of a secret")
