import re
from collections import Counter
from datetime import UTC, datetime

from tests.support.command import ROOT
from tests.support.http_server import Reply

PAGE = 3


class World:
    """A shop whose tokens expire and who rations pages, and an ERP system that honours idempotency keys."""

    def __init__(self, server):
        self.orders, self.tokens, self.bookings = [], [], {}
        self.trouble = {"pages": [], "bookings": []}
        server.route("/token", self.token)
        server.route("/orders", self.page)
        server.route("/bookings", self.book)

    def sell(self, count):
        for _ in range(count):
            self.orders.append({"number": f"A-{len(self.orders)}", "at": datetime.now(UTC).isoformat()})

    def token(self, request):
        self.tokens.append(f"access-token-{len(self.tokens)}-0123456789")
        return Reply(body={"access_token": self.tokens[-1], "token_type": "Bearer", "expires_in": 3600})

    def page(self, request):
        trouble = self.trouble["pages"].pop(0) if self.trouble["pages"] else None
        if trouble == "expire":
            self.tokens.append("revoked")
        elif trouble:
            return Reply(trouble, headers={"Retry-After": "1"} if trouble == 429 else {})
        if request.headers["Authorization"] != f"Bearer {self.tokens[-1]}":
            return Reply(401)
        since = datetime.fromisoformat(request.query.get("since", "2000-01-01T00:00:00Z"))
        new = [order for order in self.orders if datetime.fromisoformat(order["at"]) >= since]
        start = int(request.query.get("start", 0))
        more = {"next": f"/orders?start={start + PAGE}&since={since:%Y-%m-%dT%H:%M:%S.%fZ}"}
        return Reply(body={"orders": new[start : start + PAGE], **(more if new[start + PAGE :] else {})})

    def book(self, request):
        self.bookings.setdefault(request.headers["Idempotency-Key"], request.json()["number"])
        return Reply(drop=True) if self.trouble["bookings"] and self.trouble["bookings"].pop() else Reply(201)


def test_no_order_is_skipped_or_booked_twice_across_an_outage_and_an_expired_token(isolated, shop):
    world = World(shop)
    isolated.settings = {**isolated.settings, "MULLIGAN_SECRET_SHOP_CLIENT": "client-secret-0123"}
    if isolated.on_kafka:
        isolated.serve()
    example = (ROOT / "examples/order-sync.yaml").read_text()
    path = isolated.folder / "order-sync.yaml"
    path.write_text(re.sub(r"https://(shop|erp)\.example", shop.url, example))
    isolated("deploy", path)
    isolated("deactivate", "order-sync")  # so that only the test starts runs

    def sync(exits=0):
        return isolated.json("run", "order-sync", exits=exits)

    world.sell(7)
    world.trouble = {"pages": [None, 429, "expire"], "bookings": [True, True]}
    first = sync()
    assert len(world.bookings) == 7
    assert len(shop.requests("/token")) == 2

    world.sell(5)
    world.trouble["pages"] = [None, 503, 503, 503, 503]
    assert sync(exits=1)["reason"]["status"] == 503
    assert len(world.bookings) == 10

    world.sell(1)
    asked = len(shop.requests("/orders"))
    sync()
    assert shop.requests("/orders")[asked].query == {"since": first["startedAt"]}
    assert Counter(world.bookings.values()) == Counter(order["number"] for order in world.orders)

    sent = len(shop.requests("/bookings"))
    sync()
    assert len(shop.requests("/bookings")) == sent
