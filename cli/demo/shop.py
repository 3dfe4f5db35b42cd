"""A shop on loopback that is having a bad night."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from typing import Any

ORDERS = [
    {"order": "A-1001", "postcode": "10115", "euros": 42},
    {"order": "A-1002", "postcode": "2O095", "euros": 18},
    {"order": "A-1003", "postcode": "80331", "euros": 77},
]
_STALL_SECONDS = 5


class Shop(ThreadingHTTPServer):
    """Lists its orders at every third try, never gives its rates in time, and refuses a bad postcode."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.booked: list[str] = []
        self.closing = threading.Event()
        self.moods = cycle((HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.OK))


@contextmanager
def open_shop() -> Iterator[Shop]:
    with Shop() as shop:
        threading.Thread(target=shop.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield shop
        finally:
            shop.closing.set()
            shop.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Shop

    def do_GET(self) -> None:
        if self.path != "/orders":
            self.server.closing.wait(_STALL_SECONDS)
        elif (mood := next(self.server.moods)) == HTTPStatus.OK:
            self._answer(mood, ORDERS)
        else:
            self._answer(mood, {"error": "try again later"})

    def do_POST(self) -> None:
        booking = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if str(booking["postcode"]).isdigit():
            self.server.booked.append(booking["order"])
            self._answer(HTTPStatus.CREATED, {"booked": booking["order"]})
        else:
            self._answer(HTTPStatus.UNPROCESSABLE_ENTITY, {"error": f"{booking['postcode']} is no postcode"})

    def _answer(self, status: HTTPStatus, data: object) -> None:
        body = json.dumps(data).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            if status == HTTPStatus.TOO_MANY_REQUESTS:
                self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The run tells the story."""
