"""The names that one attempt's expressions see, each loaded when first used, and the secrets among them."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from ..core.attempts import Task
from ..core.clock import optional_rfc3339
from ..core.values import MASK, Inline, Value
from ..expressions.errors import EvaluationError
from ..expressions.links import linked_signal
from ..expressions.template import Template
from ..expressions.withheld import PAYLOAD
from ..nodes.interface import NodeError
from ..nodes.jsontext import decode
from .secrets.derivation import Derivation
from .secrets.keyring import Keyring
from .secrets.masks import Paths, leaves
from .values.data import Shared, read_noted
from .values.reader import Reader
from .values.rowsets import RowSet

Method = Callable[[Template, Mapping[str, Any], bool], Any]
"""A way to evaluate a template, such as `Template.url`."""

_LITERAL = re.compile(r"""'([^']*)'|"([^"]*)"|\b(\d+(?:\.\d+)?)""")


class _Outputs(Mapping[str, Any]):
    def __init__(self, outputs: Mapping[str, Value], reader: Reader) -> None:
        self.paths: Paths = ()  # what the expression at hand reads
        self._outputs = outputs
        self._reader = reader
        self._loaded: dict[str, Shared] = {}

    def __getitem__(self, node: str) -> Any:
        if node not in self._loaded:
            self._loaded[node] = Shared(self._outputs[node], self._reader)
        output = self._loaded[node]
        return output.at(_below(self.paths, "nodes", node), f"nodes.{node}") if output.notes else output.shown

    def __contains__(self, node: object) -> bool:
        return node in self._outputs

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)


@lru_cache(maxsize=256)
def _variables(of_plan: str, of_run: str) -> dict[str, Any]:
    return {**decode(of_plan), **decode(of_run)}


def _below(paths: Paths, *place: str) -> Paths:
    """What these paths read of the value at that place."""
    return [path[len(place) :] for path in paths if path[: len(place)] == place[: len(path)]]


class _Names:
    __slots__ = ("_data", "_masked", "_task", "reader")

    def __init__(self, task: Task, reader: Reader) -> None:
        self._task = task
        self.reader = reader
        self._data: dict[str, Any] = {PAYLOAD: lambda: Shared(task.payload, reader).shown}
        self._masked: dict[str, Shared] = {}

    def read_by(self, template: Template, extra: Mapping[str, Any] | None) -> dict[str, Any]:
        names = self._data
        for name in template.names:
            if name not in names:
                self._load(name)
        if "nodes" in names:
            names["nodes"].paths = template.paths
        if self._masked:
            names = names | {name: self._true(name, template.paths) for name in self._masked}
        return {**names, **extra} if extra else names

    def _true(self, name: str, paths: Paths) -> Any:
        if name == "trigger":
            return {"payload": self._masked[name].at(_below(paths, name, "payload"), "trigger.payload")}
        return self._masked[name].at(_below(paths, name), name)

    def _read(self, name: str, value: Value) -> Any:
        if type(value) is Inline:
            return read_noted(value, self.reader, shared=True)[0]
        shared = Shared(value, self.reader)
        if shared.notes:
            self._masked[name] = shared
            if (error := self._task.error) and value == error.as_value():
                shared.notes = {**shared.notes, "report": True}
        return shared.shown

    def _load(self, name: str) -> None:
        task, names = self._task, self._data
        if name == "input":
            names[name] = self._read(name, task.input)
        elif name == "item" and task.item is not None:
            names[name] = self._read(name, task.item)
        elif name == "index" and task.index is not None:
            names[name] = task.index
        elif name == "vars":
            names[name] = _variables(task.plan.vars, task.vars)
        elif name == "nodes":
            names[name] = _Outputs(task.outputs, self.reader)
        elif name == "trigger":
            names[name] = {"payload": self._read(name, task.payload)}
        elif name == "error" and task.error is not None:
            names[name] = self._read(name, task.error.as_value())
        elif name == "result" and task.result is not None:
            names[name] = self._read(name, task.result)
        elif name == "state":
            names[name] = {} if task.state is None else self._read(name, task.state)
        elif name == "run":
            names[name] = {
                "id": task.run,
                "workflow": task.plan.workflow,
                "startedAt": optional_rfc3339(task.started_at),
                "scheduledAt": optional_rfc3339(task.scheduled_at),
                "lastSucceededAt": optional_rfc3339(task.last_succeeded_at),
            }


class Scope:
    __slots__ = ("_names", "_shown", "computed", "concealed", "keyring", "reader", "task", "unmasked")

    def __init__(self, task: Task, reader: Reader, keyring: Keyring) -> None:
        self.task = task
        self.reader = reader
        self.keyring = keyring
        self.concealed = False  # a result may hold masks
        self.unmasked = False  # an expression has read what a mask in earlier data stands for
        self.computed = False  # and has done more with that than pass it on
        self._names = _Names(task, reader)
        self._shown: _Names | None = None

    def evaluate(
        self, template: Template, method: Method = Template.evaluate, extra: Mapping[str, Any] | None = None
    ) -> tuple[Any, Any]:
        """The value, and what may be recorded of it. Both may be shared with other attempts."""
        keyring, quick = self.keyring, self.reader.quick
        secrets = template.secrets and {name: self._secret(name) for name in template.secrets}
        used = keyring.used = {}
        keyring.named = template.paths
        names = self._names.read_by(template, extra)
        try:
            value = method(template, {**names, "secrets": secrets} if secrets else names, quick)
        except EvaluationError as error:
            if not used:
                raise
            self.unmasked = self.computed = True
            raise self._without_secrets(error, template, method, extra) from None
        if not (used or secrets):
            return value, value
        self.concealed = True
        self.unmasked |= bool(used)
        self.computed |= bool(used) and template.reference is None
        names, decoy = self._shown_names(template, extra) if used else names, None
        with suppress(EvaluationError):
            decoy = _decoy(template, method, names, quick)
        if secrets:
            used.update(map(keyring.source_of, secrets.items()))
            return value, Derivation(keyring, None).shown(value, decoy)
        # Searching all that was read is worth its time only for a result of many parts.
        searched = template.paths if isinstance(value, dict | list) else ()
        recorded = cache(lambda: _recorded(template, searched, names, decoy))
        return value, Derivation(keyring, lambda leaf: str(leaf) in recorded()).shown(value, decoy)

    def _secret(self, name: str) -> str:
        if (signal := linked_signal(name)) is None:
            return self.keyring.require(name)
        if (wait := (self.task.waits or {}).get(signal)) is None:
            raise NodeError("config", "NO_SUCH_SIGNAL", f"no node waits for the signal {signal!r} here")
        return self.keyring.link(wait)

    def _shown_names(self, template: Template, extra: Mapping[str, Any] | None) -> dict[str, Any]:
        reader = self.reader
        if self._shown is None or self._shown.reader.quick != reader.quick:
            masking = Reader(reader.payloads, reader.pages, reader.parsed, reader.quick)
            self._shown = _Names(self.task, masking)
        return self._shown.read_by(template, extra)

    def _without_secrets(
        self, error: EvaluationError, template: Template, method: Method, extra: Mapping[str, Any] | None
    ) -> EvaluationError:
        """A message may quote a value cut short or changed, which no search would recognise."""
        try:
            _decoy(template, method, self._shown_names(template, extra), self.reader.quick)
        except EvaluationError as shown:
            if shown.code == error.code:
                return shown
        problem = "a value does not fit; it is not shown, because the data holds a secret"
        return EvaluationError(f"in {(template.source or 'an expression')[:200]}: {problem}", error.code)


def _decoy(template: Template, method: Method, shown: Mapping[str, Any], quick: bool) -> Any:
    return method(template, {**shown, "secrets": dict.fromkeys(template.secrets, MASK)}, quick)


def _recorded(template: Template, paths: Paths, names: Mapping[str, Any], decoy: Any) -> set[str]:
    """The names, texts and numbers in an expression, in what it reads as that is shown, and in its decoy."""
    found = {"".join(groups) for groups in _LITERAL.findall(template.source or "")}
    pending = [decoy]
    for path in paths:
        part: Any = names
        with suppress(LookupError, TypeError):
            for key in path:
                part = part[key]
        pending.append(dict(part) if isinstance(part, _Outputs) else part)
    while pending:
        for leaf in leaves(pending.pop(), names=True):
            if isinstance(leaf, RowSet):
                pending += leaf
            else:
                found.add(str(leaf))
    return found
