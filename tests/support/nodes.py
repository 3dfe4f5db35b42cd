"""Runs single nodes through the real runner, as the engine would."""

import itertools
import json
from dataclasses import dataclass, replace
from typing import Any

from mulligan.core.attempts import Emit, Fail, FanOut, Task
from mulligan.core.connection import Connection
from mulligan.core.origins import origin_of
from mulligan.core.plan import Action, Node, Plan
from mulligan.core.values import Value
from mulligan.log.payloads import MemoryPayloads
from mulligan.nodes.catalog import Catalog
from mulligan.runtime.runner import Prepared, Runner
from mulligan.runtime.secrets.sources import PREFIX, Secrets
from mulligan.runtime.values.data import load, store, to_value
from mulligan.runtime.values.reader import Reader

RUN = "a1b2c3d4e5f6a1b2c3d4e5f6"
_revisions = itertools.count()


def pack(data, run, payloads):
    """A value that fits in an event, with whatever it refers to stored."""
    return store(to_value(data), run, Reader(payloads))


def connection(url, **settings):
    """For a task's `connection`."""
    return Connection("shop", "first", origin_of(url) or "https://shop", json.dumps({"url": url, **settings}))


@dataclass
class Result:
    """An outcome with its values as Python data. Asking for the wrong kind fails and shows the outcome."""

    prepared: Prepared
    outcome: Any
    payloads: Any

    def _outcome(self, kind):
        assert isinstance(self.outcome, kind), self.outcome
        return self.outcome

    @property
    def output(self):
        return load(self._outcome(Emit).output, self.payloads)

    @property
    def port(self):
        return self._outcome(Emit).port

    @property
    def error(self):
        return self._outcome(Fail).error

    @property
    def details(self):
        return json.loads(self.error.details)

    @property
    def items(self):
        return load(self._outcome(FanOut).items, self.payloads)

    @property
    def memo(self):
        return None if self.outcome.memo is None else load(self.outcome.memo, self.payloads)

    @property
    def config(self):
        """As it is recorded."""
        return load(self.prepared.config, self.payloads)


class NodeBench:
    """One runner for several attempts: `async with NodeBench() as bench: await bench.run(slug, config)`."""

    def __init__(self, secrets=None, nodes=(), payloads=None, **options):
        self.environment = {PREFIX + name: secret for name, secret in (secrets or {}).items()}
        self.payloads = MemoryPayloads() if payloads is None else payloads
        self.catalog = Catalog(nodes)
        self.runner = Runner(self.catalog, self.payloads, Secrets(None, self.environment), **options)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.runner.aclose()

    def value(self, data):
        return data if isinstance(data, Value) else pack(data, RUN, self.payloads)

    def task(self, slug, config=None, input=None, *, memo=None, item=None, key_template=None, **fields):
        """`input`, `memo` and `item` are data or values. Further arguments replace fields of the `Task`."""
        action = Action(slug, json.dumps(config or {}), idempotency_key=key_template)
        if fields.get("connection"):
            action = replace(action, connection=fields["connection"].name)
        task = Task(
            run=RUN,
            step=1,
            node="step",
            attempt=1,
            plan=Plan("bench", f"revision-{next(_revisions)}", {"step": Node("step", action)}, ("step",)),
            action=action,
            input=self.value(input),
            item=None if item is None else self.value(item),
            index=None if item is None else 0,
            memo=None if memo is None else self.value(memo),
        )
        return replace(task, **fields)

    async def attempt(self, task, key=None):
        prepared = self.runner.prepare_now(task) or await self.runner.prepare(task)
        outcome = prepared.outcome or await self.runner.execute(prepared, key or prepared.key)
        return Result(prepared, outcome, self.payloads)

    async def run(self, slug, config=None, input=None, *, key=None, **fields):
        return await self.attempt(self.task(slug, config, input, **fields), key)


async def run_node(slug, config=None, input=None, *, secrets=None, nodes=(), **fields):
    async with NodeBench(secrets, nodes) as bench:
        return await bench.run(slug, config, input, **fields)
