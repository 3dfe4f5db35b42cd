"""Compiles each expression, and checks that what it reads exists where it stands."""

import re
from typing import Any

from ..core.spelling import did_you_mean, quoted
from ..expressions.errors import ExpressionError
from ..expressions.links import linked_signal
from ..expressions.syntax import has_expression
from ..expressions.template import Template, compile_string
from .actions import Draft
from .problems import Section
from .scopes import NAMES, Field, Objection, Scopes, objection_to_name
from .validation import dotted
from .written import Written, strings

_OF_A_BUNDLE = {"input", "item", "index", "nodes", "error"}
_VARYING = {"bundle": _OF_A_BUNDLE, "run": _OF_A_BUNDLE | {"run", "trigger", "vars"}}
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
_WITHOUT_DOLLAR = re.compile(rf"(?<!\$)\{{\{{\s*({'|'.join(NAMES)})\b|\$\{{\s*({'|'.join(NAMES)})\.")
_GUARDED = re.compile(r"\|\s*d(efault)?\b|\bis\s+(not\s+)?(un)?defined\b")


class References:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self.uses_state = any(each.role == "state" for each in scopes.drafts.values())

    def check_node(self, draft: Draft) -> None:
        own, node = draft.own, self._scopes.nodes.get(draft.node.id)
        for written in draft.actions:
            self._check_action(written, "bundle" if node and node.loops else "run")
        if on_error := draft.shape.on_error:
            self.check(on_error.output, own.at("onError", "output"))
        if label := draft.node.bundle_label:
            self.check(label, own.at("label") if draft.shape.label else own.at("config", "label"))

    def _check_action(self, written: Written, unit: str) -> None:
        self.check(written.config, written.at("config"))
        if key := written.action.idempotency_key:
            section = written.at("idempotencyKey")
            template = self._check_text(key, False, section)
            if template and not template.names & _VARYING[unit]:
                section.warning(
                    f"every {unit} sends the same `idempotencyKey`, "
                    "so the far side will drop all but the first",
                    "build it from the data, as in ${{ input.id }}",
                )
        if question := written.question:
            self.check(question.found, question.written.at("found"))
            self.check(question.output, question.written.at("output"))

    def check(self, data: Any, section: Section) -> None:
        """All the texts in data that stands, or might stand, at the section's place."""
        for path, text, is_key in strings(data):
            self._check_text(text, is_key, section.at(*path))

    def _check_text(self, text: str, is_key: bool, section: Section) -> Template | None:
        if not has_expression(text):
            return _template(text, is_key, section)
        site = self._scopes.site(section.place)
        if site is None:
            path = Field.at(section.place).keys[1:] or section.place[-1:]
            hint = _PARAMETERS_HINT if path == ("query",) else None
            section.error(f"`{dotted(path)}` cannot hold an expression", hint)
            return None
        template = _template(text, is_key, section)
        if template is None:
            return None
        if unknown := sorted(template.names - {*NAMES, *site.further_names}):
            message = f"there is no name {quoted(unknown[0])} in {quoted(text)}"
            section.error(message, self._name_hint(unknown[0], text))
            return None
        self.uses_state |= "state" in template.names
        guarded = _GUARDED.search(text) is not None
        for name, *keys in sorted({path[:2] for path in template.paths}, key=str):
            if objection := self._scopes.objection(str(name), str(keys[0]) if keys else None, site, guarded):
                _tell(objection, section)
        return template

    def _name_hint(self, name: str, text: str) -> str:
        for container, key in _HYPHENATED.findall(text):
            if name in key.split("-")[1:]:
                return f"a hyphen subtracts; write {container}['{key}']"
        for container, names in (("nodes", self._scopes.drafts), ("vars", self._scopes.variables)):
            if name in names:
                return f"did you mean `{container}.{name}`?"
        return _NAME_HINTS.get(name) or did_you_mean(name, NAMES) or f"for text, write '{name}' in quotes"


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
    elif objection := objection_to_name(name):
        _tell(objection, section)


def _tell(objection: Objection, section: Section) -> None:
    note = section.report.error if objection.is_error else section.report.warning
    joint = " " if objection.is_predicate else ": "
    note(section.place, f"{section.subject}{joint}{objection.message}", objection.hint)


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
