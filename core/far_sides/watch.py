"""One node at one far side: when its steps are held, which of them probes, and when they go on."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..clock import SECOND, Instant, after
from ..decision import Widen
from ..events import Caller, Standing
from ..run.holds import loop_to_widen
from .state import CALM_SECONDS
from .visits import Notify, Request, StepKey, Visit

FAILURES_IN_A_ROW = 5
_LONGEST_INTERVAL_SECONDS = 60.0
_WIDEN_SECONDS = 1.0
"""How long a probe waits for the step of the bundle that was started for it."""


class _Failed(NamedTuple):
    step: StepKey
    went_at: Instant
    ended_at: Instant


@dataclass(slots=True, eq=False)
class Watch:
    caller: Caller
    standing: Standing | None = None
    held: dict[StepKey, Visit] = field(default_factory=dict)
    row: deque[_Failed] = field(default_factory=lambda: deque(maxlen=FAILURES_IN_A_ROW))
    turned_at: Instant = 0  # when it was last held or released
    visited_at: Instant = 0
    last: Visit | None = None  # on a connection, whose probe borrows its workflow
    probing: Visit | None = None
    probe_at: Instant = 0
    widened: bool = False  # for the probe that is due
    vouched: bool = False  # the connection's probe has been answered, and a step is to confirm that
    down_at: Instant | None = None  # when this engine last saw for itself that the far side is down
    proven: bool = False  # a step has been answered since it was last held
    on_trial: bool = False  # it was released on the word of the connection's probe alone
    report_at: Instant | None = None  # while the stream does not show its standing

    @property
    def is_held(self) -> bool:
        return self.standing is not None and self.standing.held

    @property
    def was_misled(self) -> bool:
        """Whether the connection's probe has been answered in this holding, and the steps were not."""
        return self.standing is not None and self.standing.since < self.standing.opened_at

    def note(self, visit: Visit, now: Instant) -> None:
        self.visited_at, self.last = now, visit if self.caller.connection else None

    def count_failure(self, visit: Visit, now: Instant) -> bool:
        """Whether that makes a row."""
        if not self.row and visit.went_at >= after(self.turned_at, CALM_SECONDS):
            self.on_trial = False
        self.row.append(_Failed(visit.key, visit.went_at, now))
        return len(self.row) == FAILURES_IN_A_ROW and len({each.step for each in self.row}) > 1

    def break_row(self, answered: Visit) -> None:
        """Failures come quickly, so a slow answer says nothing of the attempts that went after it."""
        self.row = deque((each for each in self.row if each.went_at > answered.went_at), FAILURES_IN_A_ROW)

    def begin(self, now: Instant) -> None:
        """After a false all-clear it is the same holding, or steps could wait for ever."""
        since = self.standing.since if self.standing and self.on_trial else now
        self.stand(Standing(self.caller, True, now, since, self.row[0].ended_at), now)
        self.down_at = now
        self.plan_probe(now)

    def stand(self, standing: Standing, now: Instant) -> None:
        """Take a new standing of its own, which is then to be reported."""
        latest = max(standing.changed_at, self.standing.changed_at + 1 if self.standing else 0)
        self.adopt(replace(standing, changed_at=latest), now)
        self.report_at = now

    def adopt(self, standing: Standing, now: Instant) -> None:
        if standing.held != self.is_held:
            self.turned_at = self.probe_at = now
            self.probing = self.down_at = None
            self.vouched = self.proven = self.on_trial = self.widened = False
            self.row.clear()
        self.standing, self.report_at = standing, None

    def is_still_down(self, now: Instant) -> None:
        assert self.standing is not None
        self.down_at = now
        if now >= after(self.standing.changed_at, CALM_SECONDS):
            self.stand(replace(self.standing, changed_at=now), now)

    def is_known_down(self, now: Instant) -> bool:
        """No step fails on older knowledge, or on another engine's. It waits for the probe."""
        return self.down_at is not None and now < after(self.down_at, _LONGEST_INTERVAL_SECONDS)

    # Probes

    def plan_probe(self, now: Instant) -> None:
        """After 1, 2, 4 seconds and so on, as each interval is as long as all before it and one more."""
        assert self.standing is not None
        seconds = min(1 + max(0, now - self.standing.since) / SECOND, _LONGEST_INTERVAL_SECONDS)
        self.probe_at, self.widened, self.vouched = after(now, seconds), False, False

    def probe_is_due(self, now: Instant) -> bool:
        return self.probing is None and now >= self.probe_at

    def is_untried(self, visit: Visit) -> bool:
        return visit.tries == 1 and not visit.step.tally.waited_out

    def add(self, visit: Visit, now: Instant) -> None:
        self.held[visit.key], visit.probe = visit, False
        self.note(visit, now)
        if self.widened and self.is_untried(visit):
            self.probe_at = now

    def take_held(self) -> list[Visit]:
        held, self.held = self.held, {}
        return list(held.values())

    def next_probe(
        self, now: Instant, is_ready: Callable[[Visit], bool], requests: list[Request]
    ) -> Visit | None:
        """An untried step, since a tried one may itself be at fault. Else they take turns."""
        self.held = {key: visit for key, visit in self.held.items() if is_ready(visit)}
        if not self.held:
            return None
        probe = min(
            self.held.values(), key=lambda each: (not self.is_untried(each), each.tried_at, each.order)
        )
        if not (self.is_untried(probe) or self.widened):
            for visit in (each for each in self.held.values() if loop_to_widen(each.step)):
                requests.append(Notify(visit, Widen(visit.ready.step, visit.ready.ticket)))
                self.widened, self.probe_at = True, after(now, _WIDEN_SECONDS)
                return None
        probe.probe, self.widened = True, False
        return self.held.pop(probe.key)
