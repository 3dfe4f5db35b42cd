import re
import threading
from collections import Counter
from datetime import UTC, datetime

import pytest

from mulligan.client.testing import run_workflow
from tests.support.command import ROOT
from tests.support.http_server import Reply

EXAMPLE = ROOT / "examples/order-sync.yaml"
SECRET = "client-secret-0123"
PAGE = 3


class World:
    """A shop whose tokens expire and who rations pages, and an ERP system that books all it is sent."""

    def __init__(self, server):
        self.orders, self.tokens, self.bookings = [], [], []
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
        trouble = self.trouble["bookings"].pop(0) if self.trouble["bookings"] else None
        if trouble is None or trouble.status < 400:
            self.bookings.append(request.json()["number"])
        return trouble or Reply(201)

    @property
    def sold(self):
        return Counter(order["number"] for order in self.orders)


@pytest.fixture
def world(isolated, shop):
    isolated.settings = {**isolated.settings, "MULLIGAN_SECRET_SHOP_CLIENT": SECRET}
    world = World(shop)
    world.engine = isolated.serve()
    path = isolated.folder / "order-sync.yaml"
    path.write_text(re.sub(r"https://(shop|erp)\.example", shop.url, EXAMPLE.read_text()))
    isolated("deploy", path)
    isolated("deactivate", "order-sync")  # so that only the test starts runs
    return world


def test_no_order_is_skipped_or_booked_twice_across_an_outage_and_an_expired_token(isolated, shop, world):
    def sync(exits=0):
        return isolated.json("run", "order-sync", exits=exits)

    world.sell(7)
    world.trouble["pages"] = [None, 429, "expire"]
    sync()
    assert len(world.bookings) == 7
    assert len(shop.requests("/token")) == 2

    world.sell(5)
    world.trouble["pages"] = [None, 503, 503, 503, 503]
    assert sync(exits=1)["reason"]["status"] == 503
    assert len(world.bookings) == 9

    world.sell(1)
    asked = len(shop.requests("/orders"))
    last = sync()
    assert shop.requests("/orders")[asked].query == {"since": world.orders[6]["at"]}
    assert Counter(world.bookings) == world.sold
    isolated("replay", last["id"])

    sync()
    assert shop.requests("/orders")[-1].query == {"since": world.orders[-1]["at"]}
    assert Counter(world.bookings) == world.sold


def test_runs_at_once_a_kill_and_a_parked_order_book_each_order_once(isolated, shop, world):
    world.sell(20)
    world.trouble["bookings"] = [Reply(422), None, Reply(201, gate=threading.Event())]
    runs = [isolated.start("run", "order-sync", "--detach", "--json") for _ in range(3)]
    runs = [each.finish().json()["id"] for each in runs]
    shop.wait_for("/bookings", 3)
    world.engine.kill()
    isolated.serve()
    for run in runs:
        isolated("wait", run, exits=None)
    isolated("run", "order-sync")
    assert max(Counter(world.bookings).values()) == 1

    # What the kill left in doubt is looked up by hand, as the ERP system cannot be asked.
    for record in isolated.list("incomplete", "list"):
        is_booked = record["labels"][-1] in world.bookings
        isolated("incomplete", "resume", record["id"], *(("--output", "null") if is_booked else ("--force",)))
    assert Counter(world.bookings) == world.sold
    isolated("audit", "verify")


async def test_one_run_in_memory_goes_on_from_what_another_has_left(shop):
    world = World(shop)
    given = {"vars": {"shop": shop.url, "erp": shop.url}, "secrets": {"SHOP_CLIENT": SECRET}}
    world.sell(4)
    first = await run_workflow(EXAMPLE, **given)
    world.sell(1)
    second = await run_workflow(EXAMPLE, **given, state=first.state, seen=first.seen)

    assert (first.state, second.state) == ({"since": world.orders[3]["at"]}, {"since": world.orders[4]["at"]})
    assert sorted(second.seen["once"]) == sorted(world.bookings) == sorted(world.sold)
