"""Compiles each expression, and checks that what it reads exists where it stands."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..core.plan import ERROR, Node
from ..core.spelling import did_you_mean, quoted
from ..expressions.errors import ExpressionError
from ..expressions.links import linked_signal
from ..expressions.syntax import has_expression
from ..expressions.template import Template, compile_string
from ..triggers.keys import SECRET_NAME
from .actions import Draft
from .problems import Section, suggest
from .validation import dotted
from .written import Written, strings

_NAMES = ("input", "item", "index", "nodes", "error", "trigger", "vars", "run", "state", "secrets")
_BEFORE_A_RUN = ("trigger", "input", "vars")
_OF_A_BUNDLE = {"input", "item", "index", "nodes", "error"}
_VARYING = {"bundle": _OF_A_BUNDLE, "run": _OF_A_BUNDLE | {"run", "trigger", "vars"}}
_FIELDS = {
    "run": ("id", "workflow", "startedAt", "scheduledAt", "lastSucceededAt"),
    "trigger": ("payload",),
    "error": ("kind", "code", "message", "status", "effect", "node", "attempts", "input", "details"),
}
_RECORDED = {"signal": "a prompt", "claim": "a claimed key"}
_NAME_HINTS = {
    "env": "use `vars.NAME` or `secrets.NAME`",
    "now": "use `run.startedAt`",
    "payload": "use `trigger.payload`",
    "steps": "use `nodes.ID`",
    "result": "only `found` and `output` of `reconcile` see it; the last node's output is `input`",
    "response": "only poll's `until` and paginate's `next` and `cursor` see it; the last output is `input`",
}
_PARAMETERS_HINT = "write $1, $2 and so on, and give the values in `params`"
_HYPHENATED = re.compile(r"\b(\w+)\.([A-Za-z_]\w*(?:-[A-Za-z_]\w*)+)")
_WITHOUT_DOLLAR = re.compile(rf"(?<!\$)\{{\{{\s*({'|'.join(_NAMES)})\b|\$\{{\s*({'|'.join(_NAMES)})\.")
_GUARDED = re.compile(r"\|\s*d(efault)?\b|\bis\s+(not\s+)?(un)?defined\b")


@dataclass(frozen=True, slots=True)
class _Site:
    """Where an expression stands. `node` is None for the workflow's label, or if the graph is in doubt."""

    node: Node | None = None
    has_item: bool = True
    has_error: bool = True
    has_own_output: bool = False
    recorded_as: str | None = None  # what the value is, if it is recorded as it comes
    further_names: tuple[str, ...] = ()


class References:
    def __init__(
        self, drafts: Mapping[str, Draft], nodes: Mapping[str, Node], variables: Collection[str]
    ) -> None:
        """`nodes` are linked and in order, or empty if the graph is in doubt."""
        self._ids, self._nodes, self._variables = drafts, nodes, variables
        self.uses_state = any(each.role == "state" for each in drafts.values())
        self.signals: dict[str, tuple[str, ...]] = {}
        for name, signal in ((name, each.node.signal) for name, each in drafts.items() if each.node.signal):
            self.signals[signal] = (*self.signals.get(signal, ()), name)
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

    def check_workflow_label(self, label: str, section: Section) -> None:
        self._check(label, section, _Site(has_item=False, has_error=False, recorded_as="a label"))

    def check_order_key(self, key: str, section: Section) -> None:
        template = self._check_text(key, False, section, _Site(recorded_as="a run's key"))
        if template and (later := sorted(template.names - {*_BEFORE_A_RUN, "secrets"})):
            message = f"a run's key is needed before the run begins, so it cannot read `{later[0]}`"
            section.error(message, "it can read `trigger.payload` and `vars`")

    def check_node(self, draft: Draft) -> None:
        own, node = draft.own, self._nodes.get(draft.node.id)
        site = _Site(node, bool(node.loops), node.id in self._after_an_error) if node else _Site()
        self._check_action(own, replace(site, recorded_as=_RECORDED.get(draft.role or "")))
        for phase in draft.phases:
            self._check_action(phase, replace(site, has_own_output=True))
        if on_error := draft.shape.on_error:
            self._check(on_error.output, own.at("onError", "output"), replace(site, has_error=True))
        if label := draft.node.bundle_label:
            section = own.at("label") if draft.shape.label else own.at("config", "label")
            self._check(label, section, replace(site, node=None, has_item=True, recorded_as="a label"))

    def _check_action(self, written: Written, site: _Site) -> None:
        for path, text, is_key in strings(written.config):
            section = written.at("config", *path)
            mark = written.declared.mark_at(path) if written.declared and has_expression(text) else None
            if mark and mark.kind == "literal":
                hint = _PARAMETERS_HINT if path == ("query",) else None
                section.error(f"`{dotted(path)}` cannot hold an expression", hint)
            else:
                # A type of node that is not installed may well offer `response`.
                further = mark.names if mark else () if written.declared else ("response",)
                self._check_text(text, is_key, section, replace(site, further_names=further))
        if key := written.action.idempotency_key:
            section = written.at("idempotencyKey")
            template = self._check_text(key, False, section, replace(site, recorded_as="an idempotency key"))
            unit = "bundle" if site.node and site.node.loops else "run"
            if template and not template.names & _VARYING[unit]:
                section.warning(
                    f"every {unit} sends the same `idempotencyKey`, "
                    "so the far side will drop all but the first",
                    "build it from the data, as in ${{ input.id }}",
                )
        if question := written.question:
            self._check_action(question.written, site)
            for key, data in (("found", question.found), ("output", question.output)):
                self._check(data, question.written.at(key), replace(site, further_names=("result",)))

    def _check(self, data: Any, section: Section, site: _Site) -> None:
        for path, text, is_key in strings(data):
            self._check_text(text, is_key, section.at(*path), site)

    def _check_text(self, text: str, is_key: bool, section: Section, site: _Site) -> Template | None:
        template = _template(text, is_key, section)
        if template is None:
            return None
        if unknown := sorted(template.names - {*_NAMES, *site.further_names}):
            message = f"there is no name {quoted(unknown[0])} in {quoted(text)}"
            section.error(message, self._name_hint(unknown[0], text))
            return None
        self.uses_state |= "state" in template.names
        for name, *keys in sorted({path[:2] for path in template.paths}, key=str):
            if name not in site.further_names:
                self._check_name(str(name), str(keys[0]) if keys else None, text, section, site)
        return template

    def _name_hint(self, name: str, text: str) -> str:
        for container, key in _HYPHENATED.findall(text):
            if name in key.split("-")[1:]:
                return f"a hyphen subtracts; write {container}['{key}']"
        for container, names in (("nodes", self._ids), ("vars", self._variables)):
            if name in names:
                return f"did you mean `{container}.{name}`?"
        return _NAME_HINTS.get(name) or did_you_mean(name, _NAMES) or f"for text, write '{name}' in quotes"

    def _check_name(self, name: str, key: str | None, text: str, section: Section, site: _Site) -> None:
        # With `default` or `is defined`, the author expects that it may be missing.
        guarded = _GUARDED.search(text) is not None
        note = section.warning if guarded else section.error
        if name in ("item", "index") and not site.has_item:
            note(f"`{name}` has no value outside a loop", "what arrived is `input`")
        elif name == "error" and not site.has_error:
            note("`error` has no value outside an error route", "only the nodes after an `error` edge see it")
        elif key is None:
            return
        elif name == "secrets" and site.recorded_as:
            kind = "secret" if linked_signal(key) is None else "link"
            section.error(f"{site.recorded_as} is recorded, so it cannot use a {kind}")
        elif name == "secrets" and (signal := linked_signal(key)) is not None:
            self._check_link(signal, section, site)
        elif name == "secrets":
            _check_secret(key, section)
        elif name in _FIELDS and key not in _FIELDS[name]:
            note(f"`{name}` has no field {quoted(key)}", suggest(key, _FIELDS[name], "it has"))
        elif name == "vars" and key not in self._variables and not guarded:
            hint = did_you_mean(key, self._variables) or "declare it under `vars`"
            section.warning(f"the variable {quoted(key)} is not declared", hint)
        elif name == "nodes" and key not in self._ids:
            section.error(f"there is no node {quoted(key)}", suggest(key, self._ids, "nodes"))
        elif name == "nodes" and site.node:
            self._check_order(self._nodes[key], site.node, section, site, guarded)

    def _check_link(self, signal: str, section: Section, site: _Site) -> None:
        if signal not in self.signals:
            hint = suggest(signal, self.signals, "signals") if self.signals else "add a wait-for-signal node"
            section.error(f"no node waits for a signal {quoted(signal)}", hint)
        elif site.node is not None:
            waits = [self._nodes[name] for name in self.signals[signal]]
            if not any(wait.loops == site.node.loops[: len(wait.loops)] for wait in waits):
                message = f"each bundle of '{waits[0].loops[-1]}' has its own link to {quoted(signal)}"
                section.error(message, "make the link inside that loop")

    def _check_order(self, other: Node, node: Node, section: Section, site: _Site, guarded: bool) -> None:
        report, place = section.report, section.place
        note = report.warning if guarded else report.error
        reads = f"{section.subject} reads the output of '{other.id}'"
        if other.id == node.id:
            if not site.has_own_output:
                note(place, f"{section.subject} reads its own output, which does not exist yet")
        elif other.loops != node.loops[: len(other.loops)]:
            hint = f"set `collect: {other.id}` on the loop, and read `results` after its `done` port"
            note(place, f"{reads}, which stays inside the loop '{other.loops[-1]}'", hint)
        elif other.id in node.loops:
            note(place, f"{reads}, its own loop, which has none until it is done", "the element is `item`")
        elif self._earlier[other.id] & self._bits[node.id]:
            (report.warning if site.has_own_output else note)(place, f"{reads}, which runs after it")
        elif not self._earlier[node.id] & self._bits[other.id]:
            hint = "add an edge between them, or join the branches with a merge"
            report.warning(place, f"{reads}, which is on another branch and may not have run yet", hint)
        elif not self._emitted[node.id] & self._bits[other.id] and not guarded:
            hint = "what it was given is `error.input`"
            report.warning(place, f"{reads}, which has failed whenever this node runs", hint)


def check_only_secrets(data: Any, section: Section) -> bool:
    """For what belongs to no run, and so has nothing else to read. False if it has an error."""
    errors_before = section.report.errors
    for path, text, is_key in strings(data):
        part = section.at(*path)
        if template := _template(text, is_key, part):
            if others := sorted(template.names - {"secrets"}):
                hint = "it serves all workflows, so write the value out or keep it in a secret"
                part.error(f"an expression here can read only `secrets`, not {quoted(others[0])}", hint)
            for name in sorted(template.secrets):
                _check_secret(name, part)
    return section.report.errors == errors_before


def _check_secret(name: str, section: Section) -> None:
    if linked_signal(name) is not None:
        section.error("a link is for one run, so `signal_url` cannot stand here")
    elif not SECRET_NAME.fullmatch(name):
        section.error(f"{quoted(name)} cannot be the name of a secret")


def _template(text: str, is_key: bool, section: Section) -> Template | None:
    if not has_expression(text) and _WITHOUT_DOLLAR.search(text):
        section.warning(f"{quoted(text)} is plain text", "an expression is ${{ … }}")
    if is_key:
        if has_expression(text):
            hint = "make the whole mapping one expression, as in ${{ {item.name: item.value} }}"
            section.error("a key cannot hold an expression", hint)
        return None
    try:
        return compile_string(text)
    except ExpressionError as error:
        section.error(str(error), error.suggestion)
        return None
