"""The API that the workflows write rows to. Its ledger is what really happened."""

import math
import threading
import time
from collections import Counter
from dataclasses import dataclass

from tests.support.http_server import HttpServer, Reply


@dataclass(frozen=True)
class Arrival:
    at: float
    method: str
    row: str
    status: int


class Warehouse(HttpServer):
    """PUT and POST `/rows?row=ID` write a row, and GET lists its writes.

    After `fails_after` writes it answers 503 until `comes_back`. It still carries out every other POST, as
    the server behind a failing gateway may. It takes `per_second` requests in any one second.
    """

    def __init__(self, *, fails_after=math.inf, per_second=None, answer_seconds=0.0):
        super().__init__()
        self.writes = Counter()
        self.arrivals = []
        self.failed_at = None
        self.most_at_once = 0
        self._fails_after, self._per_second, self._answer_seconds = fails_after, per_second, answer_seconds
        self._back_at = math.inf
        self._taken_at = []
        self._at_work = 0
        self._lock = threading.Lock()
        self.answers = threading.Event()  # while it is cleared, requests are carried out and wait
        self.answers.set()
        self.astray = set()  # rows whose next request is neither carried out nor answered
        self.route("/rows", self._answer)

    def comes_back(self, after_seconds=0):
        """So long after it failed, or now if that has passed."""
        self._back_at = self.failed_at + after_seconds

    def answered(self, status):
        return [arrival for arrival in self.arrivals if arrival.status == status]

    def _answer(self, request):
        row = request.query["row"]
        if row in self.astray:
            self.astray.remove(row)
            return Reply(gate=threading.Event())
        with self._lock:
            status = self._status(now := time.monotonic())
            self.arrivals.append(Arrival(now, request.method, row, status))
            slips_through = (status, request.method) == (503, "POST") and len(self.arrivals) % 2 == 0
            if (status == 200 and request.method != "GET") or slips_through:
                self.writes[row] += 1
            if status != 200:
                return Reply(status)
            self._at_work += 1
            self.most_at_once = max(self.most_at_once, self._at_work)
        time.sleep(self._answer_seconds)
        with self._lock:
            self._at_work -= 1
            return Reply(body=[{"row": row}] * self.writes[row], gate=self.answers)

    def _status(self, now):
        if self.failed_at is None and len(self.writes) >= self._fails_after:
            self.failed_at = now
        if self.failed_at is not None and now < self._back_at:
            return 503
        if self._per_second:
            self._taken_at = [at for at in self._taken_at if at > now - 1]
            if len(self._taken_at) >= self._per_second:
                return 429
            self._taken_at.append(now)
        return 200
