"""Carries out the core's effects for any number of streams, as the engine does, but with no log.

A subclass says how an attempt ends: its node is executed, a recorded answer is given, or a test ends it.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import assert_never

from ...core import decision as d
from ...core import machine
from ...core.attempts import Outcome, Task
from ...core.clock import Instant
from ...core.commands import Command
from ...core.connection import Connection
from ...core.events import Event
from ...core.far_sides.visits import Visit
from ...core.ids import FAR_SIDES, workflow_stream
from ...core.plan import Plan
from ...core.run.growth import CallCounts
from ...core.run.state import Run, Step
from ...core.run.tasks import may_start, task_before_steps, task_for
from ...core.workflow.state import Workflow
from ...log.interface import Payloads
from ...nodes.catalog import Catalog
from ..probes import probe
from ..runner import Prepared, Runner
from ..secrets.sources import Secrets
from .clock import LAST, Time, VirtualClock
from .traffic import MemoryTraffic


class MemoryDriver(ABC):
    def __init__(self, catalog: Catalog, payloads: Payloads, secrets: Secrets, now: Instant) -> None:
        self.clock = VirtualClock(now)
        self.payloads = payloads
        self.runner = Runner(catalog, payloads, secrets, clock=lambda: self.clock.now)
        self.plans: dict[str, Plan] = {}
        self.states: dict[str, machine.State] = {}
        self.events: list[Event] = []
        # Both by stream and step.
        self.timers: dict[tuple[str, int], d.Timer] = {}
        self.executing: dict[tuple[str, int], d.Execute] = {}
        self._written: set[str] = set()  # the streams that have any event
        self.traffic = MemoryTraffic(self)
        self.runner.know_connections(lambda: self.traffic.rules.known.connections)
        self._calls = CallCounts()

    async def aclose(self) -> None:
        await self.runner.aclose()

    # Deciding

    def decide(self, stream: str, request: Command | d.Notice) -> d.Decision:
        state = self.states.get(stream)
        state, decision = machine.decide(state, request, self.moment(state, request))
        self.states[stream] = state
        if isinstance(state, Run):
            self._calls.note(stream, state)
        for key, content in decision.payloads.items():
            self.payloads.put(key, content)
        self.events += decision.events
        self._written.update(event.stream for event in decision.events)
        if stream == FAR_SIDES:
            self.traffic.hear(event for event in decision.events if event.stream == stream)
        # What other streams are told comes last, as their effects follow those of this decision.
        for effect in sorted(decision.effects, key=lambda effect: isinstance(effect, d.Tell)):
            self._carry_out(stream, effect)
        return decision

    def moment(self, state: machine.State, request: Command | d.Notice) -> d.Moment:
        """There is no jitter, no schedule fires, and a run has no relatives."""
        moment = d.Moment(self.clock.now, 0.0, self.plans, calls=self._calls.peaks)
        moment.all_calls = self._calls.total
        workflow = self.states.get(workflow_stream(state.workflow)) if isinstance(state, Run) else None
        if isinstance(workflow, Workflow):
            moment.deployed = workflow.plan
        return moment

    def _carry_out(self, stream: str, effect: d.Effect) -> None:
        match effect:
            case d.Prepare():
                self.clock.ready.append(partial(self.prepare, stream, effect))
            case d.Execute():
                self.executing[stream, effect.step] = effect
                self.execute(stream, effect)
            case d.Abort():
                self.executing.pop((stream, effect.step), None)
                self.traffic.leave(stream, effect.step)
            case d.Evaluate():
                self.clock.ready.append(partial(self._evaluate, stream, effect))
            case d.FindKey():
                self.clock.ready.append(partial(self._find_key, stream, effect))
            case d.Timer():
                self._set_timer(stream, effect)
            case d.Tell():
                self.deliver(effect.command)
            case d.Send():
                self.send(effect.command)
            case _:
                assert_never(effect)

    # Commands

    def deliver(self, command: Command) -> None:
        if self._written.isdisjoint(machine.traces(command)):
            self.decide(command.stream, command)

    def send(self, command: Command) -> None:
        self.clock.ready.append(partial(self.deliver, command))

    # Timers

    def _set_timer(self, stream: str, timer: d.Timer) -> None:
        key = stream, timer.wake.step

        def ring() -> None:
            if self.timers.get(key) is timer:
                del self.timers[key]
                self.decide(stream, timer.wake)

        self.timers[key] = timer
        self.clock.at(self.time_to_ring(self.states[stream], timer), ring)

    def time_to_ring(self, state: machine.State, timer: d.Timer) -> Time:
        """An automatic completion comes after any order of the same instant."""
        return max(timer.due_at, self.clock.now), LAST if isinstance(state, Run) and state.finished else 0

    # Attempts

    def run(self, stream: str) -> Run:
        run = self.states[stream]
        assert isinstance(run, Run)
        return run

    def step(self, stream: str, effect: d.Prepare | d.Execute | d.Evaluate) -> Step | None:
        """None if it has moved on since the effect."""
        step = self.run(stream).steps.get(effect.step)
        return step if step is not None and step.ticket == effect.ticket else None

    def startable(self, stream: str, effect: d.Prepare) -> Step | None:
        step = self.step(stream, effect)
        return step if step is not None and may_start(self.run(stream), step) else None

    def task(self, run: Run, step: Step) -> Task:
        task = task_for(run, step)
        if task.action.connection is not None:
            task.connection = self.connection(step, task.action.connection)
        return task

    def connection(self, step: Step, name: str) -> Connection | None:
        """The revision for the step's next attempt."""
        return self.traffic.rules.known.connections.get(name)

    async def prepared(self, task: Task) -> Prepared:
        return self.runner.prepare_now(task) or await self.runner.prepare(task)

    async def prepare(self, stream: str, effect: d.Prepare) -> None:
        if effect.per_second is None:
            await self.take_turn(stream, effect)
        elif step := self.startable(stream, effect):
            self.traffic.wait_for_turn(self.run(stream), step, effect)

    async def take_turn(self, stream: str, effect: d.Prepare) -> None:
        if step := self.startable(stream, effect):
            run = self.run(stream)
            self.admit(run, step, effect, await self.prepared(self.task(run, step)))
        if (stream, effect.step) not in self.executing:
            self.traffic.leave(stream, effect.step)

    def admit(self, run: Run, step: Step, effect: d.Prepare, prepared: Prepared) -> None:
        """Start the attempt, unless the step must wait for its far side."""
        if prepared.far_side is None:
            self.start_attempt(run, step, prepared)
        elif isinstance(verdict := self.traffic.admit(prepared.far_side, run, step, effect), Visit):
            self.start_attempt(run, step, prepared, probe=verdict.probe)
        elif verdict is not None:
            self.start_attempt(run, step, replace(prepared, outcome=verdict))

    def start_attempt(self, run: Run, step: Step, prepared: Prepared, *, probe: bool = False) -> None:
        request = prepared.config, prepared.key, prepared.label, prepared.outcome, 0
        target = prepared.far_side, prepared.connection_revision, probe
        self.decide(run.id, d.StartAttempt(step.id, step.ticket, *request, *target, prepared.nodes))

    @abstractmethod
    def execute(self, stream: str, effect: d.Execute) -> None:
        """See to it that `end` is called later. Nothing may be decided before this returns."""

    def end(self, stream: str, step: int, outcome: Outcome) -> None:
        ticket = self.executing.pop((stream, step)).ticket
        self.decide(stream, d.EndAttempt(step, ticket, self.traffic.judged(stream, step, outcome)))

    async def probe(self, visit: Visit, connection: Connection | None) -> None:
        """Send the connection's own probe, and tell the traffic how that ends."""
        self.traffic.probed(visit, await probe(self.runner, visit.run.plan, connection))

    async def _find_key(self, stream: str, effect: d.FindKey) -> None:
        self.decide(stream, await self.runner.find_key(task_before_steps(self.run(stream)), effect.template))

    async def _evaluate(self, stream: str, effect: d.Evaluate) -> None:
        if step := self.step(stream, effect):
            outcome = await self.runner.substitute(task_for(self.run(stream), step), effect.template)
            self.decide(stream, d.Substitute(step.id, step.ticket, outcome))
