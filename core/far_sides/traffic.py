"""All steps of one engine that are on their way to far sides, or at work there.

A step passes an operator's hold, then its node's outage, then the line of its connection or far side. Where
all is well it passes at once. A driver tells of each step and its ending, calls `advance` whenever `due_at`
has come, and carries out the requests.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from .. import events as e
from ..attempts import Fail, Outcome, TimedOut
from ..clock import Instant, after
from ..events import Caller, Event
from . import verdicts
from .agenda import Agenda
from .line import Line
from .lines import Lines
from .outages import Outages
from .state import FarSides, apply
from .visits import Again, Request, StepKey, Visit, in_order

_SWEEP_SECONDS = 60.0
_ABOUT_ANYTHING = e.ConnectionDeployed, e.HoldPlaced, e.HoldLifted, e.FarSidesSummarized


class Traffic:
    def __init__(self, is_ready: Callable[[Visit], bool], has_room: Callable[[Visit], bool]) -> None:
        self.known = FarSides()  # as far as this engine has heard
        self._agenda = Agenda(is_ready, has_room)
        self.lines = Lines(self.known, self._agenda)
        self._outages = Outages(self.known, self.lines, self._agenda)
        self._in_maintenance: dict[StepKey, Visit] = {}
        self._sweep_at: Instant = 0

    # Before an attempt

    def wait_for_turn(self, visit: Visit, now: Instant) -> None:
        """Under the rate limit of its node, across all runs of the workflow. A request will follow."""
        self.lines.join(self.lines.of_node(visit), visit, now)

    def arrive(self, visit: Visit, now: Instant) -> bool | Fail:
        """Whether it goes at once, or the failure that it has instead. Otherwise a request will follow."""
        caller = _caller(visit)
        if now >= self._sweep_at:
            self._sweep(now)
        if self.known.is_in_maintenance(caller):
            self._in_maintenance[visit.key] = visit
            self._agenda.requests.append(visit.held_for("maintenance"))
            return False
        if (watch := self._outages.holding(visit, caller)) is not None:
            return self._outages.hold(watch, visit, now) or False
        return self.lines.pass_through(visit, caller, now)

    def still_goes(self, visit: Visit) -> bool:
        """A hold may have begun while it got ready."""
        caller = _caller(visit)
        is_held = not visit.probe and self._outages.holding(visit, caller) is not None
        return not (is_held or self.known.is_in_maintenance(caller))

    # After an attempt

    def judge(self, visit: Visit, outcome: Outcome, now: Instant) -> Outcome:
        """Learn from the ending, and give it back with the excuse that it may have."""
        caller, verdict = _caller(visit), verdicts.verdict_on(outcome)
        if visit.in_place:
            self._outages.probed(visit, verdict not in ("unavailable", "none"), now)
        elif verdict == "unavailable":
            assert isinstance(outcome, Fail | TimedOut)
            if self._outages.unavailable(visit, caller, outcome, now) and verdicts.is_harmless(
                visit, outcome
            ):
                return replace(outcome, excuse="outage")
        elif verdict != "none":
            self._outages.answered(visit, caller, now)
            if verdict == "succeeded":
                self.lines.count_success(caller, now)
            elif verdict == "rate-limit":
                assert isinstance(outcome, Fail)
                self.lines.slow_down(visit, caller, outcome, now)
                return self.excused_if_busy(visit, outcome, now)
        return outcome

    def success_needed_since(self, visit: Visit, outcome: Outcome, now: Instant) -> Instant | None:
        """Of a rate limit that has no excuse: a success there since this time would give it one."""
        if not isinstance(outcome, Fail) or verdicts.verdict_on(outcome) != "rate-limit" or outcome.excuse:
            return None
        return verdicts.success_needed_since(visit, outcome, now, self.known.max_hold_seconds(_caller(visit)))

    def excused_if_busy(self, visit: Visit, fail: Fail, now: Instant) -> Fail:
        """A far side that lets others through is busy. One that lets none through may never."""
        since = self.success_needed_since(visit, fail, now)
        is_busy = since is not None and self.lines.succeeded_at.get(_caller(visit).far_side, -1) >= since
        return replace(fail, excuse="rate-limit") if is_busy else fail

    def leave(self, visit: Visit, now: Instant) -> None:
        """It has ended, or has not started after all."""
        if visit.at_work:
            self.lines.leave(visit, _caller(visit), now)
            if visit.probe:
                self._outages.left(visit, _caller(visit), now)

    def expect(self, caller: Caller, records: Iterable[StepKey], now: Instant, *, more: bool) -> None:
        """The answer to `Reopen`, or a part of it."""
        (line := self.lines.of(caller)).expect(caller, records, now, more=more)
        self._agenda.look(line, now)

    # What the stream says

    def hear(self, events: Iterable[Event], now: Instant) -> None:
        bodies = []
        for event in events:
            apply(self.known, event)
            bodies.append(event.body)
        for body in bodies:
            if isinstance(body, e.NodeJudged) and not body.standing.held:
                self._outages.hear_of_release(body.standing, now)
        if any(isinstance(body, _ABOUT_ANYTHING) for body in bodies):
            self._hear_all(now)
            return
        for body in bodies:  # these are many when many far sides are in trouble
            if isinstance(body, e.NodeJudged):
                self._outages.hear_of(body.standing.caller, now)
            elif isinstance(body, e.PaceSlowed):
                self.lines.hear_of(body.pace.name, now)

    def _hear_all(self, now: Instant) -> None:
        for line in self.lines:
            self.lines.hear_of(line.name, now)
        self._outages.hear(now)
        for visit in in_order(self._take_for_maintenance()):
            caller, held, visit.probe = _caller(visit), visit.step.held, False
            if not self.known.is_in_maintenance(caller):
                self.lines.of(caller).ramp_up(caller, now)
            elif held and held.why == "maintenance":
                self._in_maintenance[visit.key] = visit
                continue
            if isinstance(self.arrive(visit, now), Fail):
                self._agenda.requests.append(Again(visit))

    def _take_for_maintenance(self) -> list[Visit]:
        """The steps that have been under an operator's hold, and those that now come under one."""
        visits, self._in_maintenance = list(self._in_maintenance.values()), {}
        for line in self.lines:
            for caller in [each for each in line.lanes if each and self.known.is_in_maintenance(each)]:
                visits += line.take_out(caller, lambda visit: True)
        for caller, watch in self._outages.watches.items():
            if self.known.is_in_maintenance(caller):
                visits += watch.take_held()
                watch.probing = None
        return [visit for visit in visits if not visit.in_place]

    @property
    def expects_news(self) -> bool:
        """Whether the stream may say something that moves a step, though no other step comes."""
        waits = any(line.lanes for line in self.lines if not line.of_workflow)
        is_held = any(watch.is_held or watch.report_at for watch in self._outages.watches.values())
        return bool(self._in_maintenance) or is_held or waits

    # With time

    @property
    def due_at(self) -> Instant | None:
        return 0 if self._agenda.requests else self._agenda.due_at

    def advance(self, now: Instant) -> list[Request]:
        for subject in self._agenda.due(now):
            if isinstance(subject, Line):
                self.lines.serve(subject, now)
            else:
                self._outages.tend(subject, now)
        requests, self._agenda.requests = self._agenda.requests, []
        return requests

    def _sweep(self, now: Instant) -> None:
        """Forget what is over, since the far sides of an engine may be as many as its steps."""
        self._sweep_at, is_ready = after(now, _SWEEP_SECONDS), self._agenda.is_ready
        self._in_maintenance = {key: visit for key, visit in self._in_maintenance.items() if is_ready(visit)}
        self.lines.sweep(now)
        self._outages.sweep(now)


def _caller(visit: Visit) -> Caller:
    assert visit.caller is not None
    return visit.caller
