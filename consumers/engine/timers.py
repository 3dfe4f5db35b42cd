"""Wakes streams by the wall clock. The timers themselves are durable as events; this is only the alarm."""

import asyncio
import heapq
from collections.abc import Callable

from ...core.clock import SECOND, Instant
from ...core.decision import Timer, Wake
from .streams import Stream

_LOOK_AT_CLOCK_SECONDS = 1.0
"""The event loop counts elapsed time, so a clock that is set or a machine that slept is noticed this late."""


class Timers:
    def __init__(self, clock: Callable[[], Instant], ring: Callable[[], None]) -> None:
        self._clock = clock
        self._ring = ring
        self._heap: list[tuple[Instant, int, Stream, Wake]] = []
        self._count = 0
        self._sweep_at = 1000
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at: Instant = 0

    def set(self, stream: Stream, timer: Timer) -> None:
        self._count += 1
        stream.timers[timer.wake.step] = self._count
        heapq.heappush(self._heap, (timer.due_at, self._count, stream, timer.wake))
        if len(self._heap) > self._sweep_at:
            self._heap = [entry for entry in self._heap if _is_live(*entry[1:])]
            heapq.heapify(self._heap)
            self._sweep_at = 2 * len(self._heap) + 1000
        self.arm()

    def due(self, limit: int) -> list[tuple[Stream, Wake]]:
        found: list[tuple[Stream, Wake]] = []
        now = self._clock() if self._heap else 0
        while self._heap and self._heap[0][0] <= now and len(found) < limit:
            _, number, stream, wake = heapq.heappop(self._heap)
            if _is_live(number, stream, wake):
                del stream.timers[wake.step]
                found.append((stream, wake))
        return found

    def arm(self) -> None:
        if not self._heap or (self._alarm is not None and self._alarm_at <= self._heap[0][0]):
            return
        self.close()
        now = self._clock()
        delay_seconds = min(max(0, self._heap[0][0] - now) / SECOND, _LOOK_AT_CLOCK_SECONDS)
        self._alarm_at = now + round(delay_seconds * SECOND)
        self._alarm = asyncio.get_running_loop().call_later(delay_seconds, self._go_off)

    def _go_off(self) -> None:
        self._alarm = None
        self._ring()

    def close(self) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
            self._alarm = None


def _is_live(number: int, stream: Stream, wake: Wake) -> bool:
    return stream.timers.get(wake.step) == number
