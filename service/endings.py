"""Waiting for a run's response or else its end: told by this process's engine, or looked up."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..core import events as e
from ..core.errors import MulliganError
from ..core.events import ENDED
from ..core.failure import Failure
from ..core.ids import missed_id, missed_stream
from ..core.values import NULL, Value
from ..projections.paging import chunks
from ..projections.runs import RunFilter
from ..projections.store import Projections

_POLL_SECONDS = 0.25
_QUIET_SECONDS = 2.0
"""A run that this process's engine has not ended by then may have moved to another, and is polled too."""
_AT_ONCE = 0.0


class Ending(NamedTuple):
    status: e.RunStatus | Literal["missed"]
    outputs: Value = NULL
    error: Failure | None = None


@dataclass(slots=True)
class Wait:
    ending: asyncio.Future[Ending | e.Responded]
    polled_from: float
    heard_seq: int = 0  # this process's engine has told of all the run's events up to here


class Endings:
    def __init__(self, projections: Projections, is_held_here: Callable[[str], bool]) -> None:
        self._projections = projections
        self._is_held_here = is_held_here
        self._waits: dict[str, list[Wait]] = {}
        self._poll_wanted = asyncio.Event()

    @contextmanager
    def awaited(self, run: str, timeout_seconds: float) -> Iterator[Wait]:
        """Enter it before the run is fired. If time runs out, the ending is `running`."""
        loop = asyncio.get_running_loop()
        wait = Wait(loop.create_future(), time.monotonic() + _QUIET_SECONDS)
        self._waits.setdefault(run, []).append(wait)
        deadline = loop.call_later(timeout_seconds, _settle, wait, Ending("running"))
        try:
            yield wait
        finally:
            deadline.cancel()
            waits = self._waits[run] = [other for other in self._waits[run] if other is not wait]
            if not waits:
                del self._waits[run]

    def look_up(self, wait: Wait) -> None:
        """For a run whose end this process's engine may never tell of."""
        if not wait.ending.done():
            wait.polled_from = _AT_ONCE
            self._poll_wanted.set()

    def committed(self, events: Sequence[e.Event]) -> None:
        """Take note of what this process's engine has committed."""
        for event in events:
            body = event.body
            if type(body) is e.RunMissed:
                self._end(body.firing, Ending("missed"))
            elif event.stream in self._waits:
                for wait in self._waits[event.stream]:
                    self._hear(wait, event)

    def _hear(self, wait: Wait, event: e.Event) -> None:
        body = event.body
        if wait.heard_seq + 1 == event.seq:
            wait.heard_seq = event.seq
        if type(body) is e.Responded:
            _settle(wait, body)
        elif type(body) is e.RunFinished and wait.heard_seq == event.seq:
            _settle(wait, Ending(body.status, body.outputs, body.error))
        elif type(body) is e.RunFinished:
            self.look_up(wait)  # it may have responded before this caller came

    def give_up(self) -> None:
        """Answer every call that waits as if its time had run out."""
        for run in self._waits:
            self._end(run, Ending("running"))

    def _end(self, run: str, ending: Ending | e.Responded) -> None:
        for wait in self._waits.get(run, ()):
            _settle(wait, ending)

    async def poll_for_ever(self) -> None:
        """Find the ends of the runs that other processes execute, with one look for all who wait."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_QUIET_SECONDS / 2):
                    await self._poll_wanted.wait()
            self._poll_wanted.clear()
            if not self._polled():
                continue
            async with aclosing(self._projections.changes(_POLL_SECONDS)) as changes:
                async for _ in changes:
                    if not (runs := self._polled()):
                        break
                    with suppress(MulliganError):  # each waiter has its own deadline
                        await self._poll(runs)

    def _polled(self) -> list[str]:
        now, runs = time.monotonic(), []
        for run, waits in self._waits.items():
            for wait in waits:
                due = wait.polled_from <= now and not wait.ending.done()
                if due and (wait.polled_from == _AT_ONCE or not self._is_held_here(run)):
                    runs.append(run)
                    break
        return runs

    async def _poll(self, runs: Sequence[str]) -> None:
        projections = self._projections
        for some in chunks(runs):
            statuses = await projections.runs.statuses(some)
            endings: dict[str, Ending | e.Responded] = {}
            if over := tuple(run for run, status in statuses.items() if status in ENDED):
                found = await projections.runs.page(RunFilter(ids=over, statuses=ENDED), limit=len(over))
                endings = {row.id: Ending(row.status, row.outputs, row.reason) for row in found["items"]}
            # In this order, so that no end is seen without the response that came before it.
            endings |= await projections.webhooks.responses(some)
            for run, ending in endings.items():
                self._end(run, ending)
            if absent := {missed_stream(missed_id(run)): run for run in some if run not in statuses}:
                for stream in await projections.events.firsts(absent):
                    self._end(absent[stream], Ending("missed"))


def _settle(wait: Wait, ending: Ending | e.Responded) -> None:
    if not wait.ending.done():
        wait.ending.set_result(ending)
