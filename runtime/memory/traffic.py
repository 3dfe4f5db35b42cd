"""Drives the traffic to far sides for the in-memory driver, which is the only engine that there is."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from ...core import decision as d
from ...core.attempts import Fail, Outcome
from ...core.clock import Instant
from ...core.events import Event, Standing
from ...core.far_sides import visits as v
from ...core.far_sides.records import orders_to_resume, parked_by
from ...core.far_sides.sharing import Book, Claim
from ...core.far_sides.traffic import Traffic
from ...core.run.state import Run, Step

if TYPE_CHECKING:
    from .driver import MemoryDriver


class MemoryTraffic:
    def __init__(self, driver: "MemoryDriver") -> None:
        self.rules = Traffic(
            lambda visit: bool(driver.startable(visit.run.id, visit.ready)), lambda visit: True
        )
        self.visits: dict[v.StepKey, v.Visit] = {}  # those that have been let go
        self._driver, self._clock = driver, driver.clock
        self._book: dict[str, str] = {}
        self._alarm_at: Instant | None = None

    def hear(self, events: Iterable[Event]) -> None:
        self.rules.hear(events, self._clock.now)
        self._nudge()

    def wait_for_turn(self, run: Run, step: Step, ready: d.Prepare) -> None:
        self.rules.wait_for_turn(v.Visit(run, step, ready, self, run.id), self._clock.now)
        self._nudge()

    def admit(self, far_side: str, run: Run, step: Step, ready: d.Prepare) -> v.Visit | Fail | None:
        """Its visit if it goes now, or the failure that it has instead. Otherwise it gets a turn later."""
        visit = self.visits.get((run.id, step.id))
        if visit and visit.caller and visit.caller.far_side == far_side and self.rules.still_goes(visit):
            return visit
        self.leave(run.id, step.id)
        visit = v.Visit.to(far_side, run, step, ready, self, run.id)
        if (verdict := self.rules.arrive(visit, self._clock.now)) is True:
            self.visits[visit.key] = visit
        self._nudge()
        return visit if verdict is True else verdict or None

    def judged(self, stream: str, step: int, outcome: Outcome) -> Outcome:
        if (visit := self.visits.get((stream, step))) is not None:
            outcome = self.rules.judge(visit, outcome, self._clock.now)
            self.leave(stream, step)
            self._advance()  # before the ending is decided, or a run could end without its resumed records
        return outcome

    def probed(self, visit: v.Visit, outcome: Outcome) -> None:
        self.rules.judge(visit, outcome, self._clock.now)
        self.rules.leave(visit, self._clock.now)
        self._nudge()

    def leave(self, stream: str, step: int) -> None:
        if (visit := self.visits.pop((stream, step), None)) is not None:
            self.rules.leave(visit, self._clock.now)
            self._nudge()

    def _nudge(self) -> None:
        if (due_at := self.rules.due_at) is None:
            return
        due_at = max(due_at, self._clock.now)
        if self._alarm_at is None or due_at < self._alarm_at:
            self._alarm_at = due_at
            if due_at > self._clock.now:
                self._clock.at((due_at, 0), partial(self._ring, due_at))
            else:
                self._clock.ready.append(partial(self._ring, due_at))

    def _ring(self, at: Instant) -> None:
        if self._alarm_at == at:
            self._alarm_at = None
            self._advance()

    def _advance(self) -> None:
        driver, lines, now = self._driver, self.rules.lines, self._clock.now
        for request in self.rules.advance(now):
            match request:
                case v.Go(visit) if visit.in_place:
                    assert visit.caller is not None
                    connection = self.rules.known.connection_of(visit.caller)
                    self._clock.ready.append(partial(driver.probe, visit, connection))
                case v.Go(visit):
                    if visit.caller is not None:
                        self.leave(*visit.key)
                        self.visits[visit.key] = visit
                    self._clock.ready.append(partial(driver.take_turn, visit.run.id, visit.ready))
                case v.Again(visit):
                    self._clock.ready.append(partial(driver.prepare, visit.run.id, visit.ready))
                case v.Notify(visit, notice):
                    driver.decide(visit.run.id, notice)
                case v.Reopen(standing):
                    self._reopen(standing)
                case v.Report(command):
                    driver.deliver(command)
                case Book():
                    self._book[request.key], turns = request.apply(self._book.get(request.key), now)
                    lines.booked(request, turns, now)
                case Claim():
                    self._book[request.key], places = request.apply("", self._book.get(request.key), now)
                    lines.placed(request, places, now)
        self._nudge()

    def _reopen(self, standing: Standing) -> None:
        runs = [state for state in self._driver.states.values() if isinstance(state, Run)]
        found = [(run, parked_by(standing, run)) for run in runs]
        expected = [(run.id, step) for run, steps in found for step in steps]
        self.rules.expect(standing.caller, expected, self._clock.now, more=False)
        for run, steps in found:
            for order in orders_to_resume(standing, run.id, steps, run.seq):
                self._driver.deliver(order)
