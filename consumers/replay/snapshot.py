"""A run as it was after one of its events. It takes no node, secret or network: only `fold`."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from ...core import events as e
from ...core.machine import State
from ...core.run.state import Loop, Run, Step
from ...core.run.step_state import DROPPED, Closed, Failing, InFlight, Parked, Ready, Stopped, Waiting
from ...log.histories import Histories
from ...projections.step_mapping import STATE_AFTER

LISTED_STEPS = 200
"""The most steps that are listed, of those in finished bundles and of the others."""

_SWEEP_EVERY_STEPS = 1000

Kind = tuple[str, e.Phase, str, str | None]
"""A step's node, phase, state and port."""


@dataclass(slots=True)
class SeenStep:
    """A step, with the last event that changed its state."""

    step: Step
    last: e.StepEvent | None = None

    @property
    def state(self) -> str:
        """In the words of the projections, and `ready` for a step that is about to start an attempt."""
        step = self.step
        if step.effect.undone:
            return "undone"
        if isinstance(self.last, e.ErrorCommitted):
            return "committed"
        if isinstance(self.last, e.OutputSupplied):
            return "skipped"
        match step.state:
            case Ready() if step.held:
                return "held"
            case Ready() if step.asks:
                return "asking"
            case Ready(None):
                return "ready"
            case Ready() if isinstance(self.last, e.RetryScheduled):
                return "retrying"
            case InFlight("node" | "key"):
                return "running"
            case Waiting() if step.loop:
                return "running"
            case Ready() | InFlight() | Waiting():
                return "waiting"
            case Failing():
                return "failed"
            case Parked():
                return "parked"
            case Stopped(how) | Closed(how):
                return how

    @property
    def port(self) -> str | None:
        if isinstance(self.last, e.ErrorRouted):
            return "error"
        if self.step.output is None:
            return None
        return "done" if isinstance(self.last, e.LoopFinished) else getattr(self.last, "port", None)

    @property
    def kind(self) -> Kind:
        return self.step.node.id, self.step.phase, self.state, self.port


@dataclass(slots=True)
class Snapshot:
    """`counts` and `bundles` cover all steps, and `steps` only as many as a person would read."""

    run: Run
    event: e.Event
    steps: list[SeenStep]
    counts: Counter[Kind]
    bundles: dict[str, Counter[str]]


class _Bygone:
    """What is kept of the steps that the core has let go of."""

    def __init__(self) -> None:
        self.steps: list[SeenStep] = []
        self.counts: Counter[Kind] = Counter()
        self.bundles: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, seen: SeenStep, *, listed: bool) -> None:
        self.counts[seen.kind] += 1
        if listed:
            self.steps.append(seen)
        if (loop := seen.step.loop) is not None:
            self.bundles[seen.step.node.id].update(loop.tally, total=loop.total)


class _Watcher:
    def __init__(self) -> None:
        self.event: e.Event | None = None
        self._seen: dict[int, SeenStep] = {}
        self._sweep_at = _SWEEP_EVERY_STEPS
        self._run: Run | None = None
        # By outermost loop, since a loop that runs again starts its count afresh.
        self._bygone: defaultdict[int | None, _Bygone] = defaultdict(_Bygone)
        self._loops: dict[int, Loop] = {}

    def __call__(self, event: e.Event, run: State) -> None:
        assert isinstance(run, Run)
        self.event, self._run, body = event, run, event.body
        if not isinstance(body, e.StepEvent):
            return
        if (seen := self._seen.get(body.step)) is None:
            seen = self._seen[body.step] = SeenStep(run.steps[body.step])
        if type(body).__name__ in STATE_AFTER:
            seen.last = body
        if len(self._seen) >= self._sweep_at:
            self._sweep(run)
            self._sweep_at = 2 * len(self._seen) + _SWEEP_EVERY_STEPS

    def _sweep(self, run: Run) -> None:
        for number in [number for number in self._seen if number not in run.steps]:
            seen = self._seen.pop(number)
            if seen.step.state is DROPPED:
                continue
            loops = [frame.loop for frame in seen.step.frame.outwards() if frame.loop]
            if loops:
                self._loops[id(loops[-1])] = loops[-1]
            bygone = self._bygone[id(loops[-1]) if loops else None]
            bygone.add(seen, listed=len(bygone.steps) < LISTED_STEPS)

    def snapshot(self) -> Snapshot:
        run = self._run
        assert run is not None
        assert self.event is not None
        self._sweep(run)
        held = [self._seen.get(step.id) or SeenStep(step) for step in run.steps.values()]
        total = _Bygone()
        for seen in held:
            total.add(seen, listed=False)
        for key, bygone in self._bygone.items():
            if key is None or self._loops[key] in run.root.loops:
                total.counts += bygone.counts
                total.steps += bygone.steps
                for node, tally in bygone.bundles.items():
                    total.bundles[node].update(tally)
        held.sort(key=lambda seen: (bool(seen.step.frame.bundle), seen.step.id not in run.open))
        steps = sorted(held[:LISTED_STEPS] + total.steps[:LISTED_STEPS], key=lambda seen: seen.step.id)
        return Snapshot(run, self.event, steps, total.counts, total.bundles)


async def snapshot(histories: Histories, run: str, seq: int) -> Snapshot:
    watcher = _Watcher()
    state = await histories.run(run, until_seq=seq, watch=watcher)
    if state.keeps_bundles:
        # The fold has started over, so the steps that were seen at first belong to another state.
        watcher = _Watcher()
        await histories.run(run, until_seq=seq, keeps_bundles=True, watch=watcher)
    return watcher.snapshot()
