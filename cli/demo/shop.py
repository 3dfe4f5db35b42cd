"""The practice shop: the far side of the demo, the tutorial and the examples, on loopback."""

import random
import secrets
from collections import defaultdict
from collections.abc import Iterable
from itertools import cycle
from typing import Any

from .server import Server

_ORDERS = [("10115", 42), ("2O095", 18), ("80331", 77)]
_TYPOS = {4: "2O095", 17: "8O331"}
_CONTENTS: dict[str, Any] = {
    "/marketplace/orders": [
        {
            "order": f"M-{4100 + number}",
            "marketplaceId": 9_223_372_036_854_700_001 + number,
            "postcode": _TYPOS.get(number, str(10115 + 3271 * number)),
            "warehouse": "north" if number % 4 == 3 else "south",
            "euros": 14 + number * 37 % 90,
        }
        for number in range(24)
    ],
    "/rates": {"USD": 1.09},
    "/stock": {"TEA-1": 120, "MUG-2": 34},
    "/customers": [{"customer": "C-77", "country": "DE"}],
    "/supplier/prices": [{"sku": "TEA-1", "cents": 410}, {"sku": "MUG-2", "cents": 275}],
}
_WRITABLE = (
    *("/bookings", "/invoices", "/payments", "/captures", "/refunds", "/reservations", "/releases"),
    *("/shipments", "/shop", "/cache", "/crm", "/chat"),
)
# Work would wait out a row of 502s or 503s, so a fault that is to leave failures behind is a 500.
_FAULTS = {
    "/shipments": (500, "The carrier cannot print labels"),
    "/cache": (502, "The cache is restarting"),
    "/crm/contacts": (401, "The API key has expired"),
    "/supplier/prices": (500, "The export job has not finished"),
}
_STALL_SECONDS = 30


class Shop(Server):
    """Refuses an order with a bad postcode.

    A path in `flaky` answers at every third try. Those in `troubled` misbehave, each in its own way.
    """

    def __init__(self, port: int = 0, *, flaky: Iterable[str] = (), troubled: Iterable[str] = ()) -> None:
        super().__init__(port)
        self.flaky, self.troubled = set(flaky), set(troubled)
        self.booked: list[str] = []
        self._hiccups = defaultdict[str, "cycle[int | None]"](lambda: cycle((503, 429, None)))

    def answer(self, method: str, path: str, body: dict[str, Any]) -> tuple[int, Any]:
        self._closing.wait(random.uniform(0.002, 0.008) * (12 if len(self.troubled) > 1 else 1))
        if problem := self._trouble(path, body) or _objection(method, path, body):
            return problem[0], {"error": problem[1]}
        if (method, path) == ("GET", "/orders"):  # once all are booked, the next three have come in
            first = 1001 + len(set(self.booked)) // len(_ORDERS) * len(_ORDERS)
            orders = enumerate(_ORDERS, first)
            return 200, [{"order": f"A-{n}", "postcode": code, "euros": euros} for n, (code, euros) in orders]
        if method == "GET":
            return 200, _CONTENTS[path]
        if path == "/bookings":
            self.booked.append(str(body.get("order")))
            return 201, {"booked": body.get("order")}
        return 200, {"id": secrets.token_hex(4)}

    def _trouble(self, path: str, body: dict[str, Any]) -> tuple[int, str] | None:
        if path in self.flaky and (status := next(self._hiccups[path])):
            return status, "try again later"
        if path not in self.troubled:
            return None
        if path == "/bookings" and body.get("warehouse") == "north":
            return 500, "Warehouse north is offline"
        if path == "/rates" or (path == "/invoices" and body.get("order") == "M-4109"):
            self._closing.wait(_STALL_SECONDS)
        return _FAULTS.get(path)


def _objection(method: str, path: str, body: dict[str, Any]) -> tuple[int, str] | None:
    folder = "/".join(path.split("/")[:2])
    if not (path in ("/orders", *_CONTENTS) if method == "GET" else folder in _WRITABLE):
        return 404, f"the shop has no {method} {path}"
    if path == "/bookings" and not str(body.get("postcode")).isdigit():
        return 422, f"{body.get('postcode', 'nothing')} is no postcode"
    if path == "/shipments" and body.get("order") == "A-1002":
        return 422, "The carrier cannot find the postcode of A-1002"
    return None
