"""An API that goes down or has a rate limit, and counts what reaches it."""

import math
import threading
import time
from collections import Counter
from typing import Any

from .server import Server

_WRITES_BEFORE_OUTAGE = 10


class Warehouse(Server):
    """PUT and POST `/rows/ID` write a row, and GET says whether it is there.

    A few rows into a feed it answers 503 for `down_seconds`. It takes `per_second` requests in any second.
    """

    def __init__(self, *, down_seconds: float = 0, per_second: float = math.inf) -> None:
        super().__init__()
        self.writes = Counter[str]()
        self.answers = Counter[int]()  # by status
        self._down_seconds, self._per_second = down_seconds, per_second
        self._back_at: float | None = None
        self._taken_at: list[float] = []
        self._lock = threading.Lock()

    def answer(self, method: str, path: str, body: dict[str, Any]) -> tuple[int, Any]:
        with self._lock:
            status = self._status(time.monotonic())
            self.answers[status] += 1
            # Behind a failing gateway some writes still happen, which is why a 503 leaves a doubt.
            slips_through = (status, method) == (503, "POST") and self.answers[503] % 2 == 0
            if (status == 200 and method != "GET") or slips_through:
                self.writes[path] += 1
            return status, {"stored": path in self.writes} if status == 200 else {"error": "try again later"}

    def _status(self, now: float) -> int:
        if self._back_at is None and len(self.writes) >= _WRITES_BEFORE_OUTAGE:
            self._back_at = now + self._down_seconds
        if self._back_at is not None and now < self._back_at:
            return 503
        self._taken_at = [at for at in self._taken_at if at > now - 1]
        if len(self._taken_at) >= self._per_second:
            return 429
        self._taken_at.append(now)
        return 200
