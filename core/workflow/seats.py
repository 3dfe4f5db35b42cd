"""The runs in a workflow's line, indexed so that the next to go is found however many wait.

A run goes when it is the first in each of its lanes: that of its key, and that of its schedule. Runs enter
the lanes of their keys in the order in which they came. So all wait behind a run whose key is not yet known,
and a run with a key never goes beside one under `sequential: true`.
"""

import heapq
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from ..events import Seat

_Lane = tuple[str, str]


def _key_lane(seat: Seat) -> _Lane | None:
    """`sequential: true` gives all runs one key."""
    if not seat.keyed:
        return ("key", "") if seat.gate == "workflow" else None
    return None if seat.order_key is None else ("key", seat.order_key)


def is_ordered(seat: Seat) -> bool:
    return seat.gate == "workflow" or seat.keyed


@dataclass(slots=True)
class Seats:
    begun: dict[str, Seat] = field(default_factory=dict)
    waiting: dict[str, Seat] = field(default_factory=dict)
    # Only a run whose revision has a cap says when it merely waits, so no other takes a place.
    at_work: set[str] = field(default_factory=set)
    # The rest is worked out from those.
    _numbers: dict[str, int] = field(default_factory=dict, compare=False)
    _count: int = field(default=0, compare=False)
    _lanes: dict[_Lane, OrderedDict[str, None]] = field(default_factory=dict, compare=False)
    _unsorted: OrderedDict[str, None] = field(default_factory=OrderedDict, compare=False)
    _sorted: dict[str, _Lane] = field(default_factory=dict, compare=False)
    _are_keyed: bool = field(default=False, compare=False)  # those that are sorted
    # By their own cap, a heap of those that may be free to go, with some that are not.
    _candidates: dict[int | None, list[tuple[bool, int, str]]] = field(default_factory=dict, compare=False)

    def __iter__(self) -> Iterator[Seat]:
        return chain(self.begun.values(), self.waiting.values())

    def __len__(self) -> int:
        return len(self.begun) + len(self.waiting)

    def get(self, run: str) -> Seat | None:
        return self.begun.get(run) or self.waiting.get(run)

    def has_run_of(self, trigger: str) -> bool:
        """Whether one has not ended."""
        return ("trigger", trigger) in self._lanes

    def put(self, seat: Seat) -> None:
        run = seat.run
        if run not in self._numbers:
            self._count = self._numbers[run] = self._count + 1
        if seat.state == "waiting":
            self.waiting[run] = seat
        else:
            self.waiting.pop(run, None)
            self.begun[run] = seat
        (self.at_work.add if seat.state == "admitted" and seat.concurrency else self.at_work.discard)(run)
        if seat.trigger is not None:
            (self._leave if seat.state == "holding" else self._enter)(("trigger", seat.trigger), run)
        if is_ordered(seat) and run not in self._sorted:
            self._unsorted[run] = None
            self._sort()
        self._consider(run)

    def hold(self, seat: Seat) -> None:
        del self.begun[seat.run]
        self.put(seat)

    def remove(self, run: str) -> None:
        if (seat := self.begun.pop(run, None) or self.waiting.pop(run, None)) is None:
            return
        del self._numbers[run]
        self.at_work.discard(run)
        self._unsorted.pop(run, None)
        self._leave(("trigger", seat.trigger or ""), run)
        if lane := self._sorted.pop(run, None):
            self._leave(lane, run)
        self._sort()

    def next_to_go(self, has_room: Callable[[int | None], bool]) -> Seat | None:
        """Of those whose cap has room: the oldest, with those that have begun before all others."""
        for cap, heap in self._candidates.items():
            while heap and not self._is_candidate(cap, *heap[0][1:]):
                heapq.heappop(heap)
        firsts = [heap[0] for cap, heap in self._candidates.items() if heap and has_room(cap)]
        return self.get(min(firsts)[2]) if firsts else None

    def _is_candidate(self, cap: int | None, number: int, run: str) -> bool:
        seat = self.get(run)
        return (
            seat is not None
            and (self._numbers[run], seat.concurrency) == (number, cap)
            and self._is_free(seat)
        )

    def would_be_free(self, seat: Seat) -> bool:
        """Whether a run that is not yet in line would be the first in its lanes."""
        if seat.gate in ("trigger", "workflow") and self.has_run_of(seat.trigger or ""):
            return False
        if not is_ordered(seat):
            return True
        lane = _key_lane(seat)
        return lane is not None and lane not in self._lanes and not self._unsorted and self._fits(seat)

    def _is_free(self, seat: Seat) -> bool:
        if seat.state != "waiting":
            return seat.state == "returning"
        lanes = [self._sorted.get(seat.run)] if is_ordered(seat) else []
        if seat.trigger is not None and seat.gate in ("trigger", "workflow"):
            lanes.append(("trigger", seat.trigger))
        return all(lane is not None and next(iter(self._lanes[lane])) == seat.run for lane in lanes)

    def _fits(self, seat: Seat) -> bool:
        return not self._sorted or seat.keyed == self._are_keyed

    def _sort(self) -> None:
        while self._unsorted and (seat := self.get(next(iter(self._unsorted)))):
            if (lane := _key_lane(seat)) is None or not self._fits(seat):
                return
            del self._unsorted[seat.run]
            self._sorted[seat.run], self._are_keyed = lane, seat.keyed
            self._enter(lane, seat.run)
            self._consider(seat.run)

    def _enter(self, lane: _Lane, run: str) -> None:
        self._lanes.setdefault(lane, OrderedDict())[run] = None

    def _leave(self, lane: _Lane, run: str) -> None:
        if run in (runs := self._lanes.get(lane, OrderedDict())):
            del runs[run]
            if runs:
                self._consider(next(iter(runs)))
            else:
                del self._lanes[lane]

    def _consider(self, run: str) -> None:
        if (seat := self.get(run)) and self._is_free(seat):
            heap = self._candidates.setdefault(seat.concurrency, [])
            heapq.heappush(heap, (seat.state == "waiting", self._numbers[run], run))
