"""Steps as rows of bars on one time axis: attempts, questions, and the waits and holds between them."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.clock import SECOND, Instant
from ...operations.runs.steps import CHANGES_OF_A_STEP, Change, Step
from ...operations.wording.narration import duration
from ...operations.wording.phrases import instant
from .states import ENDINGS, look

_OPENINGS = {"AttemptStarted": "running", "RetryScheduled": "backoff", "LoopStarted": "loop"}
_OPENINGS |= dict.fromkeys(("WaitStarted", "ChildRequested", "QuestionScheduled", "ClaimRequested"), "wait")
_OPENINGS |= {"StepHeld": "held", "QuestionAsked": "asking", "SignalAwaited": "signal"}
_WAITS = {"backoff": "Backoff", "wait": "Waiting", "loop": "Running its bundles", "more": "Further attempts"}
_WAITS |= {"held": "Held", "signal": "Waiting for a signal"}
_QUESTIONS = ("asking", "found", "not-found", "unanswered")
_SETBACKS = ENDINGS.keys() - {"AttemptSucceeded"}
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
    probe: bool = False
    excused: bool = False

    @property
    def is_wait(self) -> bool:
        return self.kind in _WAITS

    @property
    def is_question(self) -> bool:
        return self.kind in _QUESTIONS

    @property
    def title(self) -> str:
        if self.is_question:
            what = f"Question about attempt {self.attempt}, {look(self.kind).word}"
        else:
            what = _WAITS.get(self.kind) or f"Attempt {self.attempt} {look(self.kind).word}"
        what += ", a probe" * self.probe + ", not counted" * self.excused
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

    def __init__(self, steps: Sequence[Step], end: Instant, through: int | None) -> None:
        self.lanes = [_lane(step, end, through) for step in steps]
        bars = sorted((bar for lane in self.lanes for bar in lane.bars), key=lambda bar: bar.began_at)
        self.bars = bars
        changes = (change for step in steps for change in step["changes"])
        self.setbacks = [change["seq"] for change in changes if change["type"] in _SETBACKS]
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
            self._knots += [(start, length), (end, length + (end - start))]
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


def _lane(step: Step, end: Instant, through: int | None) -> Lane:
    bars: list[Bar] = []
    current: Bar | None = None
    held = False
    state = step["state"] if through is None else "idle"
    changes, over_at = step["changes"], instant(step["finishedAt"]) if step["finishedAt"] else end
    for change in changes:
        at = instant(change["at"])
        if change["state"] is None:
            continue
        if through is not None and change["seq"] <= through:
            state = change["state"]
        held = {"StepHeld": True, "StepReleased": False}.get(change["type"], held)
        if current is not None and current.probe and change["type"] == "StepReleased":
            continue  # the ending of the probe comes next
        if current is not None:
            current.ended_at, current.kind = max(at, current.began_at), _ended(current.kind, change)
        if change["excuse"] and bars:
            bars[-1].excused = True
        current = None
        if kind := _OPENINGS.get(change["type"]):
            kind = "held" if held and kind in _WAITS else kind
            probe = held and kind != "held"
            current = Bar(kind, change["attempt"], change["seq"], at, max(at, over_at), probe=probe)
            bars.append(current)
    if len(changes) >= CHANGES_OF_A_STEP:
        last, at = changes[-1], instant(changes[-1]["at"])
        rest = Bar("more", None, last["seq"], at, max(at, over_at))
        bars = [bar for bar in bars if bar is not current] + [rest]
    return Lane(step, state, bars)


def _ended(kind: str, change: Change) -> str:
    if kind == "asking" and change["type"] == "QuestionAnswered":
        return "found" if change["state"] == "succeeded" else "not-found"
    return {"running": ENDINGS.get(change["type"], "succeeded"), "asking": "unanswered"}.get(kind, kind)
