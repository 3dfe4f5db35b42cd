"""How a run waited for its far sides, and how much of that goes for another definition.

Other runs had their share in every hold and excuse, so a trial takes them from the record and finds none.
"""

from collections import defaultdict, deque
from dataclasses import dataclass, replace

from ...core import decision as d
from ...core import events as e
from ...core.attempts import Fail, Outcome, TimedOut
from ...core.plan import Action
from ...core.run.holds import loop_to_widen, waits_out_outages
from ...core.run.state import Run, Step
from ...runtime.memory.clock import Time
from .comparison import Place, next_place, place_of


@dataclass(slots=True, eq=False)
class Hold:
    time: Time
    action: Action
    far_side: str
    why: e.HeldFor
    used: bool = False

    def notice(self, step: Step) -> d.Hold:
        return d.Hold(step.id, step.ticket, self.far_side, step.next_action.connection, self.why)


@dataclass(frozen=True, slots=True)
class Widening:
    """A loop started a bundle although it had held steps, to have one that could probe."""

    time: Time
    loop: Place
    index: int

    def notice(self, run: Run) -> d.Widen | None:
        for step in run.open.values():
            loop = loop_to_widen(step) if step.held else None
            if loop and place_of(loop.step) == self.loop and loop.cursor <= self.index:
                return d.Widen(step.id, step.ticket)
        return None


class Holds:
    def __init__(self) -> None:
        self.widenings: list[Widening] = []
        self._by_place: defaultdict[Place, deque[Hold]] = defaultdict(deque)
        self._about_to_ask: set[int] = set()

    def note(self, event: e.Event, body: e.StepEvent, step: Step) -> None:
        now = event.at, event.seq
        if isinstance(body, e.StepHeld):
            self._by_place[next_place(step)].append(Hold(now, step.next_action, body.far_side, body.why))
        elif isinstance(body, e.StepCancelled) and step.id in self._about_to_ask:
            # A run that is stopping does not wait for an operator's hold, so no other event tells of it.
            hold = Hold(now, step.next_action, step.attempts.far_side or "", "maintenance")
            self._by_place[next_place(step)].append(hold)
        elif isinstance(body, e.BundleStarted) and step.loop is not None and step.loop.held:
            self.widenings.append(Widening(now, place_of(body), body.index))
        (self._about_to_ask.add if step.asks else self._about_to_ask.discard)(step.id)

    def next_at(self, place: Place, before: Time | None) -> Hold | None:
        """The first there that has not been used."""
        holds = self._by_place.get(place)
        while holds and holds[0].used:
            holds.popleft()
        return holds[0] if holds and (before is None or holds[0].time < before) else None


def with_its_excuse(run: Run, step: Step, outcome: Outcome, waited_out: bool) -> Outcome:
    """The recorded outcome, less an excuse that this step would not have got."""
    if not isinstance(outcome, Fail | TimedOut) or outcome.excuse in (None, "not-sent"):
        return outcome
    action = step.next_action
    harmless = action.repeatable or (isinstance(outcome, Fail) and outcome.error.effect == "none")
    if outcome.excuse == "outage":
        applies = waits_out_outages(run, step) or not waited_out
    else:
        applies = "rate-limit" in action.retry.retry_on
    return outcome if harmless and applies else replace(outcome, excuse=None)
