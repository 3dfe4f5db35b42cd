"""Whole runs in memory, with secrets in their data: what the far side got, and all that was stored."""

import json
from dataclasses import replace

from mulligan.compiler.workflow import compile_source
from mulligan.core import commands as c
from mulligan.nodes import Context, NodeError, node
from mulligan.nodes.catalog import Catalog
from mulligan.operations.answers.values import WHOLE_BYTES, Values
from mulligan.operations.arguments import inputs
from mulligan.runtime.memory.live import LiveDriver
from mulligan.runtime.secrets.sources import PREFIX, Secrets
from tests.runtime.sample_nodes import Anything, work
from tests.support.story import definition

RUN = "a1b2c3d4e5f6a1b2c3d4e5f6"
FETCH = {"nodeSlug": "test:fetch", "config": {"value": "${{ secrets.DB }}"}}


def send(value="${{ input }}", **rest):
    return {"nodeSlug": "test:send", "config": {"value": value}, **rest}


def pure(slug, **config):
    return {"nodeSlug": slug, "config": config}


class World:
    """`test:fetch` gives the `answer`: data, an exception, or a function of the context."""

    def __init__(self, answer, **secrets):
        self.sent = []
        self.masks_noted = True
        self.environment = {PREFIX + name: each for name, each in ({"DB": "warehouse"} | secrets).items()}
        self.after_fetch = self.after_send = lambda: None

        @node("test:fetch")
        async def fetch(config: Anything, context: Context):
            self.after_fetch()
            if isinstance(answer, NodeError):
                raise answer
            return answer(context) if callable(answer) else answer

        @node("test:send", passes_key=True)
        async def sender(config: Anything, context: Context):
            self.sent.append(json.loads(json.dumps(config.value, default=list)))
            self.after_send()
            return config.value

        self.catalog = Catalog([fetch, sender, work])
        secrets = Secrets(environment=self.environment)
        self.driver = LiveDriver(self.catalog, secrets, 10**15)

    def plan(self, nodes, edges, name="flow", **rest):
        source = definition(nodes, edges, name, **rest)
        plan = compile_source(source, "flow.json", self.catalog).plan
        record = c.RecordRevision(id="r" * 24, workflow=name, source=source, plan=plan)
        self.driver.decide(record.stream, record)
        self.driver.plans[plan.revision] = plan
        return plan

    def deploy(self, name, nodes, edges=""):
        deploy = c.Deploy(id="d" * 24, workflow=name, revision=self.plan(nodes, edges, name).revision)
        self.driver.decide(deploy.stream, deploy)

    async def run(self, nodes, edges=None, **rest):
        """By default `fetch` comes first, and the nodes follow one another."""
        nodes = {"fetch": FETCH} | nodes
        plan = self.plan(nodes, edges or " > ".join(nodes), **rest)
        start = c.StartRun(id=RUN, workflow="flow", run=RUN, revision=plan.revision)
        try:
            self.driver.decide(RUN, replace(start, payload=inputs.taken(None, "the input")))
            run = self.driver.states[RUN]
            run.start = replace(run.start, masks_noted=run.start.masks_noted and self.masks_noted)
            await self.driver.settle(RUN)
        finally:
            await self.driver.aclose()
        return self.driver.states[RUN]

    def shown(self, value):
        return Values(self.driver.payloads, WHOLE_BYTES).data(value)

    @property
    def stored(self):
        """In lower case."""
        payloads = b"".join(self.driver.payloads.contents.values()).decode()
        return (repr(self.driver.events) + payloads).lower()
