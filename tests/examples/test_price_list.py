from datetime import date

import pytest

from mulligan.client.testing import run_workflow
from tests.nodes.files.workbooks import xlsx
from tests.support.command import ROOT, eventually
from tests.support.http_server import Reply

EXAMPLE = ROOT / "examples/price-list.yaml"
MARCH = (date(2026, 3, 1), "dd.mm.yyyy")
PRICES = [
    ["ACME price list"],
    [],
    ["SKU", "Price", "Valid from"],
    [(7, "000"), (4.1 + 0.2, "0.00"), MARCH],
    [],
    [(8, "000"), {"formula": "=NA()", "result": "#N/A"}, MARCH],
]
STOCK = """<stock xmlns="urn:acme"><made>2026-03-01</made><articles>
<article sku="007"><store><count>3</count></store><store><count>4</count></store></article>
<article sku="008"/>
</articles></stock>"""
SENT = {
    "/prices/007": {"price": 4.3, "from": "2026-03-01"},
    "/stock/007": {"count": 7},
    "/stock/008": {"count": 0},
}


@pytest.fixture
def variables(tmp_path, shop):
    (tmp_path / "prices.xlsx").write_bytes(xlsx({"Terms": [["Net 30"]], "Prices": PRICES}))
    (tmp_path / "stock.xml").write_text(STOCK)
    for path in SENT:
        shop.route(f"PUT {path}", Reply(204))
    return {"folder": str(tmp_path), "shop": shop.url}


def sent(shop):
    return {request.path: request.json() for request in shop.requests()}


async def test_prices_and_stock_reach_the_shop_and_an_error_cell_is_parked(variables, shop):
    result = await run_workflow(EXAMPLE, vars=variables)
    assert (sent(shop), result.incomplete) == (SENT, 1), result.story


def test_rows_outlast_a_crash_and_their_files_and_the_run_replays(isolated, variables, shop, tmp_path):
    shop.route("PUT /stock/007", Reply(204, delay_seconds=60), Reply(204))
    engine = isolated.serve()
    run = isolated.json(
        "run", EXAMPLE, *(f"--var={name}={text}" for name, text in variables.items()), "--detach"
    )
    eventually(lambda: shop.requests("/stock/007"), "the first stock")
    engine.kill()
    for name in ("prices.xlsx", "stock.xml"):
        (tmp_path / name).unlink()

    isolated.serve()
    assert isolated.json("wait", run["id"], exits=3)["incomplete"] == 1
    assert (sent(shop), len(shop.requests("/stock/007"))) == (SENT, 2)
    isolated("replay", run["id"])
