"""Replays what leads up to one node of a draft, and stops at the step whose scope is wanted."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

from ...core import commands as c
from ...core import decision as d
from ...core import events as e
from ...core.attempts import Emit
from ...core.run.state import Frame, Run, Step
from ...core.values import NULL, Inline, Row, Value
from ...nodes.catalog import Catalog
from ...runtime.runner import Prepared
from ...runtime.values.data import read, with_rows_as_shown
from ...runtime.values.reader import Reader
from .attempts import RecordedDriver
from .recording import Recording
from .sandbox import Overlay
from .scenes import Scene
from .upstream import Subject, Upstream

_PASSED_OVER = Prepared(outcome=Emit(NULL, port=""))


@dataclass(frozen=True, slots=True)
class Wanted:
    """A recorded bundle of the subject's loops. The draft may bring its item at another position."""

    bundle: tuple[int, ...] = ()
    item: Value | None = None


class Approach(RecordedDriver):
    """The other bundles of the subject's loops are passed over, since no bundle sees another."""

    def __init__(
        self,
        recording: Recording,
        upstream: Upstream,
        subject: Subject,
        wanted: Wanted,
        catalog: Catalog,
        payloads: Overlay,
    ) -> None:
        self.scene: Scene | None = None
        self.has_item = False  # the scene is of the wanted item, and not just at its position
        self.is_exact = False  # no better one can follow
        self.met_item = self.met_subject = False
        self.failure: e.ErrorSettled | None = None  # the last
        self._upstream, self._subject, self._wanted = upstream, subject, wanted
        self._loops = upstream.plan.nodes[subject.node].loops[: len(wanted.bundle)]
        self._begun: dict[int, tuple[Scene, Frame]] = {}  # by step, those whose outcome is awaited
        self._with_item: set[tuple[int, ...]] = set()
        self._reader = Reader(payloads)
        recording.rename({was: name for name, was in upstream.former.items() if was != name})
        super().__init__(recording, upstream.plan, catalog, payloads, assuming=False)

    @property
    def is_over(self) -> bool:
        # Of a run that goes on, nobody knows whether a signal comes before its wait has timed out.
        beyond = not self._recording.run.finished and (self.clock.next_at or 0) > self._recording.last_at
        return self.is_exact or beyond or super().is_over

    async def prepare(self, stream: str, effect: d.Prepare) -> None:
        if (step := self.startable(stream, effect)) is None:
            return
        if step.phase == "main" and not await self._is_wanted(step):
            super().start_attempt(self._run, step, _PASSED_OVER)
        elif why := self._upstream.obstacles.get(step.node.id):
            self._stop_at(step, None, why)
        else:
            await super().prepare(stream, effect)

    async def _is_wanted(self, step: Step) -> bool:
        depth, bundle = len(self._loops), step.frame.bundle
        shared = sum(step.node.loops[: level + 1] == self._loops[: level + 1] for level in range(depth))
        if shared < depth or not depth:
            return bundle[:shared] == self._wanted.bundle[:shared]
        if step.takes_item and len(bundle) == depth and await self._is_the_item(step.frame.item):
            self._with_item.add(bundle)
            self.met_item = True
        return bundle[:depth] == self._wanted.bundle or bundle[:depth] in self._with_item

    async def _is_the_item(self, item: Value | None) -> bool:
        wanted = self._wanted.item
        if item is None or wanted is None or item == wanted:
            return item == wanted
        if isinstance(item, Row) and isinstance(wanted, Row) and item.key == wanted.key:
            return False

        def is_alike() -> bool:
            return bool(self._data(item) == self._data(wanted))

        return is_alike() if type(item) is type(wanted) is Inline else await asyncio.to_thread(is_alike)

    def _data(self, value: Value) -> Any:
        return with_rows_as_shown(read(value, self._reader))

    def start_attempt(self, run: Run, step: Step, prepared: Prepared, *, probe: bool = False) -> None:
        if step.node.id == self._subject.node and step.phase == "main" and not step.question:
            self.met_subject = True
            self._begun[step.id] = Scene.of(run, step, self.payloads), step.frame
        super().start_attempt(run, step, prepared, probe=probe)

    def decide(self, stream: str, request: c.Command | d.Notice) -> d.Decision:
        decision = super().decide(stream, request)
        for body in (event.body for event in decision.events if isinstance(event.body, e.StepEvent)):
            if isinstance(body, e.ErrorSettled):
                self.failure = body
            if begun := self._begun.get(body.step):
                self._consider(*begun, body)
        return decision

    def _consider(self, scene: Scene, frame: Frame, body: e.StepEvent) -> None:
        if self.is_exact or (found := scene.after([body], self._subject)) is None:
            return
        del self._begun[body.step]
        bundle = frame.bundle[: len(self._loops)]
        is_in_place = bundle == self._wanted.bundle
        has_item = self._wanted.item is None or bundle in self._with_item
        self.is_exact = is_in_place and has_item
        if self.is_exact or self.scene is None or (has_item and not self.has_item):
            self.scene = replace(found, bundle=found.bundle and (frame.label or found.bundle))
            self.has_item = has_item
