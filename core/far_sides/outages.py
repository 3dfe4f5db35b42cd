"""The rules of an outage, as one engine applies them to the nodes that it runs.

1. A row of unavailable attempts holds a node. On a connection, so does one step that is out of attempts.
2. While it is held, one step at a time probes. An unavailable attempt is then excused, if that is harmless.
3. An answer releases it: first the records that were parked, then the held steps, faster and faster.
4. When it has been held for too long, its steps fail at once, but for those that come while a probe is due.
"""

from dataclasses import replace

from ..attempts import Fail, TimedOut
from ..clock import SECOND, Instant, after
from ..commands import ReportNode
from ..events import Caller, Standing
from .agenda import Agenda
from .lines import Lines
from .state import CALM_SECONDS, SILENCE_SECONDS, FarSides, ends_at, is_held
from .verdicts import far_side_down, was_last_try
from .visits import Again, Reopen, Report, Visit, in_order
from .watch import Watch

_REPORT_AGAIN_SECONDS = 3.0


class Outages:
    def __init__(self, known: FarSides, lines: Lines, agenda: Agenda) -> None:
        self.watches: dict[Caller, Watch] = {}  # of the nodes that have had trouble
        self._known, self._lines, self._agenda = known, lines, agenda

    def holding(self, visit: Visit, caller: Caller) -> Watch | None:
        watch = self.watches.get(caller) if self.watches else None
        return watch if watch is not None and watch.is_held and visit.waits_out else None

    def hold(self, watch: Watch, visit: Visit, now: Instant) -> Fail | None:
        """Or give the failure that it has instead."""
        self._agenda.look(watch, now)
        if self._has_given_up(watch, now):
            watch.note(visit, now)
            return far_side_down(watch.caller.far_side, self._known.max_hold_seconds(watch.caller))
        watch.add(visit, now)
        self._agenda.requests.append(visit.held_for("outage"))
        return None

    def _has_given_up(self, watch: Watch, now: Instant) -> bool:
        return watch.is_known_down(now) and now >= self._gives_up_at(watch)

    def _gives_up_at(self, watch: Watch) -> Instant:
        assert watch.standing is not None
        return after(watch.standing.since, self._known.max_hold_seconds(watch.caller))

    # Endings

    def unavailable(self, visit: Visit, caller: Caller, outcome: Fail | TimedOut, now: Instant) -> bool:
        """Whether it is the outage's failure, and not the step's."""
        watch = self.watches.get(caller)
        if watch is not None and watch.is_held:
            self._still_down(watch, visit, now)
            return visit.waits_out
        if not visit.waits_out:
            return False
        watch = watch or self.watches.setdefault(caller, Watch(caller))
        watch.note(visit, now)
        if visit.went_at < watch.turned_at:
            return True  # it went before the node was released
        if (asked_about := self._asked_about(caller)) and asked_about.row:
            asked_about.count_failure(visit, now)  # or a slow loop of writes would never make a row
        if not (watch.count_failure(visit, now) or self._is_enough_alone(watch, visit, outcome)):
            return False
        watch.begin(now)
        self._hold_line(watch, now)
        return True

    def _asked_about(self, caller: Caller) -> Watch | None:
        return self.watches.get(replace(caller, asks=False)) if caller.asks else None

    def _is_enough_alone(self, watch: Watch, visit: Visit, outcome: Fail | TimedOut) -> bool:
        """As on a connection, it is for a question about a node that is held."""
        asked_about = self._asked_about(watch.caller)
        if watch.caller.connection is None and not (asked_about and asked_about.is_held):
            return False
        # One that has waited until others were answered fails by itself, and would stop them again and again.
        return was_last_try(visit, outcome) and not (visit.step.tally.waited_out and watch.proven)

    def _still_down(self, watch: Watch, visit: Visit, now: Instant) -> None:
        watch.is_still_down(now)
        if watch.probing is visit:
            watch.probing = None
            watch.plan_probe(now)
        self._agenda.look(watch, now)

    def answered(self, visit: Visit, caller: Caller, now: Instant) -> None:
        if (watch := self.watches.get(caller) if self.watches else None) is None:
            return
        if not watch.is_held:
            watch.break_row(visit)
        elif visit.went_at >= watch.turned_at:  # or it is a slow answer from before the outage
            self._release(watch, now)
        watch.proven, watch.on_trial = not watch.is_held, False

    def probed(self, probe: Visit, is_back: bool, now: Instant) -> None:
        """The connection's own probe speaks for all nodes that are held on it, until it has misled one."""
        for watch in [each for each in self.watches.values() if each.probing is probe]:
            if not is_back:
                self._still_down(watch, probe, now)
            elif watch.was_misled:
                watch.probing, watch.vouched = None, True
                self._agenda.look(watch, now)
            else:
                self._release(watch, now)
                watch.on_trial = True

    def left(self, probe: Visit, caller: Caller, now: Instant) -> None:
        """A probe that has told nothing is soon followed by another."""
        if (watch := self.watches.get(caller)) and watch.probing is probe:
            watch.probing, watch.probe_at = None, now + SECOND
            self._agenda.look(watch, now)

    # Holding and releasing

    def _hold_line(self, watch: Watch, now: Instant) -> None:
        line = self._lines.of(watch.caller)
        for visit in line.take_out(watch.caller, lambda each: each.waits_out and not each.in_place):
            watch.add(visit, now)
            self._agenda.requests.append(visit.held_for("outage"))
        self._agenda.look(watch, now)

    def _release(self, watch: Watch, now: Instant) -> None:
        assert watch.standing is not None
        watch.stand(replace(watch.standing, held=False, changed_at=now), now)
        self._drain(watch, watch.standing, now)

    def _drain(self, watch: Watch, standing: Standing, now: Instant) -> None:
        line = self._lines.of(watch.caller)
        line.ramp_up(watch.caller, now, after_records=True)
        for visit in in_order(watch.take_held()):
            line.join(visit, now)
        self._agenda.requests.append(Reopen(standing))
        self._agenda.look(line, now)
        self._agenda.look(watch, now)

    def hear(self, now: Instant) -> None:
        """Anything may have changed."""
        for outage in self._known.outages.values():
            for caller in outage.standings:
                self.hear_of(caller, now)
        for caller, watch in self.watches.items():
            connection = self._known.connection_of(caller)
            if watch.is_held and connection and connection.far_side != caller.far_side:
                self._release(watch, now)  # its steps go elsewhere now
            self._agenda.look(watch, now)

    def hear_of(self, caller: Caller, now: Instant) -> None:
        standing = self._known.standing(caller)
        if standing is None or not (caller in self.watches or is_held(standing, now)):
            return
        self._agenda.look(watch := self.watches.setdefault(caller, Watch(caller)), now)
        if watch.standing is not None and watch.standing.changed_at >= standing.changed_at:
            watch.report_at = None if watch.standing.changed_at == standing.changed_at else watch.report_at
            return
        was_held = watch.is_held
        watch.adopt(standing, now)
        if standing.held and not was_held:
            self._hold_line(watch, now)
        elif was_held and not standing.held:
            self._drain(watch, standing, now)

    def hear_of_release(self, standing: Standing, now: Instant) -> None:
        """It ends its holding, whatever this engine has seen since. That may have been frozen meanwhile."""
        watch = self.watches.get(standing.caller)
        if watch is None or watch.standing is None or not watch.is_held:
            return
        is_last_word = self._known.standing(standing.caller) in (None, standing)
        if is_last_word and watch.standing.opened_at == standing.opened_at:
            watch.adopt(standing, now)
            self._drain(watch, standing, now)

    # With time

    def tend(self, watch: Watch, now: Instant) -> None:
        if (standing := watch.standing) is None:
            return
        looks: list[Instant | None] = []
        if watch.report_at is not None and now >= watch.report_at:
            is_news = now < after(standing.changed_at, CALM_SECONDS)
            watch.report_at = after(now, _REPORT_AGAIN_SECONDS) if is_news else None
            self._agenda.requests.append(Report(ReportNode(standing=standing)))
        if standing.held and not (is_held(standing, now) or watch.held or watch.probing):
            del self.watches[watch.caller]
            watch.standing = None
        elif standing.held and self._known.is_in_maintenance(watch.caller):
            looks.append(ends_at(standing))
        elif standing.held:
            if self._has_given_up(watch, now):
                self._agenda.requests += map(Again, in_order(watch.take_held()))
            looks += self._probe(watch, now), ends_at(standing), self._gives_up_at(watch)
        self._agenda.look(
            watch, min((at for at in (*looks, watch.report_at) if at and at > now), default=None)
        )

    def _probes_with_steps(self, watch: Watch, now: Instant) -> bool:
        connection = self._known.connection_of(watch.caller)
        return watch.probe_is_due(now) and (watch.vouched or not (connection and connection.probe))

    def _probe(self, watch: Watch, now: Instant) -> Instant | None:
        """Send one if it is due, and say when to look again."""
        caller, probe = watch.caller, watch.probing
        if probe is not None and not (probe.at_work or probe.in_place or self._agenda.is_ready(probe)):
            self._lines.of(caller).take_out(caller, lambda each: each is probe)
            watch.probing = probe = None
        if probe is None:
            if self._probes_with_steps(watch, now):
                watch.probing = watch.next_probe(now, self._agenda.is_ready, self._agenda.requests)
            elif watch.probe_is_due(now):
                self._probe_in_place(watch, now)
            if watch.probing is not None:
                self._lines.join(self._lines.of(caller), watch.probing, now)
        return watch.probe_at if watch.probing is None else now + SECOND

    def _probe_in_place(self, watch: Watch, now: Instant) -> None:
        """For as long as steps have come lately, also when none waits."""
        if watch.last is None or not (watch.held or now < after(watch.visited_at, SILENCE_SECONDS)):
            return
        probe = replace(watch.last, probe=True, in_place=True, went_at=0, at_work=False)
        for caller, each in self.watches.items():
            if each.is_held and not each.vouched and caller.connection == watch.caller.connection:
                each.probing = probe

    def sweep(self, now: Instant) -> None:
        for caller, watch in list(self.watches.items()):
            watch.held = {key: visit for key, visit in watch.held.items() if self._agenda.is_ready(visit)}
            if not watch.is_held and now >= after(max(watch.visited_at, watch.turned_at), SILENCE_SECONDS):
                del self.watches[caller]
