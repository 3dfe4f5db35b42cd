"""The steps that wait for their turn under one limit: a node's, a connection's, or a far side's own pace.

Each node has a lane, and the lanes take turns. A turn goes to whoever is next when it comes, so the steps of
a run that has stopped meanwhile use none up.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ..clock import SECOND, Instant, after
from ..events import Caller, Pace
from ..run.state import Loop
from .pace import per_second_at
from .sharing import PLACES_LAPSE_SECONDS, Book, Claim
from .visits import Go, Request, StepKey, Visit

_BOOK_AHEAD_SECONDS = 0.1
_LATE_SECONDS = 0.05
"""Turns that have been missed by more are not made up for."""
_CLAIM_AGAIN_SECONDS = 0.2
_LOOK_FOR_ROOM_SECONDS = 0.02
_RECORDS_SECONDS = 3.0
"""How long held steps wait for the next of the records that go before them."""
_MORE_RECORDS: StepKey = ("", 0)
_FIRST_GUESS_PER_SECOND = 10
_STEPS_PER_LOOK = 64
_RAMP_SECONDS = 10.0
_RAMP_FROM_PER_SECOND = 4.0


@dataclass(slots=True)
class Lane:
    urgent: deque[Visit] = field(default_factory=deque)  # probes and records
    waiting: deque[Visit] = field(default_factory=deque)
    free_at: Instant = 0
    ramp_since: Instant | None = None
    expected: set[StepKey] = field(default_factory=set)
    expected_until: Instant = 0

    def ramps(self, now: Instant) -> bool:
        return self.ramp_since is not None and now < after(self.ramp_since, _RAMP_SECONDS)

    def is_needed(self, now: Instant) -> bool:
        return bool(self.urgent or self.waiting) or self.ramps(now) or now < self.free_at

    def gap_seconds(self, visit: Visit, now: Instant) -> float:
        """After a hold the pace doubles each second. Steps that have bunched up here keep to their node's."""
        limit = visit.ready.per_second if visit.caller else None
        seconds = 1 / limit if limit else 0.0
        if self.ramp_since is not None and self.ramps(now):
            doublings = max(0, now - self.ramp_since) / SECOND  # a clock may be set back
            seconds = max(seconds, 0.5**doublings / _RAMP_FROM_PER_SECOND)
        return seconds


@dataclass(slots=True, eq=False)
class Line:
    name: str
    of_workflow: bool = False
    limit: float | None = None  # per second
    most: int | None = None  # at once
    pace: Pace | None = None
    at_work: int = 0
    departs_at: Instant = 0  # when the next request may leave
    lanes: dict[Caller | None, Lane] = field(default_factory=dict)
    _in_loop: Counter[tuple[Caller | None, Loop]] = field(default_factory=Counter)
    _turns: deque[Instant] = field(default_factory=deque)
    booking: Book | None = None
    claiming: Claim | None = None
    _claimed_at: Instant = 0
    _claimed: int = 0  # what it last wanted or kept
    _places: int = 0
    _places_until: Instant = 0
    # Successes are counted a second at a time.
    _counting_until: Instant = 0
    _successes: int = 0
    _successes_before: int = 0

    def set_limits(self, limit: float | None, most: int | None) -> None:
        if limit != self.limit and not self.of_workflow:
            self._turns.clear()
            self.departs_at = 0
        self.limit, self.most = limit, most

    def per_second(self, now: Instant) -> float | None:
        slowed = per_second_at(self.pace, now)
        return min(slowed, self.limit) if slowed and self.limit else slowed or self.limit

    def count_success(self, now: Instant) -> None:
        if now >= self._counting_until:
            self._counting_until, self._successes_before, self._successes = now + SECOND, self._successes, 0
        self._successes += 1

    @property
    def going_per_second(self) -> float:
        """How fast steps succeed. Before many have, it is a guess."""
        return min(
            max(self._successes, self._successes_before, _FIRST_GUESS_PER_SECOND), self.limit or math.inf
        )

    def is_free(self, caller: Caller | None, now: Instant) -> bool:
        """Whether a step can go without standing in line."""
        return not (self.most or caller in self.lanes or self.per_second(now))

    def is_needed(self, now: Instant) -> bool:
        busy = self.at_work or self.lanes or self.booking or self.claiming or self._claimed
        return bool(busy or per_second_at(self.pace, now))

    # Coming and going

    def join(self, visit: Visit, now: Instant) -> None:
        lane = self.lanes.setdefault(visit.caller, Lane())
        if visit.key in lane.expected and not visit.in_place:
            lane.expected.remove(visit.key)
            lane.expected_until = after(now, _RECORDS_SECONDS) if lane.expected else 0
            lane.urgent.append(visit)
        else:
            (lane.urgent if visit.probe else lane.waiting).append(visit)

    def ramp_up(self, caller: Caller | None, now: Instant, *, after_records: bool = False) -> None:
        lane = self.lanes.setdefault(caller, Lane())
        lane.ramp_since = now
        if after_records:
            lane.expected, lane.expected_until = {_MORE_RECORDS}, after(now, _RECORDS_SECONDS)

    def expect(self, caller: Caller, records: Iterable[StepKey], now: Instant, *, more: bool) -> None:
        if lane := self.lanes.get(caller):
            lane.expected.update(records)
            if not more:
                lane.expected.discard(_MORE_RECORDS)
            lane.expected_until = after(now, _RECORDS_SECONDS) if lane.expected else 0

    def take_out(self, caller: Caller | None, is_meant: Callable[[Visit], bool]) -> list[Visit]:
        if (lane := self.lanes.get(caller)) is None:
            return []
        meant = [visit for visit in (*lane.urgent, *lane.waiting) if is_meant(visit)]
        lane.urgent = deque(visit for visit in lane.urgent if not is_meant(visit))
        lane.waiting = deque(visit for visit in lane.waiting if not is_meant(visit))
        return meant

    def enter(self, visit: Visit, now: Instant) -> None:
        visit.went_at, visit.at_work = now, True
        self.at_work += 1
        if (loop := visit.step.frame.loop) is not None:
            self._in_loop[visit.caller, loop] += 1

    def leave(self, visit: Visit) -> None:
        visit.at_work = False
        self.at_work -= 1
        if (loop := visit.step.frame.loop) is not None:
            self._in_loop[key := (visit.caller, loop)] -= 1
            if not self._in_loop[key]:
                del self._in_loop[key]

    # Answers from the book

    def booked(self, turns: Iterable[Instant]) -> None:
        self.booking = None
        self._turns += turns

    def placed(self, places: int) -> None:
        self.claiming, self._places = None, places
        self._places_until = after(self._claimed_at, PLACES_LAPSE_SECONDS / 2)

    def last_claim(self) -> Claim | None:
        """What gives its places back."""
        return Claim(self._key("places"), self.most or 0, 0, 0) if self._claimed else None

    # Giving out turns

    def serve(
        self,
        now: Instant,
        is_ready: Callable[[Visit], bool],
        has_room: Callable[[Visit], bool],
    ) -> tuple[list[Request], Instant | None]:
        """Let go those whose turn has come, and say when to look again, unless something happens before."""
        looks: list[Instant] = []
        requests: list[Request] = []
        while found := self._next(now, is_ready, has_room, looks):
            lane, queue = found
            if len(requests) == _STEPS_PER_LOOK:
                looks.append(now + 1)
                break
            if (wait_until := self._obstacle(now)) is not None:
                looks += [wait_until] if wait_until > now else []
                break
            visit = queue.popleft()
            gap_seconds = lane.gap_seconds(visit, now)
            on_time = now - lane.free_at <= min(gap_seconds / 2, _LATE_SECONDS) * SECOND + 2000
            lane.free_at = after(lane.free_at if on_time else now, gap_seconds)
            self.lanes[visit.caller] = self.lanes.pop(visit.caller)
            if visit.caller is not None:
                self.enter(visit, now)
            requests.append(Go(visit))
        for caller in [caller for caller, lane in self.lanes.items() if not lane.is_needed(now)]:
            del self.lanes[caller]
        waiting = sum(len(lane.urgent) + len(lane.waiting) for lane in self.lanes.values())
        if self.lanes and not waiting:
            looks.append(now + SECOND)
        looks += self._book(now, waiting, requests), self._claim(now, waiting, requests)
        return requests, min((look for look in looks if look > now), default=None)

    def _next(
        self,
        now: Instant,
        is_ready: Callable[[Visit], bool],
        has_room: Callable[[Visit], bool],
        looks: list[Instant],
    ) -> tuple[Lane, deque[Visit]] | None:
        for lane in self.lanes.values():
            for queue in (lane.urgent, lane.waiting):
                while queue and not (queue[0].in_place or is_ready(queue[0])):
                    queue.popleft()
            if not (queue := lane.urgent or lane.waiting):
                continue
            visit, free_at = queue[0], max(lane.free_at, 0 if lane.urgent else lane.expected_until)
            loop = visit.step.frame.loop
            if free_at > now:
                looks.append(free_at)
            elif not (visit.in_place or has_room(visit)):
                looks.append(after(now, _LOOK_FOR_ROOM_SECONDS))
            # For its probes a loop may have started more bundles than it runs at once.
            elif (
                loop is None
                or loop.running <= loop.page.concurrency
                or not visit.caller
                or self._in_loop[visit.caller, loop] < loop.page.concurrency
            ):
                return lane, queue
        return None

    def _obstacle(self, now: Instant) -> Instant | None:
        """Until when no step can go, or 0 if that is not known. With none, it has used up a turn."""
        if self.pace is not None and now < self.pace.paused_until:
            return self.pace.paused_until
        if self.most and (self.at_work >= min(self._places, self.most) or now >= self._places_until):
            return 0
        if self.per_second(now) is None:
            return None
        if not self._turns or self._turns[0] > now:
            return self._turns[0] if self._turns else 0
        # A step that stood ready may have the one turn that a busy engine has missed.
        while len(self._turns) > 1 and self._turns[1] <= now and self._turns[0] < after(now, -_LATE_SECONDS):
            self._turns.popleft()
        self._turns.popleft()
        return None

    def _book(self, now: Instant, waiting: int, requests: list[Request]) -> Instant:
        per_second = self.per_second(now)
        paused = self.pace is not None and now < self.pace.paused_until
        full = self.most and (self.at_work >= self._places or now >= self._places_until)
        if per_second is None or paused or full or not waiting:
            # A turn that was kept for later would come too close to the next.
            while self._turns and (paused or self._turns[0] <= now):
                self._turns.popleft()
            return self._turns[0] if self._turns else 0
        if self.booking or len(self._turns) >= waiting:
            return 0
        if self._turns and (due_at := after(self._turns[-1], -_BOOK_AHEAD_SECONDS / 2)) > now:
            return due_at
        turns = min(waiting - len(self._turns), math.ceil(per_second * _BOOK_AHEAD_SECONDS))
        self.booking = Book(self._key("turns"), per_second, turns, self.of_workflow)
        requests.append(self.booking)
        return 0

    def _claim(self, now: Instant, waiting: int, requests: list[Request]) -> Instant:
        wanted, keeps = min(self.at_work + waiting, self.most or 0), max(self.at_work, self._places)
        if self.claiming or not (self.most and (wanted or self._claimed)):
            self._claimed = self._claimed if self.most else 0
            return 0
        if wanted <= self._claimed and (due_at := after(self._claimed_at, _CLAIM_AGAIN_SECONDS)) > now:
            return due_at
        self._claimed_at, self._claimed = now, max(wanted, keeps)
        self.claiming = Claim(self._key("places"), self.most, wanted, keeps)
        requests.append(self.claiming)
        return 0

    def _key(self, what: str) -> str:
        """A connection with a new limit starts afresh, as its next turn may have been a day away."""
        if self.of_workflow:
            return self.name
        return f"{what} of {self.name}" + (f" at {self.limit}" if what == "turns" and self.limit else "")
