"""The names that one attempt's expressions see, each loaded when first used, and the secrets among them."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from ..core.attempts import Task
from ..core.clock import optional_rfc3339
from ..core.values import Value
from .concealment import conceal
from .data import read
from .expressions import EvaluationError, Template
from .jsontext import decode
from .reader import Reader
from .scrubber import MASK, Scrubber
from .secrets import Secrets

Method = Callable[[Template, Mapping[str, Any], bool], Any]
"""A way to evaluate a template, such as `Template.url`."""


class _Outputs(Mapping[str, Any]):
    def __init__(self, outputs: Mapping[str, Value], reader: Reader) -> None:
        self._outputs = outputs
        self._reader = reader
        self._loaded: dict[str, Any] = {}

    def __getitem__(self, node: str) -> Any:
        if node not in self._loaded:
            self._loaded[node] = read(self._outputs[node], self._reader, shared=True)
        return self._loaded[node]

    def __contains__(self, node: object) -> bool:
        return node in self._outputs

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)


@lru_cache(maxsize=256)
def _variables(of_plan: str, of_run: str) -> dict[str, Any]:
    return {**decode(of_plan), **decode(of_run)}


class Scope:
    __slots__ = ("_names", "reader", "scrubber", "secrets", "task")

    def __init__(self, task: Task, reader: Reader, secrets: Secrets, scrubber: Scrubber) -> None:
        self.task = task
        self.reader = reader
        self.secrets = secrets
        self.scrubber = scrubber
        self._names: dict[str, Any] = {}

    def evaluate(
        self, template: Template, method: Method = Template.evaluate, extra: Mapping[str, Any] | None = None
    ) -> tuple[Any, Any]:
        """The value, and what may be recorded of it. Both may be shared with other attempts."""
        for name in template.names:
            if name not in self._names:
                self._load(name)
        names = {**self._names, **extra} if extra else self._names
        quick = self.reader.quick
        if not template.secrets:
            value = method(template, names, quick)
            return value, value
        secrets = {name: self.secrets.require(name) for name in template.secrets}
        for secret in secrets.values():
            self.add_secret(secret)
        value = method(template, {**names, "secrets": secrets}, quick)
        try:
            decoy = method(template, {**names, "secrets": dict.fromkeys(secrets, MASK)}, quick)
        except EvaluationError:
            decoy = None
        derived: list[str] = []
        shown = conceal(value, decoy, self.scrubber, derived)
        for secret in derived:
            self.add_secret(secret)
        return value, shown

    def add_secret(self, secret: str) -> None:
        self.scrubber = self.scrubber.including(secret)

    def _load(self, name: str) -> None:
        task, names = self.task, self._names
        if name == "input":
            names[name] = read(task.input, self.reader, shared=True)
        elif name == "item" and task.item is not None:
            names[name] = read(task.item, self.reader, shared=True)
        elif name == "index" and task.index is not None:
            names[name] = task.index
        elif name == "vars":
            names[name] = _variables(task.plan.vars, task.vars)
        elif name == "nodes":
            names[name] = _Outputs(task.outputs, self.reader)
        elif name == "trigger":
            names[name] = {"payload": read(task.payload, self.reader, shared=True)}
        elif name == "error" and task.error is not None:
            names[name] = read(task.error.as_value(), self.reader, shared=True)
        elif name == "run":
            names[name] = {
                "id": task.run,
                "workflow": task.plan.workflow,
                "startedAt": optional_rfc3339(task.started_at),
                "scheduledAt": optional_rfc3339(task.scheduled_at),
                "lastSucceededAt": optional_rfc3339(task.last_succeeded_at),
            }
