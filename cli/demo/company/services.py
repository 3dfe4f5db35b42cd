"""Every service that the company's workflows call, on one loopback port."""

import json
import random
import secrets
from typing import Any

from ..loopback import JsonHandler, LoopbackServer

_TYPOS = {4: "2O095", 17: "8O331"}
_ORDERS = [
    {
        "order": f"M-{4100 + number}",
        "marketplaceId": 9_223_372_036_854_700_001 + number,
        "postcode": _TYPOS.get(number, str(10115 + 3271 * number)),
        "warehouse": "north" if number % 4 == 3 else "south",
        "euros": 14 + number * 37 % 90,
    }
    for number in range(24)
]
_CONTENTS: dict[str, Any] = {
    "/marketplace/orders": _ORDERS,
    "/rates": {"USD": 1.09},
    "/stock": {"TEA-1": 120, "MUG-2": 34},
    "/customers": [{"customer": "C-77", "country": "DE"}],
    "/supplier/prices": [{"sku": "TEA-1", "cents": 410}, {"sku": "MUG-2", "cents": 275}],
}
_OUTAGES = {
    "/shipments": (503, "The carrier is down for maintenance"),
    "/cache": (502, "The cache is restarting"),
    "/crm/contacts": (401, "The API key has expired"),
    "/supplier/prices": (500, "The export job has not finished"),
}
_STALL_SECONDS = 30


class Services(LoopbackServer):
    """The paths in `troubled` misbehave, each in its own way. A bad postcode is refused at any time."""

    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(_Handler)
        self.troubled: set[str] = set()
        self._hiccups = [(503, "Try again later"), (429, "Too many requests")]

    def answer(self, path: str, body: Any) -> tuple[int, Any]:
        self.closing.wait(random.uniform(0.002, 0.008) * (12 if len(self.troubled) > 1 else 1))
        if problem := (path in self.troubled and self._trouble(path, body)) or _objection(path, body):
            return problem[0], {"error": problem[1]}
        return 200, _CONTENTS.get(path) or {"id": secrets.token_hex(4)}

    def _trouble(self, path: str, body: Any) -> tuple[int, str] | None:
        if path == "/marketplace/orders" and self._hiccups:
            return self._hiccups.pop(0)
        if path == "/bookings" and body["warehouse"] == "north":
            return 503, "Warehouse north is offline"
        if path == "/rates" or (path == "/invoices" and body["order"] == "M-4109"):
            self.closing.wait(_STALL_SECONDS)
        return _OUTAGES.get(path)


def _objection(path: str, body: Any) -> tuple[int, str] | None:
    if path == "/bookings" and isinstance(body, dict) and not str(body.get("postcode")).isdigit():
        return 422, f"{body.get('postcode')} is no postcode"
    return None


class _Handler(JsonHandler):
    server: Services

    def do_GET(self) -> None:
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_json = self.headers.get_content_type() == "application/json"
        self.answer(*self.server.answer(self.path, json.loads(content) if is_json else None))

    do_POST = do_PUT = do_DELETE = do_GET
