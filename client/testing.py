"""For tests of nodes and workflows: runs a workflow in memory, where waits and backoffs take no time."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, repeat
from os import PathLike
from typing import Any

from ..core.attempts import Task
from ..core.clock import SECOND, to_instant
from ..core.commands import Deploy, StartRun
from ..core.errors import RefusedError
from ..core.events import RunStatus
from ..core.plan import Plan
from ..core.run.state import Run, Step
from ..log.clock import wall_clock
from ..nodes.catalog import Catalog
from ..nodes.compiler import compile_file, compile_source
from ..nodes.interface import Context, NodeType
from ..nodes.secrets import PREFIX, Secrets
from . import inputs, views
from .narration import narrate
from .session import new_id
from .shapes import Event, Failure
from .simulation import Simulation
from .values import WHOLE_BYTES, Values

__all__ = ["TIMEOUT", "Result", "in_turn", "run_workflow"]

Source = str | PathLike[str]
"""The text of a workflow file, or its path."""

TIMEOUT = object()
"""The answer of a stub that never answers."""


@dataclass(frozen=True, slots=True)
class Result:
    """How the run ended. `elapsed_seconds` is by the virtual clock."""

    status: RunStatus
    outputs: dict[str, Any]
    reason: Failure | None
    handled_errors: int
    incomplete: int
    elapsed_seconds: float
    events: list[Event]

    def attempts(self, node: str) -> list[Event]:
        """The `AttemptStarted` events of a node, each with its `input`, `config` and `idempotencyKey`."""
        return [event for event in self.events if (event["type"], event["node"]) == ("AttemptStarted", node)]

    @property
    def story(self) -> str:
        """The history in sentences, for the message of a failing assertion."""
        return "\n".join(sentence.text for sentence in map(narrate, self.events) if not sentence.routine)


def in_turn(*answers: Any) -> Callable[[Any, Context], Any]:
    """A stub that gives each answer to one attempt, and the last to all further ones."""
    remaining = chain(answers, repeat(answers[-1]))
    return lambda config, context: next(remaining)


async def run_workflow(
    workflow: Source,
    input: Any = None,
    *,
    nodes: Iterable[NodeType] = (),
    stubs: Mapping[str, Any] | None = None,
    vars: Mapping[str, Any] | None = None,
    secrets: Mapping[str, str] | None = None,
    children: Iterable[Source] = (),
    started_at: datetime | None = None,
) -> Result:
    """Run to the end, automatic completions included. Nodes without a stub have their real effects.

    `stubs` are by node id, or `ID.undo` and `ID.confirm`. Each is an output, an `OnPort`, an exception,
    `TIMEOUT`, or a function of the config and the context that gives one of those.
    """
    nodes, stubs = list(nodes), stubs or {}
    catalog = Catalog(nodes)
    plan, called = _plan(workflow, catalog), [_plan(child, catalog) for child in children]
    stand_ins = {
        name: _stand_in(name, _stubbed(name, plan, catalog), stub, lambda: simulation.time_out())
        for name, stub in stubs.items()
    }

    def route(run: Run, step: Step, task: Task) -> Task:
        name = task.node if step.phase == "main" else f"{task.node}.{step.phase}"
        if run.plan is not plan or name not in stand_ins:
            return task
        return replace(task, action=replace(task.action, slug=stand_ins[name].slug))

    run, began_at = new_id(), to_instant(started_at.astimezone()) if started_at else wall_clock()
    start = StartRun(
        id=run,
        workflow=plan.workflow,
        run=run,
        revision=plan.revision,
        vars=inputs.variables(plan, vars or {}),
    )
    given = Secrets(environment={PREFIX + name: secret for name, secret in (secrets or {}).items()})
    simulation = Simulation(Catalog([*nodes, *stand_ins.values()]), given, began_at, route)
    try:
        simulation.plans.update({each.revision: each for each in (*called, plan)})
        for child in called:
            deploy = Deploy(id=new_id(), workflow=child.workflow, revision=child.revision)
            simulation.decide(deploy.stream, deploy)
        payload = await inputs.stored(inputs.taken(input, "the input"), run, simulation.payloads)
        simulation.decide(run, replace(start, payload=payload))
        await simulation.settle(run)
    finally:
        await simulation.close()
    return _result(simulation, run, (simulation.now - began_at) / SECOND)


def _plan(source: Source, catalog: Catalog) -> Plan:
    if isinstance(source, str):
        return compile_source(source, "workflow", catalog).plan
    return compile_file(source, catalog).plan


def _stubbed(name: str, plan: Plan, catalog: Catalog) -> NodeType:
    actions = {
        node.id + suffix: action
        for node in plan.nodes.values()
        for suffix, action in (("", node.action), (".undo", node.undo), (".confirm", node.confirm))
        if action
    }
    declared = catalog.get(actions[name].slug) if name in actions else None
    if declared is None:
        raise RefusedError(f"There is nothing called {name!r} to stub. Choose from {', '.join(actions)}.")
    return declared


def _stand_in(name: str, declared: NodeType, stub: Any, time_out: Callable[[], None]) -> NodeType:
    """The same declaration with another function, so the config is still resolved and checked."""

    async def answer(config: Any, context: Context) -> Any:
        result = stub(config, context) if callable(stub) else stub
        if inspect.isawaitable(result):
            result = await result
        if result is TIMEOUT:
            time_out()
            await asyncio.Future()
        if isinstance(result, Exception):
            raise result
        return result

    return replace(declared, slug=f"stub:{name}", function=answer, inline=False)


def _result(simulation: Simulation, run: str, elapsed_seconds: float) -> Result:
    state, values = simulation.states[run], Values(simulation.payloads, WHOLE_BYTES)
    assert isinstance(state, Run)
    return Result(
        state.status,
        views.outputs(state.outputs, values),
        views.failure(state.error, values) if state.error else None,
        state.handled_errors,
        len(state.records),
        elapsed_seconds,
        [views.event(event, values) for event in simulation.events if event.stream == run],
    )
