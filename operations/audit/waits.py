"""What a run has waited for and asked, summed up for its report, which cannot list every step."""

from collections import Counter
from dataclasses import dataclass, field

from ...core import events as e
from ...core.clock import SECOND, Instant
from ..wording.narration import far_side_name, step_name

LISTED = 50


@dataclass(slots=True)
class Holding:
    """All holds of one node at one far side, for one reason."""

    first_at: Instant
    last_at: Instant = 0
    holds: int = 0
    still_held: int = 0
    gave_up: int = 0
    longest_seconds: float = 0.0


@dataclass(slots=True)
class Waits:
    holdings: dict[tuple[str, str, str], Holding] = field(default_factory=dict)  # by node, place and reason
    unlisted_holds: int = 0
    probes: int = 0
    excused: int = 0
    answers: Counter[bool] = field(default_factory=Counter)
    _held: dict[int, tuple[Holding, Instant]] = field(default_factory=dict)

    def add(self, event: e.Event) -> None:
        match body := event.body:
            case e.StepHeld():
                self._end(body.step, event.at, gave_up=False)
                self._begin(body, event.at)
            case e.StepReleased():
                self._end(body.step, event.at, gave_up=body.why == "gave-up")
            case e.AttemptStarted():
                self.probes += body.probe
            case e.RetryScheduled():
                self.excused += body.excuse is not None
            case e.QuestionAnswered():
                self.answers[body.found] += 1

    def _begin(self, body: e.StepHeld, at: Instant) -> None:
        key = step_name(body.node, (), body.phase), far_side_name(body.far_side, body.connection), body.why
        if key not in self.holdings and len(self.holdings) == LISTED:
            self.unlisted_holds += 1
            return
        holding = self.holdings.setdefault(key, Holding(at))
        holding.holds += 1
        holding.still_held += 1
        self._held[body.step] = holding, at

    def _end(self, step: int, at: Instant, *, gave_up: bool) -> None:
        if step not in self._held:
            return
        holding, since = self._held.pop(step)
        holding.last_at, holding.still_held = at, holding.still_held - 1
        holding.gave_up += gave_up
        holding.longest_seconds = max(holding.longest_seconds, (at - since) / SECOND)
