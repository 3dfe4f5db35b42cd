"""Drives the pure core by hand: no log, no event loop, and a clock that moves only when told to.

Workflows go through the real compiler and inline nodes really run. An attempt of `test:work` (repeatable)
or `test:once` stays in flight until the test ends it.
"""

import asyncio
import dataclasses
import itertools
import json
from collections import defaultdict, deque

from pydantic import BaseModel

from mulligan.core import commands as c
from mulligan.core import decision as d
from mulligan.core import machine
from mulligan.core.clock import SECOND
from mulligan.core.events import CommandRejected
from mulligan.core.ids import workflow_stream
from mulligan.core.run.fallout import BundlesNeededError
from mulligan.core.run.state import Frame, Run, Step
from mulligan.core.run.tasks import may_start, task_for
from mulligan.core.values import literal
from mulligan.log.payloads import MemoryPayloads
from mulligan.nodes import Context, node
from mulligan.nodes.catalog import Catalog
from mulligan.nodes.compiler import compile_source
from mulligan.nodes.runner import Runner

START = 1_800_000_000 * SECOND


class Anything(BaseModel, extra="allow"):
    pass


@node("test:work", repeatable=True, passes_key=True, expected_failures=True, timeout_seconds=60)
async def work(config: Anything, context: Context):
    raise AssertionError("the story ends this attempt")


@node("test:once", passes_key=True, timeout_seconds=60)
async def once(config: Anything, context: Context):
    raise AssertionError("the story ends this attempt")


CATALOG = Catalog([work, once])


def definition(nodes, edges="", name="flow", **rest):
    """From shorthand: nodes by id, `test:work` unless stated, and edges like `a > b, a.error > c`."""
    links = []
    for chain in filter(None, map(str.strip, edges.split(","))):
        for source, target in itertools.pairwise(map(str.strip, chain.split(">"))):
            origin, _, port = source.partition(".")
            links.append({"from": origin, "to": target.partition(".")[0], **({"port": port} if port else {})})
    listed = [{"id": key, "nodeSlug": "test:work", **(settings or {})} for key, settings in nodes.items()]
    return json.dumps({"name": name, "nodes": listed, "edges": links, **rest})


class Story:
    def __init__(self, now=START, serving=True):
        self.now = now
        self.serving_since = now if serving else None
        self.payloads = MemoryPayloads()
        self.runner = Runner(CATALOG, self.payloads, clock=lambda: self.now)
        self.plans = {}
        self.states = {}
        self.events = []
        self.histories = defaultdict(list)
        self.timers = {}
        self.executing = {}  # (run, step id): Execute
        self.executed = []  # (run, node, bundle, phase, key) of every attempt that could reach the far side
        self._ids = itertools.count(1)
        self._work = deque()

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
        self.send(command)
        answers = [event.body for event in self.histories[f"command:{command.id}"]]
        return next((body for body in answers if isinstance(body, CommandRejected)), None)

    def send(self, command):
        self._work.append((command.stream, command))
        self._settle()

    def end(self, run, step, outcome):
        execute = self.executing.pop((run, step))
        self._work.append((run, d.EndAttempt(step, execute.ticket, outcome)))
        self._settle()

    def wait(self, seconds):
        until = self.now + round(seconds * SECOND)
        while (
            self.timers
            and (first := min(self.timers.items(), key=lambda timer: timer[1].due_at))[1].due_at <= until
        ):
            (stream, _), timer = first
            del self.timers[first[0]]
            self.now = max(self.now, timer.due_at)
            self._work.append((stream, timer.wake))
            self._settle()
        self.now = until

    def crash(self, down_seconds=0):
        """Lose all memory, and recover from the events alone."""
        self.timers.clear()
        self.executing.clear()
        self.now += round(down_seconds * SECOND)
        self.serving_since = self.serving_since and self.now
        self.states = {stream: self.replay(stream) for stream in self.states}
        self._work += [(stream, d.Recover()) for stream, state in self.states.items() if machine.owing(state)]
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

    # The smallest engine that there can be

    def _settle(self):
        while self._work:
            stream, request = self._work.popleft()
            if isinstance(request, d.Prepare | d.Evaluate):
                request = self._prepared(self.states[stream], request)
            repeated = isinstance(request, c.Command) and any(
                map(self.histories.get, machine.traces(request))
            )
            if request is not None and not repeated:
                self._decide(stream, request)

    def _prepared(self, run, effect):
        step = run.steps.get(effect.step)
        if step is None or step.ticket != effect.ticket:
            return None
        task = task_for(run, step)
        if isinstance(effect, d.Evaluate):
            return d.Substitute(
                step.id, step.ticket, asyncio.run(self.runner.substitute(task, effect.template))
            )
        if not may_start(run, step):
            return None
        ready = self.runner.prepare_now(task) or asyncio.run(self.runner.prepare(task))
        return d.StartAttempt(step.id, step.ticket, ready.config, ready.key, ready.label, ready.outcome)

    def _relatives(self, run):
        def first(each):
            return first(self.states[each.start.retry_of]) if each.start.retry_of else each

        runs = (each for each in self.states.values() if isinstance(each, Run) and each is not run)
        return {each.id: each for each in runs if first(each) is first(run)}

    def _decide(self, stream, request):
        state = self.states.get(stream)
        workflow = self.states.get(workflow_stream(state.workflow)) if isinstance(state, Run) else None
        moment = d.Moment(self.now, 0.5, self.plans, workflow and workflow.plan, self.serving_since)
        moment.seated = workflow and workflow.seated
        if isinstance(state, Run) and machine.needs_relatives(state, request):
            moment.relatives = self._relatives(state)
        state, decision = machine.decide(state, request, moment)
        self.states[stream] = state
        for key, content in decision.payloads.items():
            self.payloads.put(key, content)
        for event in decision.events:
            self.events.append(event)
            self.histories[event.stream].append(event)
        told = [
            (effect.command.stream, effect.command)
            for effect in decision.effects
            if isinstance(effect, d.Tell)
        ]
        self._work.extendleft(reversed(told))
        for effect in decision.effects:
            if isinstance(effect, d.Prepare | d.Evaluate):
                self._work.append((stream, effect))
            elif isinstance(effect, d.Send):
                self._work.append((effect.command.stream, effect.command))
            elif isinstance(effect, d.Timer):
                self.timers[stream, effect.wake.step] = effect
            elif isinstance(effect, d.Abort):
                self.executing.pop((stream, effect.step), None)
            elif isinstance(effect, d.Execute):
                self.executing[stream, effect.step] = effect
                self.executed.append((stream, *state.steps[effect.step].where[1:], effect.key))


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
