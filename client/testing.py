"""For tests of nodes and workflows: runs a workflow in memory, where waits and backoffs take no time."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, repeat
from os import PathLike
from typing import Any

from ..compiler.connections import CompiledConnections
from ..compiler.definition import compile_definition, compile_definition_file
from ..compiler.workflow import compile_file, compile_source
from ..core import exact_json
from ..core.attempts import Task
from ..core.clock import SECOND, Instant, to_instant
from ..core.commands import Deploy, DeployConnections, StartRun
from ..core.connection import Connection
from ..core.errors import RefusedError
from ..core.events import RunStatus
from ..core.plan import Action, Plan
from ..core.run.state import Run, Step
from ..log.clock import wall_clock
from ..nodes.catalog import Catalog
from ..nodes.interface import Context, NodeType
from ..operations.answers.events import Event, shown_event
from ..operations.answers.failures import Failure, optional_failure
from ..operations.answers.rows import shown_outputs
from ..operations.answers.values import WHOLE_BYTES, Values
from ..operations.arguments import inputs
from ..operations.wording.narration import narrate
from ..runtime.memory.live import LiveDriver
from ..runtime.secrets.sources import PREFIX, Secrets
from ..service.orders import new_id
from .surroundings import Signal, Surroundings

__all__ = ["TIMEOUT", "Result", "Signal", "in_turn", "run_workflow"]

Source = str | PathLike[str]
"""The text of a file, or its path."""

TIMEOUT = object()
"""The answer of a stub that never answers."""


@dataclass(frozen=True, slots=True)
class Result:
    """How the run ended. `elapsed_seconds` is by the virtual clock.

    `state` and `seen` are as the run has left them, for the next. `refused` has each refusal of a signal.
    """

    status: RunStatus
    outputs: dict[str, Any]
    reason: Failure | None
    handled_errors: int
    incomplete: int
    elapsed_seconds: float
    events: list[Event]
    state: dict[str, Any]
    seen: dict[str, list[str]]
    refused: list[str]

    def attempts(self, node: str) -> list[Event]:
        """The `AttemptStarted` events of a node, each with its `input`, `config` and `idempotencyKey`."""
        return [event for event in self.events if (event["type"], event["node"]) == ("AttemptStarted", node)]

    @property
    def response(self) -> dict[str, Any] | None:
        """What `respond` has given the caller: `{status, headers, body}`."""
        return next((event["response"] for event in self.events if event["type"] == "Responded"), None)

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
    connections: Source | None = None,
    started_at: datetime | None = None,
    signals: Iterable[Signal] = (),
    state: Mapping[str, Any] | None = None,
    seen: Mapping[str, Iterable[str | int]] | None = None,
) -> Result:
    """Run to the end, automatic completions included. Nodes without a stub have their real effects.

    `stubs` are by node id, or `ID.undo` and `ID.confirm`; with `.reconcile` appended, for the question of
    one of those; and as `NAME.probe`, for a connection's probe. Each is an output, an `OnPort`, an exception,
    `TIMEOUT`, or a function of the config and the context that gives one of those.

    A connection that a stubbed step uses never sends its probe. With no stub for that, held steps probe.

    `state` is the workflow's as the run begins. `seen` has the keys that earlier runs claimed, by node id.
    """
    nodes = list(nodes)
    catalog = Catalog(nodes)
    plan, called = _plan(workflow, catalog), [_plan(child, catalog) for child in children]
    named = _connections(connections, catalog, [plan, *called])
    run, began_at = new_id(), to_instant(started_at.astimezone()) if started_at else wall_clock()
    overrides = inputs.variables(plan, vars or {})
    # As if it were deployed with these variables, so that it changes state and claims.
    plan = replace(plan, vars=exact_json.dumps(exact_json.loads(plan.vars) | exact_json.loads(overrides)))
    start = StartRun(
        id=run, workflow=plan.workflow, run=run, revision=plan.revision, vars=overrides, deployed=True
    )
    given = Secrets(environment={PREFIX + name: secret for name, secret in (secrets or {}).items()})
    driver = _StubbedDriver(plan, named, nodes, stubs or {}, given, began_at)
    surroundings = Surroundings(driver, plan, run)
    async with aclosing(driver):
        driver.plans.update({each.revision: each for each in (*called, plan)})
        for child in called:
            driver.deliver(Deploy(id=new_id(), workflow=child.workflow, revision=child.revision))
        payload = await inputs.stored(inputs.taken(input, "the input"), run, driver.payloads)
        await surroundings.set_state(state or {})
        for node, keys in (seen or {}).items():
            surroundings.claim(node, keys)
        for signal in signals:
            await surroundings.plan_signal(signal)
        driver.deliver(replace(start, payload=payload))
        await surroundings.settle()
    ended, values = driver.run(run), Values(driver.payloads, WHOLE_BYTES)
    events = [event for event in driver.events if event.stream == run]
    return Result(
        ended.status,
        shown_outputs(ended.outputs, values),
        optional_failure(ended.error, values),
        ended.handled_errors,
        len(ended.records),
        (events[-1].at - began_at) / SECOND,
        [shown_event(event, values) for event in events],
        surroundings.state(values),
        surroundings.seen(),
        surroundings.refused,
    )


class _StubbedDriver(LiveDriver):
    def __init__(
        self,
        plan: Plan,
        connections: Sequence[Connection],
        nodes: list[NodeType],
        stubs: Mapping[str, Any],
        secrets: Secrets,
        now: Instant,
    ) -> None:
        self._plan, self._stubs = plan, stubs
        catalog, actions = Catalog(nodes), dict(_actions(plan))
        actions |= {f"{each.name}.probe": each.probe for each in connections if each.probe}
        stand_ins = [self._stand_in(name, _stubbed(name, actions, catalog)) for name in stubs]
        super().__init__(Catalog([*nodes, *stand_ins]), secrets, now)
        stubbed = {actions[name].connection for name in stubs}
        safe = tuple(self._with_stubbed_probe(each) if each.name in stubbed else each for each in connections)
        self.deliver(DeployConnections(id=new_id(), connections=safe))

    def _with_stubbed_probe(self, connection: Connection) -> Connection:
        """The real far side knows nothing of an outage that stubs play."""
        name, probe = f"{connection.name}.probe", connection.probe
        return replace(connection, probe=_for_stub(probe, name) if probe and name in self._stubs else None)

    def task(self, run: Run, step: Step) -> Task:
        task = super().task(run, step)
        name = task.node if step.phase == "main" else f"{task.node}.{step.phase}"
        name += ".reconcile" if task.question else ""
        if run.plan is not self._plan or name not in self._stubs:
            return task
        return replace(task, action=_for_stub(task.action, name))

    def _stand_in(self, name: str, declared: NodeType) -> NodeType:
        """The same declaration with another function, so the config is still resolved and checked."""
        stub = self._stubs[name]

        async def answer(config: Any, context: Context) -> Any:
            result = stub(config, context) if callable(stub) else stub
            if inspect.isawaitable(result):
                result = await result
            if result is TIMEOUT:
                self.deadline.reschedule(0)
                await asyncio.Future()
            if isinstance(result, Exception):
                raise result
            return result

        return replace(declared, slug=f"stub:{name}", function=answer, inline=False)


def _plan(source: Source, catalog: Catalog) -> Plan:
    if isinstance(source, str):
        return compile_source(source, "workflow", catalog).plan
    return compile_file(source, catalog).plan


def _connections(source: Source | None, catalog: Catalog, plans: Iterable[Plan]) -> tuple[Connection, ...]:
    connections: tuple[Connection, ...] = ()
    if source is not None:
        if isinstance(source, str):
            compiled = compile_definition(source, "connections", catalog)
        else:
            compiled = compile_definition_file(source, catalog)
        if not isinstance(compiled, CompiledConnections):
            raise RefusedError("`connections` takes a file of connections, but this one is a workflow.")
        connections = compiled.connections
    known = {None, *(each.name for each in connections)}
    for name, action in chain.from_iterable(map(_actions, plans)):
        if action.connection not in known:
            message = f"{name} uses the connection {action.connection!r}. Pass its file as `connections`."
            raise RefusedError(message)
    return connections


def _actions(plan: Plan) -> Iterator[tuple[str, Action]]:
    """Each with the name of its stub."""
    for node in plan.nodes.values():
        for suffix, action in (("", node.action), (".undo", node.undo), (".confirm", node.confirm)):
            if action:
                yield node.id + suffix, action
            if action and action.reconcile:
                yield f"{node.id}{suffix}.reconcile", action.reconcile.action


def _for_stub(action: Action, name: str) -> Action:
    return replace(action, slug=f"stub:{name}")


def _stubbed(name: str, actions: Mapping[str, Action], catalog: Catalog) -> NodeType:
    declared = catalog.get(actions[name].slug) if name in actions else None
    if declared is None:
        raise RefusedError(f"There is nothing called {name!r} to stub. Choose from {', '.join(actions)}.")
    return declared
