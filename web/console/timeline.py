"""Steps as rows of bars on one time axis: attempts, the waits between them, and timeouts."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ...client.narration import duration
from ...core.clock import SECOND, Instant
from ...projections.moments import STATE_AFTER, Mark
from ...projections.steps import Step
from .states import ENDINGS

MARKS_OF_A_STEP = 150

_OPENINGS = {"AttemptStarted": "running", "RetryScheduled": "backoff", "LoopStarted": "loop"}
_OPENINGS |= dict.fromkeys(("WaitStarted", "ChildRequested"), "wait")
_WAITS = {"backoff": "Backoff", "wait": "Waiting", "loop": "Running its bundles", "more": "Further attempts"}
_FOLDED_SHARE = 0.06


@dataclass(slots=True)
class Bar:
    """`left` and `width` are percentages."""

    kind: str
    attempt: int | None
    seq: int
    began_at: Instant
    ended_at: Instant
    left: float = 0.0
    width: float = 0.0

    @property
    def title(self) -> str:
        what = _WAITS.get(self.kind) or f"Attempt {self.attempt} {self.kind.replace('-', ' ')}"
        return f"{what}: {duration((self.ended_at - self.began_at) / SECOND)}"


@dataclass(frozen=True, slots=True)
class Lane:
    step: Step
    state: str
    bars: list[Bar]


class Timeline:
    """A long stretch in which nothing happens, as before a resume, is folded to a narrow gap.

    With `through`, each lane has its state after that event. `end` closes the bars that are still open.
    """

    def __init__(
        self, steps: Sequence[Step], marks: Sequence[Mark], end: Instant, through: int | None
    ) -> None:
        by_step = {step: list(own) for step, own in groupby(marks, lambda mark: mark.step)}
        self.lanes = [_lane(step, by_step.get(step.id, []), end, through) for step in steps]
        bars = sorted((bar for lane in self.lanes for bar in lane.bars), key=lambda bar: bar.began_at)
        self.setbacks = [mark.seq for mark in marks if ENDINGS.get(mark.type, "succeeded") != "succeeded"]
        self._knots: list[tuple[Instant, float]] = [(bars[0].began_at if bars else end, 0.0)]
        self.folds: list[tuple[float, float, str]] = []
        self._scale(bars)
        for bar in bars:
            bar.left = self.percent(bar.began_at)
            bar.width = round(self.percent(bar.ended_at) - bar.left, 3)

    def _scale(self, bars: Sequence[Bar]) -> None:
        stretches = [[self._knots[0][0]] * 2]
        for bar in bars:
            if bar.began_at > stretches[-1][1]:
                stretches.append([bar.began_at, bar.ended_at])
            stretches[-1][1] = max(stretches[-1][1], bar.ended_at)
        busy = max(1, sum(end - start for start, end in stretches))
        folded = []
        for start, end in stretches:
            last_at, length = self._knots[-1]
            if start - last_at > max(busy, SECOND):
                folded.append((last_at, start))
                length += busy * _FOLDED_SHARE
            else:
                length += start - last_at
            self._knots += [(start, length), (end, length + end - start)]
        for start, end in folded:
            left = self.percent(start)
            self.folds.append((left, self.percent(end) - left, duration((end - start) / SECOND)))

    def percent(self, at: Instant) -> float:
        knots = self._knots
        index = bisect_right(knots, at, key=lambda knot: knot[0])
        if index in (0, len(knots)):
            return 99.0 if index and knots[-1][1] else 0.0
        (start, before), (end, after) = knots[index - 1], knots[index]
        return round(99 * (before + (after - before) * (at - start) / (end - start)) / knots[-1][1], 3)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round times since the first bar, as far as the axis is unbroken."""
        origin = self._knots[0][0]
        span = (self._knots[-1][1] or 1) / SECOND
        widths = [0.001 * factor * 10**power for power in range(5) for factor in (1, 2, 5)][:-1]
        widths += [60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400, 7 * 86_400]
        width = next((each for each in widths if span / each <= 6), span / 5)
        limit = min(self.folds[0][0] - 6 if self.folds else 97, 97)
        places = [(self.percent(origin + round(n * width * SECOND)), n * width) for n in range(1, 7)]
        return [(0, "0"), *((left, duration(seconds)) for left, seconds in places if 0 < left < limit)]


def _lane(step: Step, marks: Sequence[Mark], end: Instant, through: int | None) -> Lane:
    bars: list[Bar] = []
    current: Bar | None = None
    state = step.state if through is None else "idle"
    for mark in marks:
        if mark.type not in STATE_AFTER:
            continue
        if through is not None and mark.seq <= through:
            state = STATE_AFTER[mark.type]
        if current is not None:
            current.ended_at = max(mark.at, current.began_at)
            if current.kind == "running":
                current.kind = ENDINGS.get(mark.type, "succeeded")
        current = None
        if kind := _OPENINGS.get(mark.type):
            current = Bar(kind, mark.attempt, mark.seq, mark.at, max(mark.at, step.finished_at or end))
            bars.append(current)
    if len(marks) >= MARKS_OF_A_STEP:
        last = marks[-1]
        rest = Bar("more", None, last.seq, last.at, max(last.at, step.finished_at or end))
        bars = [bar for bar in bars if bar is not current] + [rest]
    return Lane(step, state, bars)
