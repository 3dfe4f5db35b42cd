"""The in-memory driver by hand: no event loop, and a clock that moves only when told to.

Workflows go through the real compiler and inline nodes really run. An attempt of `test:work` (repeatable),
`test:read` or `test:once` stays in flight until the test ends it. Its far side is any `at` of its config.
"""

import asyncio
import dataclasses
import itertools
import json
from collections import defaultdict, deque

from pydantic import BaseModel

from mulligan.compiler.workflow import compile_source
from mulligan.core import commands as c
from mulligan.core import decision as d
from mulligan.core import events as e
from mulligan.core import machine
from mulligan.core.clock import SECOND, after
from mulligan.core.ids import FAR_SIDES
from mulligan.core.run.children import TakenUp
from mulligan.core.run.resume.scope import BundlesNeededError
from mulligan.core.run.state import Frame, Run, Step
from mulligan.core.values import literal
from mulligan.log.payloads import MemoryPayloads
from mulligan.nodes import Context, node
from mulligan.nodes.catalog import Catalog
from mulligan.runtime.memory.clock import VirtualClock
from mulligan.runtime.memory.driver import MemoryDriver
from mulligan.runtime.memory.traffic import MemoryTraffic
from mulligan.runtime.runner import Runner

START = 1_800_000_000 * SECOND


class Anything(BaseModel, extra="allow"):
    pass


CALLS_OUT = {
    "far_side": lambda config: getattr(config, "at", None),
    "on_connection": lambda config, connection: config,
    "passes_key": True,
    "timeout_seconds": 60,
}


@node("test:work", repeatable=True, expected_failures=True, **CALLS_OUT)
async def work(config: Anything, context: Context):
    raise AssertionError("the story ends this attempt")


@node("test:once", **CALLS_OUT)
async def once(config: Anything, context: Context):
    raise AssertionError("the story ends this attempt")


@node("test:read", repeatable=True, only_reads=True, **CALLS_OUT)
async def read(config: Anything, context: Context):
    raise AssertionError("the story ends this attempt")


CATALOG = Catalog([work, once, read])


def definition(nodes, edges="", name="flow", **rest):
    """From shorthand: nodes by id, `test:work` unless stated, and edges like `a > b, a.error > c`."""
    links = []
    for chain in filter(None, map(str.strip, edges.split(","))):
        for source, target in itertools.pairwise(map(str.strip, chain.split(">"))):
            origin, _, port = source.partition(".")
            links.append({"from": origin, "to": target.partition(".")[0], **({"port": port} if port else {})})
    listed = [{"id": key, "nodeSlug": "test:work", **(settings or {})} for key, settings in nodes.items()]
    return json.dumps({"name": name, "nodes": listed, "edges": links, **rest})


class BlockingRunner(Runner):
    """Waits for its threads where it is called, so that the driver never suspends."""

    async def prepare(self, task):
        return asyncio.run(super().prepare(task))

    async def substitute(self, task, template):
        return asyncio.run(super().substitute(task, template))

    async def find_key(self, task, template):
        return asyncio.run(super().find_key(task, template))


class Story(MemoryDriver):
    def __init__(self, now=START, serving=True, secrets=None):
        super().__init__(CATALOG, MemoryPayloads(), secrets, now)
        self.runner = BlockingRunner(CATALOG, self.payloads, secrets, clock=lambda: self.now)
        self.serving_since = now if serving else None
        self.executed = []  # (run, node, bundle, phase, key) of every attempt that could reach the far side
        self._histories, self._sorted = defaultdict(list), 0
        self._ids = itertools.count(1)

    @property
    def now(self):
        return self.clock.now

    @property
    def histories(self):
        for event in self.events[self._sorted :]:
            self._histories[event.stream].append(event)
        self._sorted = len(self.events)
        return self._histories

    def drop_answers(self):
        """Those to commands, of which a long story has too many to record."""
        self.events = [event for event in self.events if not event.stream.startswith("command:")]
        self._histories, self._sorted = defaultdict(list), 0

    def moment(self, state, request):
        moment = super().moment(state, request)
        moment.random, moment.serving_since = 0.5, self.serving_since
        if isinstance(state, Run) and machine.needs_relatives(state, request):
            moment.relatives = self.relatives(state)
        return moment

    def relatives(self, run):
        """What an engine finds in the projections: its retries, and the runs taken up below them."""
        found = [run]
        for each in found:
            linked = map(self.states.get, (*each.retries, each.start.retry_of))
            found += [other for other in linked if other and other not in found]
        calls = ((each.id, body) for each in found for body in self.bodies(e.ChildRequested, each.id))
        taken_up = {
            TakenUp(
                each.id, call.child, name, call.step, call.node, call.bundle, self._undone(name, call)
            ): each
            for name, call in calls
            for each in self._below(call.child)
            if each.start.retry_of or any(not b.parent_attempt for b in self.bodies(e.RunResumed, each.id))
        }
        return d.Relatives({each.id: each for each in found[1:]}, taken_up)

    def _below(self, name):
        if run := self.states.get(name):
            yield run
            for other in (*run.retries, *(call.child for call in self.bodies(e.ChildRequested, name))):
                yield from self._below(other)

    def _undone(self, name, call):
        undos = {body.step for body in self.bodies(e.UndoRequested, name) if body.target == call.step}
        return any(body.step in undos for body in self.bodies(e.AttemptSucceeded, name))

    def execute(self, stream, effect):
        self.executed.append((stream, *self.step(stream, effect).where[1:], effect.key))

    # What the world does

    def record(self, source):
        plan = compile_source(source, "flow.json", CATALOG).plan
        self.order(c.RecordRevision, workflow=plan.workflow, source=source, plan=plan)
        self.plans[plan.revision] = plan
        return plan

    def deploy(self, source):
        plan = self.record(source)
        self.order(c.Deploy, workflow=plan.workflow, revision=plan.revision)
        return plan

    def start(self, plan, payload=None, run="run", **fields):
        self.order(
            c.StartRun,
            workflow=plan.workflow,
            run=run,
            revision=plan.revision,
            payload=literal(payload),
            **fields,
        )
        return self.states[run]

    def order(self, kind, **fields):
        """Give an order, and return its rejection if it gets one."""
        command = kind(id=f"order-{next(self._ids)}", **{"workflow": "flow", **fields})
        if getattr(command, "from_node", None):
            self.states[command.run] = self.replay(command.run, keeps_bundles=True)
        self.give(command)
        answers = [event.body for event in self.histories[f"command:{command.id}"]]
        return next((body for body in answers if isinstance(body, e.CommandRejected)), None)

    def give(self, command):
        self.deliver(command)
        self._settle()

    def end(self, run, step, outcome):
        super().end(run, step, outcome)
        self._settle()

    def wait(self, seconds):
        until = after(self.now, seconds)
        while (at := self.clock.next_at) is not None and at <= until:
            self._do_next()
        self.clock.now = until

    def crash(self, down_seconds=0):
        """Lose all memory, and recover from the events alone."""
        self.clock = VirtualClock(after(self.now, down_seconds))
        self.traffic = MemoryTraffic(self)
        self.traffic.hear(event for event in self.events if event.stream == FAR_SIDES)
        self.timers.clear()
        self.executing.clear()
        self.serving_since = self.serving_since and self.now
        self.states = {stream: self.replay(stream) for stream in self.states}
        for stream in [stream for stream, state in self.states.items() if machine.owing(state)]:
            self.decide(stream, d.Recover())
        self._settle()

    def replay(self, stream, keeps_bundles=False):
        state = None
        try:
            for event in self.histories[stream]:
                state = machine.fold(state, event, self.plans, keeps_bundles=keeps_bundles)
        except BundlesNeededError:
            return self.replay(stream, keeps_bundles=True)
        return state

    def bodies(self, kind, stream=None):
        events = self.events if stream is None else self.histories[stream]
        return [event.body for event in events if isinstance(event.body, kind)]

    def _settle(self):
        while self.clock.ready:
            self._do_next()

    def _do_next(self):
        assert not list(self.clock.do_next().__await__()), "nothing here waits for an event loop"


def snapshot(state):
    """A state as plain data, for comparing. Steps and frames that are only pointed at are given by name."""
    if not isinstance(state, Run):
        return state
    transient = {"touched", "completions", "plan"}

    def fields(thing):
        names = (field.name for field in dataclasses.fields(thing))
        return {
            name: plain(getattr(thing, name)) for name in names if not (thing is state and name in transient)
        }

    def plain(thing):
        if isinstance(thing, Step):
            return f"step {thing.id}"
        if isinstance(thing, Frame):
            return f"frame {thing.bundle}"
        if dataclasses.is_dataclass(thing) and not thing.__dataclass_params__.frozen:
            return fields(thing)
        if isinstance(thing, dict):
            return [(plain(key), plain(value)) for key, value in thing.items()]
        if isinstance(thing, set | frozenset):
            return sorted(map(plain, thing), key=repr)
        return list(map(plain, thing)) if isinstance(thing, list | tuple | deque) else thing

    frames = list(state.root.inwards())
    return (
        fields(state),
        state.plan.revision,
        list(map(fields, state.steps.values())),
        list(map(fields, frames)),
    )
