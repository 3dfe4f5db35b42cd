"""The facts of a resume that take a runner: steps done over with a corrected item, and idempotency keys."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ...core import events as e
from ...core.attempts import ClaimKey, Emit, Fail, Respond, Sleep, StageState, Task
from ...core.commands import Resume
from ...core.machine import fold
from ...core.plan import OUT, Action
from ...core.run.resume import items
from ...core.run.state import Frame, Run, Step
from ...core.run.step_state import DROPPED
from ...core.run.tasks import task_for
from ...core.values import Value
from ...expressions.closures import Path
from ...expressions.links import linked_signal
from ...expressions.template import compile_string, compile_template
from ...log.interface import Payloads
from ...nodes.catalog import Catalog, uses_input
from ...runtime.runner import Runner
from ...runtime.values.data import load
from ...service.secrets import secrets_of
from ...service.session import Session
from .rehearsal import Rehearsal

_Resume = TypeVar("_Resume", bound=Resume)

_PASSES_INPUT_ON = ("check", "switch", "merge", "wait", "respond", "skip-seen", "set-state")


async def with_new_item(
    session: Session, order: _Resume, rehearsal: Rehearsal, old_items: Mapping[Frame, Value | None]
) -> _Resume:
    """For `core.run.resume.items`. The rehearsal has decided on the order, so it has the new item."""
    store = await session.open()
    run, catalog, payloads = rehearsal.run, session.catalog(), store.payloads
    async with aclosing(Runner(catalog, payloads, secrets_of(session.settings))) as runner:
        bundles = _Bundles(rehearsal, runner, catalog, payloads)
        for frame, old_item in old_items.items():
            await bundles.do_over(frame, old_item)
    reads = {name: _reads(node.action) for name, node in run.plan.nodes.items()}
    for name, revision in await store.projections.runs.revisions_below(run.id):
        if name in reads and (await store.revision(revision)).plan.signals:
            reads[name] += (items.ASKING_CHILD,)
    return replace(
        order, recomputed=bundles.outputs, restaged=bundles.restaged, outdated=bundles.outdated, reads=reads
    )


@dataclass(slots=True)
class _Bundles:
    _rehearsal: Rehearsal
    _runner: Runner
    _catalog: Catalog
    _payloads: Payloads
    outputs: dict[str, Value] = field(default_factory=dict)
    restaged: dict[str, dict[str, Value]] = field(default_factory=dict)
    outdated: dict[str, str] = field(default_factory=dict)

    async def do_over(self, frame: Frame, old_item: Value | None) -> None:
        run = self._rehearsal.run
        tasks = {step: task_for(run, step) for step in items.finished_steps(run.plan, frame)}
        before = {step: replace(old, item=old_item, outputs=dict(old.outputs)) for step, old in tasks.items()}
        for step, old in before.items():
            task = replace(task_for(run, step), label=None)
            if step.takes_item and frame.item is not None:
                task = replace(task, input=frame.item)
            if not await asyncio.to_thread(self._differ, _paths(step.action), old, task):
                continue
            if isinstance(output := await self._output(step, task), str):
                self.outdated[str(step.id)] = output
            elif output != step.output:
                self.outputs[str(step.id)] = output
                body = e.OutputRecomputed(*step.where, task.input, output)
                fold(run, e.Event(run.id, run.seq + 1, 0, run.workflow, None, run.passes, body), {})

    async def _output(self, step: Step, task: Task) -> Value | str:
        """A text if the step does not end as it did, and an empty one if it has a side effect."""
        name, declared = step.node.id, self._catalog.get(step.action.slug)
        if not (items.can_be_done_over(step) and declared and declared.inline):
            return ""
        match (await self._runner.prepare(task)).outcome:
            case Emit(output, port) if port == self._rehearsal.ports.get(step.id, OUT):
                return output
            case Sleep() | Respond():
                return task.input
            case ClaimKey(key) if step.claim is not None and step.claim.key == key:
                return task.input
            case ClaimKey():
                return (
                    f"'{name}' has not claimed its key, so a later run would take it for new and do its work "
                    "again; discard the record instead, and let that run do it"
                )
            case StageState(values):
                self.restaged[str(step.id)] = values
                return task.input
            case Emit(_, port):
                return f"with it '{name}' would leave by '{port}'"
            case Fail(error) if error.code == "SECRET_MISSING":
                return (
                    f"'{name}' is done over where the order is given, and needs a secret that is "
                    "not set there; set it, or use the console or the API"
                )
            case Fail(error):
                return f"with it '{name}' fails: {error.message}"
        return ""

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


def _reads(action: Action) -> tuple[str, ...]:
    sources = {_source(path) for path in _paths(action) if path[0] != "item"}
    if any(map(linked_signal, compile_template(action.config).secrets)):
        sources.add(items.LINK)
    return tuple(sorted(sources))


def _source(path: Path) -> str:
    return ".".join(map(str, path[: 2 if path[0] == "nodes" else 1]))


def _paths(action: Action) -> set[Path]:
    """What it reads of the data of its bundle."""
    paths = compile_template(action.config).paths | compile_string(action.idempotency_key or "").paths
    if question := action.reconcile:
        readings = (compile_template(each).paths for each in (question.found, question.output) if each)
        paths = paths.union(_paths(question.action), *readings)
    found = {path for path in paths if path[0] in ("item", "input", "nodes")}
    if action.slug in _PASSES_INPUT_ON or uses_input(action):
        found.add(("input",))
    return found


async def new_keys(session: Session, run: Run, steps: Iterable[Step], *, edited: bool) -> dict[str, str]:
    """The keys that the steps would send, for `Resume.keys`. `run` is as the order leaves it."""
    secrets = secrets_of(session.settings)  # a key may be a digest of masked data
    keys = {}
    async with aclosing(Runner(Catalog(), (await session.open()).payloads, secrets)) as runner:
        for step in steps:
            if step.action.idempotency_key is None or (edited and _awaits_new_data(step)):
                continue
            # A key depends on no config, so a node that needs no secret, plugin or connection stands in.
            action = replace(step.action, slug="set", config='{"value":null}', version=1, connection=None)
            task = replace(task_for(run, step), action=action, label=None, question=None)
            if (key := (runner.prepare_now(task) or await runner.prepare(task)).key) is not None:
                keys[str(step.id)] = key
    return keys


def _awaits_new_data(step: Step) -> bool:
    """Whether its key is made from the output of steps that run again, which nobody can know yet."""
    names = compile_string(step.action.idempotency_key or "").names
    return step.state is DROPPED and not names.isdisjoint(("input", "nodes"))
