"""Evaluates one text in a scene, as its field would, with stand-ins for secrets and links. It blocks."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from ...compiler.scopes import ORDER_KEY, Field
from ...compiler.sketch import Sketch
from ...compiler.written import as_json
from ...core import exact_json
from ...core.attempts import Wait
from ...core.values import MASK
from ...expressions.errors import EvaluationError
from ...expressions.template import Template
from ...log.interface import ErasedPayloadError
from ...nodes.interface import NodeError
from ...runtime.attempt import Attempt, Facilities
from ...runtime.configs import resolver, truth
from ...runtime.keys import idempotency_key, order_key
from ...runtime.scope import Method
from ...runtime.secrets.concealment import Scrubbers
from ...runtime.values.data import Shared, load
from ...runtime.values.reader import Reader
from ...runtime.values.rowsets import RowSet
from .sandbox import Overlay, StandIns
from .scenes import Scene, UnknownError

_SHOWN_CHARACTERS = 4096
_KEYS_LISTED = 200
_DEPTH = 40
_FAILURES = (EvaluationError, NodeError, RecursionError)
# A node says only by its code how it takes a deferred field.
_METHODS: dict[tuple[str, str | int], Method] = {
    ("check", "condition"): truth,
    ("switch", "cases"): truth,
    ("poll", "until"): truth,
    ("paginate", "next"): Template.link,
}


@dataclass(frozen=True, slots=True)
class Evaluated:
    """A value as JSON, which may not be `whole`, or else the `error` that the step would fail with."""

    json: str | None = None
    whole: bool = True
    error: str | None = None


class Evaluation:
    def __init__(
        self, template: Template, place: tuple[str | int, ...], sketch: Sketch, scene: Scene
    ) -> None:
        self._template, self._place, self._scene = template, place, scene
        draft, self._field = sketch.scopes.draft_at(place), Field.at(place)
        written = draft and self._field.written_in(draft)
        self._declared = written.declared if written else None
        self._is_label = draft is None or (self._field.is_label and draft.node.is_loop)
        task, secrets = scene.task, StandIns()
        self._task = replace(
            task,
            plan=replace(task.plan, vars=as_json(sketch.scopes.variables)),
            waits={signal: Wait(task.run, signal, (), 0) for signal in sketch.scopes.signals},
        )
        self._facilities = Facilities(
            Overlay(scene.payloads), secrets, Scrubbers(secrets), lambda: task.started_at
        )

    def keys(self) -> list[str]:
        """Those of the plain value, whatever its field makes of that, so that they can be completed."""
        attempt = self._attempt()
        with suppress(*_FAILURES, ErasedPayloadError, UnknownError):
            _, shown = attempt.scope.evaluate(self._template, extra=self._response(attempt))
            if isinstance(shown, Mapping):
                return [attempt.keyring.scrubber.prose(key) for key in islice(shown, _KEYS_LISTED)]
        return []

    def value(self) -> Evaluated:
        """Or `UnknownError`."""
        if "state" in self._template.names and self._task.state is None:
            raise UnknownError("That run did not note the workflow's state.")
        attempt = self._attempt()
        try:
            found = self._shown(self._in_its_field(attempt), attempt)
        except ErasedPayloadError:  # a parent may outlast the child whose result it refers to
            raise UnknownError("It reads data that has been erased.") from None
        except _FAILURES as failure:
            error = attempt.failure(failure, "none").error
            found, is_sure = Evaluated(error=error.message), error.code == "MISSING_FIELD"
        else:
            weighed = self._template.weighed
            is_sure = MASK in (found.json or "") and not (
                weighed if attempt.scope.computed else "secrets" in weighed
            )
        # Unless it is masked, what comes of a stand-in says nothing about the real secret.
        if (self._template.secrets or attempt.scope.computed) and not is_sure:
            raise UnknownError("It depends on a secret, which a preview does not read.")
        return found

    def _attempt(self) -> Attempt:
        return Attempt(self._task, self._facilities, quick=False)

    def _in_its_field(self, attempt: Attempt) -> Any:
        template, scope, declared = self._template, attempt.scope, self._declared
        text, keys = template.source or "", self._field.keys
        if self._place == ORDER_KEY:
            return order_key(attempt, text)
        if self._is_label:
            return scope.evaluate(template, Template.text)[1]
        if keys == ("idempotencyKey",):
            return idempotency_key(attempt, text)
        is_substitute = keys[0] == "onError"
        attempt.keyring.makes_output = is_substitute or (
            declared is not None and declared.role == "directive"
        )
        if keys[0] != "config":
            value, shown = scope.evaluate(template)
            if keys == ("found",) and not isinstance(value, bool):
                raise EvaluationError("`found` is neither true nor false", "BAD_CONDITION")
            return shown
        mark = declared and declared.mark_at(keys[1:])
        if declared and mark and mark.kind == "deferred":
            method = _METHODS.get((declared.slug, keys[1]), Template.evaluate)
            return scope.evaluate(template, method, self._response(attempt))[1]
        return resolver(template, text, declared, keys[1:])(scope)[1]

    def _response(self, attempt: Attempt) -> dict[str, Any]:
        if self._scene.response is None:
            return {}
        response = Shared(self._scene.response, attempt.reader)
        read = [path[1:] for path in self._template.paths if path[0] == "response"]
        if self._template.reference is None and response.at(read, "response") != response.shown:
            raise UnknownError("It depends on data that is masked for a secret.")
        return {"response": response.shown}

    def _shown(self, value: Any, attempt: Attempt) -> Evaluated:
        """Masked as a recorded config is, which also goes by the name of the field."""
        name = next(key for key in reversed(self._place) if isinstance(key, str))
        clip = _Clip(Reader(self._facilities.payloads))
        masked = load(attempt.recorded({name: clip.of(value)}), self._facilities.payloads)
        text = exact_json.dumps(*masked.values(), indent=2, ensure_ascii=False)
        return Evaluated(text[:_SHOWN_CHARACTERS], clip.whole and len(text) <= _SHOWN_CHARACTERS)


class _Clip:
    """The beginning of a value of any size. A text stays whole, so that no secret in it is cut in two."""

    def __init__(self, reader: Reader) -> None:
        self.whole = True
        self._reader = reader  # which opens no mask
        self._room = _SHOWN_CHARACTERS

    def of(self, value: Any, depth: int = 0) -> Any:
        self._room -= len(value) if isinstance(value, str) else 1
        if isinstance(value, str) or not isinstance(value, Mapping | Sequence):
            return value
        rows = RowSet(value.value, self._reader) if isinstance(value, RowSet) else value
        parts = {}
        for key, part in rows.items() if isinstance(rows, Mapping) else enumerate(rows):
            if self._room <= 0 or depth == _DEPTH:
                self.whole, self._room = False, 0
                break
            parts[key] = self.of(part, depth + 1)
        return parts if isinstance(value, Mapping) else list(parts.values())
