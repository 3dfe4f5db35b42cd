"""An engine's lines, each with its limits and its pace, and what they know of their far sides."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..attempts import Fail
from ..clock import SECOND, Instant, after
from ..commands import ReportPace
from ..events import Caller
from .agenda import Agenda
from .line import Line
from .pace import newer, slowed
from .sharing import Book, Claim
from .state import FarSides
from .verdicts import SUCCESS_COUNTS_SECONDS
from .visits import Go, Report, Visit

SHARE_OF_LIMIT = 0.95
"""Of a connection's rate limit. The far side counts arrivals, which are less even than departures."""


class Lines:
    def __init__(self, known: FarSides, agenda: Agenda) -> None:
        self.at_work: Counter[str] = Counter()  # by far side, as is the next
        self.succeeded_at: dict[str, Instant] = {}
        self._known, self._agenda = known, agenda
        self._lines: dict[str, Line] = {}
        self._asking: dict[str, Line] = {}  # by the key of a `Book` or a `Claim`

    def __iter__(self) -> Iterator[Line]:
        return iter(self._lines.values())

    def of(self, caller: Caller) -> Line:
        name = caller.connection or caller.far_side
        if (line := self._lines.get(name)) is None:
            self._bring_up_to_date(line := self._lines.setdefault(name, Line(name)))
        return line

    def of_node(self, visit: Visit) -> Line:
        name = f"{visit.run.workflow}/{visit.step.node.id}"
        line = self._lines.get(name) or self._lines.setdefault(name, Line(name, of_workflow=True))
        line.set_limits(visit.ready.per_second, None)
        return line

    def hear_of(self, name: str, now: Instant) -> None:
        if line := self._lines.get(name):
            self._bring_up_to_date(line)
            self._agenda.look(line, now)

    def _bring_up_to_date(self, line: Line) -> None:
        if connection := self._known.connections.get(line.name):
            limit = connection.per_second and connection.per_second * SHARE_OF_LIMIT
            line.set_limits(limit, connection.concurrency)
        if pace := self._known.paces.get(line.name):
            line.pace = newer(line.pace, pace)

    def sweep(self, now: Instant) -> None:
        recently = after(now, -SUCCESS_COUNTS_SECONDS)
        self.at_work = +self.at_work
        self.succeeded_at = {name: at for name, at in self.succeeded_at.items() if at >= recently}
        self._lines = {name: line for name, line in self._lines.items() if line.is_needed(now)}

    # Steps

    def join(self, line: Line, visit: Visit, now: Instant) -> None:
        line.join(visit, now)
        self._agenda.look(line, now)

    def pass_through(self, visit: Visit, caller: Caller, now: Instant) -> bool:
        """Whether it goes at once. If not, it is now in line."""
        if not (line := self.of(caller)).is_free(caller, now):
            self.join(line, visit, now)
            return False
        line.enter(visit, now)
        self.at_work[caller.far_side] += 1
        return True

    def serve(self, line: Line, now: Instant) -> None:
        requests, look_at = line.serve(now, self._agenda.is_ready, self._agenda.has_room)
        for request in requests:
            if isinstance(request, Book | Claim):
                self._asking[request.key] = line
            elif isinstance(request, Go) and request.visit.caller:
                self.at_work[request.visit.caller.far_side] += 1
        self._agenda.requests += requests
        self._agenda.look(line, look_at)

    def seconds_to_departure(self, caller: Caller, now: Instant) -> float:
        """Starts that one slow commit has made durable together are not to leave together."""
        if (line := self.of(caller)).limit is None:
            return 0.0
        # Only those at work can be ahead of it, whatever a clock that has been set back says.
        departs_at = max(now, min(line.departs_at, after(now, line.at_work / line.limit)))
        line.departs_at = after(departs_at, SHARE_OF_LIMIT / line.limit)
        return (departs_at - now) / SECOND

    def leave(self, visit: Visit, caller: Caller, now: Instant) -> None:
        (line := self.of(caller)).leave(visit)
        self.at_work[caller.far_side] -= 1
        if line.lanes or line.most:
            self._agenda.look(line, now)

    def count_success(self, caller: Caller, now: Instant) -> None:
        self.succeeded_at[caller.far_side] = now
        self.of(caller).count_success(now)

    def slow_down(self, visit: Visit, caller: Caller, fail: Fail, now: Instant) -> None:
        line = self.of(caller)
        before = line.pace
        pace = slowed(
            line.name, before, now, line.going_per_second, fail.retry_after_seconds or 0, line.limit
        )
        # Requests that left before the last slowing could have its effect say nothing of the new pace.
        if before is not None and visit.went_at < before.slowed_at + SECOND:
            pace = replace(before, paused_until=max(before.paused_until, pace.paused_until))
        line.pace = pace
        if (
            before is None
            or pace.slowed_at > before.slowed_at
            or pace.paused_until > before.paused_until + SECOND
        ):
            self._agenda.requests.append(Report(ReportPace(pace=pace)))
        self._agenda.look(line, now)

    # What the book says

    def booked(self, request: Book, turns: Iterable[Instant], now: Instant) -> None:
        (line := self._asking.pop(request.key)).booked(turns)
        self._agenda.look(line, now)

    def placed(self, request: Claim, places: int, now: Instant) -> None:
        (line := self._asking.pop(request.key)).placed(places)
        self._agenda.look(line, now)

    def last_claims(self) -> list[Claim]:
        return [claim for line in self if (claim := line.last_claim())]
