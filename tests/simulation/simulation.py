"""One seed: set the scene, let faults and operators loose, let it all settle, and judge what happened."""

import asyncio
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from hashlib import sha256
from types import SimpleNamespace
from unittest.mock import patch

from structlog.testing import capture_logs

from mulligan.consumers.engine import (
    archive,
    backlog,
    gate,
    inbox,
    intake,
    journal,
    launcher,
    loader,
    pacing,
    projector_lag,
)
from mulligan.core import machine
from mulligan.core.commands import RunOrder
from mulligan.core.decision import Notice
from mulligan.core.far_sides import decide as far_sides_decide
from mulligan.core.far_sides import outages, traffic, watch
from mulligan.core.far_sides import state as far_sides
from mulligan.core.run import decider, growth
from mulligan.core.run.state import Run
from mulligan.core.workflow import decide as workflow_decide
from mulligan.core.workflow import scheduler
from mulligan.runtime import attempt
from tests.simulation import checks, feeds
from tests.simulation.broker import Broker
from tests.simulation.cluster import Cluster
from tests.simulation.far_side import FarSide
from tests.simulation.keepers import Keepers
from tests.simulation.loop import LivelockError, ThreadSleeps
from tests.simulation.operators import Operators
from tests.simulation.replay import Replay
from tests.simulation.stores import Payloads, Server
from tests.simulation.world import World

_SEEDS_PER_FAMILY = 3  # they share their workflows, as compiling is slow
_STORM_SECONDS = 30
_SETTLE_SECONDS = 2000  # a long line of runs that take turns needs this much

# Limits that a small simulation would never reach. Each seed shrinks some of them.
_SMALL_LIMITS = [
    (decider, "EVENT_BUDGET", 3),
    (decider, "BUSY_EVENT_BUDGET", 1),
    (workflow_decide, "_EVENTS_PER_SUMMARY", 4),
    (journal, "COMMIT_TARGET_BYTES", 1500),
    (backlog, "MAX_ATTEMPTS_OF_A_RUN", 2),
    (pacing, "MAX_UNHEARD_CALLS", 1),
    (gate, "PLACES", 2),
    (projector_lag, "MAX_LAG_EVENTS", 4),
    (inbox, "MAX_COMMANDS", 2),
    (growth, "MAX_LIVE_CALLS", 3),
    (launcher, "WAVE", 1),
    (backlog, "WAVE", 1),
    (loader, "_STREAMS_PER_LOAD", 2),
    (intake, "_COMMANDS_PER_TURN", 1),
    (intake, "_COMMANDS_PER_COMMIT", 1),
    (loader, "_SPARE_PLANS", 0),
    (archive, "_PENDING_STREAMS", 2),
    (archive, "_SHORT_EVENTS", 5),
    (archive, "PAGE_LIMIT", 7),
    (far_sides_decide, "_EVENTS_PER_SUMMARY", 3),
    (far_sides, "MAX_HOLD_SECONDS", 8),
    (watch, "FAILURES_IN_A_ROW", 2),
]
# In half of the seeds an outage has its whole life within the storm. These go together.
_BRISK = [
    *((module, "CALM_SECONDS", 5) for module in (far_sides, far_sides_decide, watch)),
    *((module, "SILENCE_SECONDS", 25) for module in (far_sides, far_sides_decide, outages)),
    (watch, "_LONGEST_INTERVAL_SECONDS", 4),
    (traffic, "_SWEEP_SECONDS", 3),
]


@dataclass
class Report:
    seed: int
    violations: list[checks.Violation]
    events: Counter
    faults: Counter
    fingerprint: str
    story: list[str] | None


def family_of(seed):
    return seed // _SEEDS_PER_FAMILY


class Simulation:
    def __init__(self, seed, verbose):
        self.world = world = World(seed, verbose)
        self.has_weather = feeds.name_far_sides(family := family_of(seed))
        # What is promised in seconds can be judged only where no fault delays it.
        self._spares_engines = feeds.are_feeds(family) and world.chance.random() < 0.25
        self.payloads = Payloads(world)
        self.replay = Replay(world, self.payloads.durable)
        self.broker = Broker(world, world.chance.choice([1, 2, 2, 3]), self.replay.add)
        self.database = Server()
        self.far_side = FarSide(world, self.has_weather)
        self.cluster = Cluster(world, self.broker, self.database, self.payloads, self.far_side)
        self.operators = Operators(self.cluster, self.replay, family)
        self.keepers = Keepers(self.operators, self.replay, world.chance)
        self.violations = []
        self.logged = []
        self.uncaught = []

    async def play(self):
        world, operators = self.world, self.operators
        for host in self.cluster.hosts:
            host.start()
        if self.has_weather:
            await self.keepers.set_up()
        await operators.set_up()
        world.calm = False
        works = [operators.work()]
        if self._spares_engines:
            world.spare_the_engines()
        else:
            works.append(self.cluster.suffer())
        if self.has_weather:
            works += self.far_side.weather.change(), self.keepers.work()
        storm = list(map(operators.process.spawn, works))
        for _ in range(10 if world.mild and world.chance.random() < 0.3 else 5):
            await asyncio.sleep(_STORM_SECONDS / 5)
            self.violations += checks.judge(
                self, checks.AT_ANY_TIME if world.chance.random() < 0.2 else checks.LIVE
            )
        for task in storm:
            if task.done():
                task.result()
            task.cancel()
        self.cluster.calm_down()
        if not await self._settles(checks.SCHEDULES_ON_TIME):
            return
        await self.keepers.lift_holds()
        await operators.end_schedules()
        if await self._settles(checks.AT_REST) and self.replay.far_sides.outages:
            self.cluster.skip(far_sides.SILENCE_SECONDS)
            await self._settles([*checks.OUTAGES_OVER, *checks.AT_REST])

    async def _settles(self, conditions):
        for _ in range(_SETTLE_SECONDS // 2):
            await asyncio.sleep(2)
            if next(checks.judge(self, conditions), None) is None:
                return True
            if self.violations or self.cluster.deaths or self.replay.unfoldable:
                break
        self.violations += checks.judge(self, conditions)
        return False

    def note_uncaught(self, loop, context):
        # The other reports come whenever garbage is collected, of errors that nobody was left to hear.
        if "handle" in context:
            self.uncaught.append(repr(context["exception"]))

    async def end(self):
        for host in self.cluster.hosts:
            host.start = lambda: None
            host.process.kill()
        self.operators.process.kill()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=1)


def _fallible(world, replay, decide):
    """A run's decision fails when it has already changed the state."""

    def fallibly(state, request, moment):
        decided = decide(state, request, moment)
        harms_only_the_run = isinstance(state, Run) and isinstance(request, Notice | RunOrder)
        if harms_only_the_run and world.strikes("deciding raises"):
            raise RuntimeError("simulated")
        replay.note_decided(decided[1].events)
        return decided

    return fallibly


def _thread_sleeps(seconds):
    raise ThreadSleeps(seconds)


def simulate(seed, verbose=False):
    simulation = Simulation(seed, verbose)
    world, loop = simulation.world, simulation.world.loop
    loop.set_exception_handler(simulation.note_uncaught)
    with ExitStack() as stack:
        stack.callback(loop.close)
        simulation.logged = stack.enter_context(capture_logs())
        stack.enter_context(patch.object(attempt, "time", SimpleNamespace(sleep=_thread_sleeps)))
        stack.enter_context(patch.object(attempt._logger, "disabled", True))
        stack.enter_context(
            patch.object(machine, "decide", _fallible(world, simulation.replay, machine.decide))
        )
        stack.enter_context(patch.multiple(scheduler, MAX_CATCH_UP=3, MAX_SINGLE_MISSED=2))
        shrunk = [limit for limit in _SMALL_LIMITS if world.chance.random() < 0.3]
        for module, name, value in shrunk + world.chance.choice([[], _BRISK]):
            world.tell(f"{name} is {value}")
            stack.enter_context(patch.object(module, name, value))
        try:
            loop.run_until_complete(simulation.play())
        except LivelockError as error:
            simulation.violations.append(checks.Violation(10, str(error)))
        simulation.violations += checks.judge(simulation, checks.AT_THE_END)
        entries = simulation.replay.entries
        report = Report(
            seed,
            list(dict.fromkeys(simulation.violations)),
            Counter(type(entry.body).__name__ for entry in entries),
            Counter(world.faults),
            sha256(b"".join(entry.data for entry in entries)).hexdigest()[:16],
            world.story and list(world.story),
        )
        loop.run_until_complete(simulation.end())
    return report
