"""A shop on loopback that is having a bad night."""

import json
from http import HTTPStatus
from itertools import cycle

from .loopback import JsonHandler, LoopbackServer

ORDERS = [
    {"order": "A-1001", "postcode": "10115", "euros": 42},
    {"order": "A-1002", "postcode": "2O095", "euros": 18},
    {"order": "A-1003", "postcode": "80331", "euros": 77},
]
_STALL_SECONDS = 5


class Shop(LoopbackServer):
    """Lists its orders at every third try, never gives its rates in time, and refuses a bad postcode."""

    def __init__(self) -> None:
        super().__init__(_Handler)
        self.booked: list[str] = []
        self.moods = cycle((HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.OK))


class _Handler(JsonHandler):
    server: Shop

    def do_GET(self) -> None:
        if self.path != "/orders":
            self.server.closing.wait(_STALL_SECONDS)
        elif (mood := next(self.server.moods)) == HTTPStatus.OK:
            self.answer(mood, ORDERS)
        else:
            headers = {"Retry-After": "1"} if mood == HTTPStatus.TOO_MANY_REQUESTS else None
            self.answer(mood, {"error": "try again later"}, headers)

    def do_POST(self) -> None:
        booking = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if str(booking["postcode"]).isdigit():
            self.server.booked.append(booking["order"])
            self.answer(HTTPStatus.CREATED, {"booked": booking["order"]})
        else:
            self.answer(HTTPStatus.UNPROCESSABLE_ENTITY, {"error": f"{booking['postcode']} is no postcode"})
