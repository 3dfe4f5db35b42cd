"""What a corrected item does to the finished steps of its bundle.

One that has no side effect is done over. Any other stays as it is, so whatever read the old item through it
would still get the old data. The core cannot evaluate a step, so this is worked out before the order is sent.
"""

import asyncio
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ..core import events as e
from ..core.attempts import Emit, Fail, Sleep, Task
from ..core.commands import Resume
from ..core.errors import RefusedError
from ..core.graph import follows
from ..core.machine import State, fold
from ..core.plan import OUT, Action, Plan
from ..core.run.corrections import in_graph_order
from ..core.run.state import Run, Step
from ..core.run.tasks import task_for
from ..core.values import Value
from ..log.interface import Payloads
from ..nodes.catalog import ALIASES, BUILT_IN, Catalog
from ..nodes.data import load
from ..nodes.expressions import compile_string, compile_template
from ..nodes.expressions.closures import Path
from ..nodes.runner import Runner
from ..nodes.secrets import Secrets
from .rehearsal import Rehearsal
from .session import Session

_PASSES_INPUT_ON = ("check", "switch", "merge", "wait")


async def recomputed(session: Session, order: Resume, plan: Plan) -> dict[str, Value]:
    """For `Resume.recomputed`. Refused, unless forced, if the old item would still reach what is to run."""
    store, ports = await session.open(), dict[int, str]()

    def note_port(event: e.Event, _: State) -> None:
        if isinstance(body := event.body, e.AttemptSucceeded) and body.port not in (None, OUT):
            ports[body.step] = body.port or OUT

    rehearsal = await Rehearsal.before(store, order, note_port)
    run = rehearsal.run
    old_items = {step.frame: step.frame.item for step in run.steps.values()}
    events = rehearsal.decide(replace(order, force=True), plan)[0].events
    reopened = (event.body for event in events if isinstance(event.body, e.StepReopened))
    outputs: dict[str, Value] = {}
    runner = Runner(session.catalog(), store.payloads, Secrets(session.settings.secrets_folder))
    try:
        for step in [run.steps[body.step] for body in reopened if body.item is not None]:
            bundle = _Bundle(
                run, step, old_items[step.frame], ports, runner, session.catalog(), store.payloads
            )
            outputs |= await bundle.do_over()
            if not order.force and (obstacle := bundle.obstacle(has_input=order.input is not None)):
                raise RefusedError(
                    f"The new item cannot take the place of the old one for {step}: {obstacle}. Nothing has "
                    "changed. Use --force to go on with the outputs that the bundle has.",
                    "needs-force",
                )
    finally:
        await runner.close()
    return outputs


@dataclass(slots=True)
class _Bundle:
    _run: Run
    _corrected: Step
    _old_item: Value | None
    _ports: dict[int, str]  # of the steps that did not leave by `out`
    _runner: Runner
    _catalog: Catalog
    _payloads: Payloads
    _outdated: dict[Step, Step] = field(default_factory=dict)  # each with the step that is the cause
    _objection: str | None = None

    async def do_over(self) -> dict[str, Value]:
        run, frame, outputs = self._run, self._corrected.frame, {}
        finished = [step for step in in_graph_order(run, frame) if step.output is not None]
        tasks = {step: task_for(run, step) for step in finished}
        before = {
            step: replace(task, item=self._old_item, outputs=dict(task.outputs))
            for step, task in tasks.items()
        }
        for step in finished:
            task = replace(task_for(run, step), label=None)
            if step.takes_item and frame.item is not None:
                task = replace(task, input=frame.item)
            paths = _paths(step.action)
            if culprit := self._outdated_by(paths, step):
                self._outdated[step] = culprit
            if await asyncio.to_thread(self._differ, paths, before[step], task):
                if (output := await self._output(step, task)) is None:
                    self._outdated.setdefault(step, step)
                elif output != step.output:
                    outputs[str(step.id)] = output
                    body = e.OutputRecomputed(*step.where, task.input, output)
                    fold(run, e.Event(run.id, run.seq + 1, 0, run.workflow, None, run.passes, body), {})
        return outputs

    def obstacle(self, *, has_input: bool) -> str | None:
        step, plan = self._corrected, self._run.plan
        ahead = follows(plan, ((step.node.id, port) for port in step.node.edges))
        later = {path for name in ahead for path in _paths(plan.nodes[name].action) if path[0] == "nodes"}
        own = _paths(step.action)
        by_name = self._outdated_by(later | {path for path in own if path[0] == "nodes"}, step)
        if self._objection or not (culprit := by_name or (not has_input and self._outdated_by(own, step))):
            return self._objection
        use = "its output is yet to be read" if by_name else "the input comes from it, so correct that too"
        return f"'{culprit.node.id}' was done with the old item and cannot be done over, and {use}"

    async def _output(self, step: Step, task: Task) -> Value | None:
        """None if the step has a side effect, or does not end as it did."""
        declared = self._catalog.get(step.action.slug)
        if step.status != "succeeded" or step.loop or step.child or not (declared and declared.inline):
            return None
        match (await self._runner.prepare(task)).outcome:
            case Emit(output, port) if port == self._ports.get(step.id, OUT):
                return output
            case Sleep():
                return task.input
            case Emit(_, port):
                self._objection = self._objection or f"with it '{step.node.id}' would leave by '{port}'"
            case Fail(error) if error.code == "SECRET_MISSING":
                self._objection = self._objection or (
                    f"'{step.node.id}' is done over where the order is given, and needs a secret that is "
                    "not set there; set it, or use the console or the API"
                )
            case Fail(error):
                self._objection = self._objection or f"with it '{step.node.id}' fails: {error.message}"
        return None

    def _outdated_by(self, paths: Iterable[Path], reader: Step) -> Step | None:
        sources = list(reader.arrivals or [reader.cause])
        for path in paths:
            for step, culprit in self._outdated.items():
                by_name = path[0] == "nodes" and path[1:2] in ((), (step.node.id,))
                if by_name or (path[0] == "input" and step in sources):
                    return culprit
        return None

    def _differ(self, paths: Iterable[Path], old: Task, new: Task) -> bool:
        return any(list(self._read(old, path)) != list(self._read(new, path)) for path in paths)

    def _read(self, task: Task, path: Path) -> Iterator[Any]:
        name, *keys = path
        if name == "nodes":
            names = keys[:1] or sorted(task.outputs)
            values, keys = [task.outputs.get(str(each)) for each in names], keys[1:]
        else:
            values = [task.item if name == "item" else task.input]
        for value in filter(None, values):
            data = load(value, self._payloads)
            for key in keys:
                try:
                    data = data[key]
                except (LookupError, TypeError):
                    break
            yield data


def _paths(action: Action) -> set[Path]:
    """What it reads of the data of its bundle."""
    paths = compile_template(action.config).paths | compile_string(action.idempotency_key or "").paths
    found = {path for path in paths if path[0] in ("item", "input", "nodes")}
    slug = ALIASES.get(action.slug, action.slug)
    calls_with_input = slug == "run-workflow" and "input" not in json.loads(action.config)
    if slug in _PASSES_INPUT_ON or calls_with_input or slug not in BUILT_IN:
        found.add(("input",))
    return found
