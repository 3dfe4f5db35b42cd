import threading
import time
from collections import defaultdict

import httpx
import pytest

from mulligan.client.testing import run_workflow
from tests.support.command import ROOT, eventually
from tests.support.http_server import Reply

EXAMPLE = ROOT / "examples/order-updates.yaml"
SECRET = "the-shops-own-secret"
ORDERS = [f"A-{number}" for number in range(8)]


class Warehouse:
    """Slower for early versions, so that a later one would overtake them. It refuses `refused`."""

    def __init__(self, server):
        self.versions, self.refused = defaultdict(list), None
        self.at_once = self.most_at_once = 0
        self._lock = threading.Lock()
        for order in ORDERS:
            server.route(f"PUT /orders/{order}", self.write)

    def write(self, request):
        order, version = request.json()["order"], request.json()["version"]
        with self._lock:
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
        time.sleep(0.2 / version)
        with self._lock:
            self.at_once -= 1
            if (order, version) == self.refused:
                return Reply(422)
            if self.versions[order][-1:] != [version]:  # a request that a kill has cut off is sent again
                self.versions[order].append(version)
        return Reply(204)


@pytest.fixture
def deployed(isolated, shop):
    isolated.settings = {**isolated.settings, "MULLIGAN_SECRET_SHOP_HOOK": SECRET}
    engine = isolated.serve()
    path = isolated.folder / "order-updates.yaml"
    path.write_text(EXAMPLE.read_text().replace("https://warehouse.example", shop.url))
    isolated("deploy", path)
    return engine


def send(engine, **body):
    url, headers = f"{engine.url}/hooks/order-updates/changed", {"Authorization": f"Bearer {SECRET}"}
    answers = (httpx.post(url, json=body, headers=headers, trust_env=False) for _ in range(1000))
    return eventually(lambda: next(answers).json().get("id"))


def test_versions_land_in_order_and_a_parked_order_holds_only_its_own(isolated, shop, deployed):
    warehouse = Warehouse(shop)
    warehouse.refused = "A-0", 2
    runs = {(order, v): send(deployed, order=order, version=v) for v in (1, 2, 3) for order in ORDERS}

    eventually(lambda: all(warehouse.versions[order] == [1, 2, 3] for order in ORDERS[1:]))
    waiting = isolated.json("show", runs["A-0", 3])
    assert (waiting["status"], warehouse.versions["A-0"]) == ("queued", [1])
    assert waiting["queuedFor"] == {"why": "key", "key": "A-0", "run": runs["A-0", 2], "parked": True}
    assert 1 < warehouse.most_at_once <= 4

    deployed.kill()
    isolated.serve()
    warehouse.refused = None
    isolated("resume", runs["A-0", 2])
    isolated("wait", runs["A-0", 3])
    assert warehouse.versions["A-0"] == [1, 2, 3]
    isolated("replay", runs["A-0", 3])
    isolated("audit", "verify")


def test_the_order_outlasts_a_kill(isolated, shop, deployed):
    warehouse = Warehouse(shop)
    for version in range(1, 6):
        for order in ORDERS:
            send(deployed, order=order, version=version)
    deployed.kill()
    isolated.serve()

    eventually(lambda: all(warehouse.versions[order][-1:] == [5] for order in ORDERS))
    assert warehouse.versions == {order: [1, 2, 3, 4, 5] for order in ORDERS}


def test_a_request_with_no_order_fails_and_keeps_its_payload(isolated, deployed):
    run = isolated.json("wait", send(deployed, version=7), exits=1)

    assert (run["reason"]["kind"], run["reason"]["code"]) == ("data", "MISSING_FIELD")
    assert isolated.events(run["id"], "RunStarted")[0]["payload"]["body"] == {"version": 7}


async def test_in_memory_the_run_has_its_key():
    result = await run_workflow(EXAMPLE, {"body": {"order": 17}}, stubs={"write": None})

    assert result.status == "succeeded"
    assert [event["orderKey"] for event in result.events if event["type"] == "RunKeyed"] == ["17"]
