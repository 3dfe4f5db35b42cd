"""The commands that have been read ahead from the log, in lanes that take turns.

So no order waits for a backlog of firings, no cancel for a backlog of orders, and no workflow for another.
Commands about one stream keep their order: one whose turn has come takes the earlier ones along.
"""

import asyncio
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from ...core import commands as c
from ...core import machine
from ...core.errors import CorruptLogError
from ...core.ids import revision_stream, workflow_stream
from .fair_queue import FairQueue

MAX_COMMANDS = 200_000
MAX_BYTES = 128 * 1024 * 1024

Lane = tuple[str, str]


@dataclass(slots=True, eq=False)
class Arrival:
    command: c.Command | CorruptLogError
    position: int | None = None  # in the log
    data: bytes = b""
    answer: asyncio.Future[bool] | None = None  # if it was offered instead
    name: str = ""  # of a record that is no command
    taken: bool = False


class Inbox:
    def __init__(self, unheard: Counter[str]) -> None:
        self._unheard = unheard
        self._lanes: FairQueue[Lane, Arrival] = FairQueue()
        self._about: dict[str, deque[Arrival]] = {}
        self._size_bytes = 0

    def __bool__(self) -> bool:
        return self._lanes.size > 0

    @property
    def full(self) -> bool:
        return self._lanes.size >= MAX_COMMANDS or self._size_bytes >= MAX_BYTES

    def add(self, arrival: Arrival) -> bool:
        """False for the repeat of a message that still waits. Those would pile up behind a backlog."""
        line = self._about.setdefault(_subject(arrival), deque())
        if line and line[-1].data == arrival.data and isinstance(arrival.command, c.CallChild | c.ChildEnded):
            return False
        line.append(arrival)
        self._lanes.add(_lane(arrival.command), arrival)
        self._count(arrival, 1)
        return True

    def take(self, most: int, crowded: Callable[[str], bool]) -> list[Arrival]:
        """About so many, in the order of the log. A workflow that is `crowded` gets no new runs."""
        taken: list[Arrival] = []
        wanted = self._lanes.take(most, lambda lane: 0 if lane[1] == "starts" and crowded(lane[0]) else most)
        while wanted:
            if not (arrival := wanted.pop()).taken:
                arrival.taken = True
                taken.append(arrival)
                self._count(arrival, -1)
                for subject in _needs(arrival):
                    wanted += self._pop_through(subject, _position(arrival))
        return sorted(taken, key=_position)

    def close(self) -> None:
        for line in self._about.values():
            for arrival in line:
                self._count(arrival, -1)
        self._about.clear()

    def _pop_through(self, subject: str, position: int) -> list[Arrival]:
        found = []
        if line := self._about.get(subject):
            while line and _position(line[0]) <= position:
                found.append(line.popleft())
            if not line:
                del self._about[subject]
        return found

    def _count(self, arrival: Arrival, change: int) -> None:
        self._size_bytes += change * len(arrival.data)
        if isinstance(call := arrival.command, c.CallChild) and call.parent.above:
            root = call.parent.above[0]
            self._unheard[root] += change
            if not self._unheard[root]:
                del self._unheard[root]


def _lane(command: c.Command | CorruptLogError) -> Lane:
    if isinstance(command, CorruptLogError):
        return "", "messages"
    if isinstance(command, c.CancelRun | c.SetActive):
        return command.workflow, "stops"
    if isinstance(command, c.Fire | c.StartRun) or (isinstance(command, c.CallChild) and not command.cancel):
        return command.workflow, "starts"
    if isinstance(command, c.ResumeRecords | c.DiscardRecords | c.MissedOrder):
        return command.workflow, f"orders of {command.actor} that may be thousands"
    return command.workflow, "orders" if isinstance(command, c.Order) else "messages"


def _subject(arrival: Arrival) -> str:
    command = arrival.command
    if isinstance(command, CorruptLogError):
        return arrival.name
    return command.run if isinstance(command, c.Fire) else command.stream


def _needs(arrival: Arrival) -> list[str]:
    """The subjects whose earlier commands must come first."""
    command, needs = arrival.command, [_subject(arrival)]
    if isinstance(command, c.Fire | c.CallChild):
        needs.append(workflow_stream(command.workflow))
    if isinstance(command, c.Command) and (revision := machine.revision_named(command)):
        needs.append(revision_stream(revision))
    return needs


def _position(arrival: Arrival) -> int:
    return arrival.position or 0
