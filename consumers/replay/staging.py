"""Finds the scene of a draft's step on a past run: as recorded or, if that would mislead, by a replay."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from itertools import takewhile

from ...core import events as e
from ...core.plan import Plan
from ...core.run.tasks import task_before_steps
from ...log.histories import Histories
from ...log.interface import Payloads
from ...nodes.catalog import Catalog
from ...projections.incomplete import Incomplete
from ...projections.paging import every
from ...projections.runs import Run as RunRow
from ...projections.steps import Step as StepRow
from ...projections.steps import StepFilter
from ...projections.store import Projections
from .approach import Approach, Wanted
from .comparison import Place
from .connections import Connections
from .recording import Recording
from .sandbox import Overlay
from .scenes import Scene, UnknownError, outcome_in
from .trial import play
from .upstream import Subject, Upstream

_FATES = {"is parked": ("parked",), "failed": ("failed", "ignored", "substituted", "discarded")}
_STEPS_SEARCHED = 20
_EVENTS_AHEAD = 1000
"""A replay is first tried on the history up to so many events past the wanted step, which mostly does."""

_LACKS = {
    "error": "did not fail in that run, so there is no `error`",
    "response": "left no `response` in that run: only one that let it go on is kept",
    "result": "did not ask the far side in that run, so there is no `result`",
    "output": "did not succeed in that run, so it has no output",
}


@dataclass(frozen=True, slots=True)
class Stage:
    """A past run, and what it is read from."""

    run: RunRow
    plan: Plan
    projections: Projections
    histories: Histories
    payloads: Payloads
    catalog: Catalog
    connections: Callable[[], Awaitable[Connections]]

    async def scene_before_steps(self) -> Scene:
        """As the run began its work."""
        first = await self.projections.events.page(self.run.id, types=[e.AttemptStarted.__name__], limit=1)
        run = await self.histories.run(
            self.run.id, until_seq=next((each.seq for each in first["items"]), None)
        )
        return Scene(replace(task_before_steps(run), state=run.remembered), self.payloads)

    async def scene(self, subject: Subject, upstream: Upstream, record: Incomplete | None) -> Scene:
        """Or `UnknownError`."""
        if upstream.is_as_recorded:
            return await self._recorded(subject, upstream, record)
        source: Incomplete | StepRow | None = record
        fate = _fate_of(record)
        if record is None and subject.node in upstream.former:
            async with aclosing(self._steps(upstream.former[subject.node], subject.phase, ())) as steps:
                first = await anext(steps, None)
            if first and first[1]:
                source, fate = first
        try:
            return await self._replayed(subject, upstream, source, fate)
        except UnknownError:
            if record or not (source and source.bundle):
                raise
        return await self._replayed(subject, upstream, None, None)

    def _shared_bundle(self, source: Incomplete | StepRow, loops: list[str | None]) -> tuple[int, ...]:
        """The part of its bundle that is of these recorded loops."""
        own = self.plan.nodes[source.node].loops if source.node in self.plan.nodes else ()
        return source.bundle[
            : len(list(takewhile(lambda two: two[0] == two[1], zip(own, loops, strict=False))))
        ]

    async def _steps(
        self, node: str, phase: e.Phase, within: tuple[int, ...]
    ) -> AsyncGenerator[tuple[StepRow, str | None], None]:
        """Those that failed come first, each with its fate. An undo or a confirm may never have run."""
        bundle = within if len(within) == len(self.plan.nodes[node].loops) else None
        for each_phase in dict.fromkeys((phase, "main")):
            for fate, statuses in (*_FATES.items(), (None, ())):
                only = StepFilter(node=node, phase=each_phase, statuses=statuses, bundle=bundle)
                async for step in self._first(only, within):
                    yield step, fate

    async def _first(self, only: StepFilter, within: tuple[int, ...]) -> AsyncGenerator[StepRow, None]:
        found, cursor = 0, None
        while found < _STEPS_SEARCHED:
            page = await self.projections.steps.page(self.run.id, only, limit=100, cursor=cursor)
            for step in page["items"]:
                if step.bundle[: len(within)] == within and step.state != "superseded":
                    found += 1
                    yield step
            if (cursor := page["cursor"]) is None:
                return

    async def _events_of(self, step: int) -> list[e.Event]:
        kinds = e.AttemptStarted, e.AttemptSucceeded, e.LoopStarted, e.LoopFinished, e.QuestionAnswered
        types = [kind.__name__ for kind in (*kinds, e.StepHeld, *e.ErrorSettled.__subclasses__())]
        return [
            each async for each in every(self.projections.events.page, self.run.id, step=step, types=types)
        ]

    async def _recorded(self, subject: Subject, upstream: Upstream, record: Incomplete | None) -> Scene:
        node, was_reached = upstream.former[subject.node], False
        within = self._shared_bundle(record, [*self.plan.nodes[node].loops]) if record else ()
        async with aclosing(self._steps(node, subject.phase, within)) as steps:
            async for row, fate in steps:
                was_reached, events = True, await self._events_of(row.id)
                # The step of an undo has been given its output already.
                own = (
                    replace(subject, need=None)
                    if row.phase != "main" and subject.need == "output"
                    else subject
                )
                bodies = [each.body for each in events]
                is_its_question = own.need != "result" or row.phase == subject.phase
                if not events or (own.need and not (is_its_question and outcome_in(bodies, own.need))):
                    continue
                starts = [each for each in events if isinstance(each.body, e.AttemptStarted)]
                run = await self.histories.run(self.run.id, until_seq=(starts or events)[-1].seq)
                scene = Scene.of(run, run.steps[row.id], self.payloads).after(bodies, own)
                assert scene is not None
                if node in scene.task.outputs:
                    outputs = {**scene.task.outputs, subject.node: scene.task.outputs[node]}
                    scene = replace(scene, task=replace(scene.task, outputs=outputs))
                return replace(scene, fate=fate or (_fate_of(record) if within else None))
        raise self._lacking(subject, was_reached, bool(within))

    async def _replayed(
        self, subject: Subject, upstream: Upstream, source: Incomplete | StepRow | None, fate: str | None
    ) -> Scene:
        loops = [upstream.former.get(loop) for loop in upstream.plan.nodes[subject.node].loops]
        bundle = self._shared_bundle(source, loops) if source else ()
        seen = (
            await self._events_of(source.step if isinstance(source, Incomplete) else source.id)
            if source
            else []
        )
        soon = _EVENTS_AHEAD + (seen[0].seq if seen and bundle else 0)
        for until_seq in (soon, None) if soon < self.run.seq else (None,):
            recording = await Recording.of(self.histories, self.run.id, await self.connections(), until_seq)
            item = None
            if source and bundle and bundle == source.bundle:
                item = recording.item_at(Place(source.node, bundle, source.phase))
            wanted, payloads = Wanted(bundle, item), Overlay(self.payloads)
            approach = Approach(recording, upstream, subject, wanted, self.catalog, payloads)
            stop = (await play(recording, approach)).unanswered
            if approach.is_exact:
                break
        if approach.scene and (approach.has_item or not approach.met_item):
            is_that_one = approach.has_item and source is not None and bundle == source.bundle
            return replace(approach.scene, fate=fate if is_that_one else None)
        if stop and (self.run.finished or stop.request or stop.place.node in upstream.obstacles):
            raise UnknownError(f"The replay of that run stops at '{stop.place.node}': {stop.why}.")
        if (failure := approach.failure) and not approach.met_subject:
            raise UnknownError(f"It is not reached, since '{failure.node}' fails: {failure.error.message}")
        raise self._lacking(subject, approach.met_subject, bool(bundle))

    def _lacking(self, subject: Subject, was_reached: bool, in_bundle: bool) -> UnknownError:
        if not self.run.finished:
            return UnknownError("That run is still at work, and has not got so far.")
        if was_reached and subject.need:
            return UnknownError(f"'{subject.node}' {_LACKS[subject.need]}.")
        return UnknownError(f"'{subject.node}' is not reached in that {'bundle' if in_bundle else 'run'}.")


def _fate_of(record: Incomplete | None) -> str | None:
    if record is None:
        return None
    return "failed" if record.closed_at else "is parked"
