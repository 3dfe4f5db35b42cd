import json
from collections import Counter

from tests.support.command import ROOT
from tests.support.http_server import HttpServer, Reply

TOKEN = "bank-token-0123456789"
INVOICES = [{"invoice": f"R-{number}", "supplier": "S-7", "cents": 100 + number} for number in range(12)]


class Bank:
    """After two transfers its gateway fails. Every other transfer is then made all the same."""

    def __init__(self, server):
        self.transfers, self.refused, self.is_repaired = [], 0, False
        server.route("POST /api/transfers", self.transfer)
        server.route("GET /api/transfers", self.search)
        server.route("/api/health", lambda _: Reply(503 if self.is_down else 200))

    @property
    def is_down(self):
        return len(self.transfers) >= 2 and not self.is_repaired

    def transfer(self, request):
        is_down = self.is_down
        self.refused += is_down
        if not is_down or self.refused % 2:
            self.transfers.append(request.json())
        return Reply(503) if is_down else Reply(201, request.json())

    def search(self, request):
        found = [each for each in self.transfers if each["invoice"] == request.query["invoice"]]
        return Reply(503) if self.is_down else Reply(body=found)


def test_each_invoice_is_paid_once_across_an_outage_and_one_page_goes_out(isolated, shop):
    bank = Bank(shop)
    for example in (ROOT / "examples/payouts").iterdir():
        text = example.read_text().replace("https://bank.example", shop.url)
        (isolated.folder / example.name).write_text(text.replace("afterSeconds: 30", "afterSeconds: 0.5"))
    with HttpServer() as pager:
        isolated.serve(MULLIGAN_SECRET_BANK=TOKEN, MULLIGAN_SECRET_PAGER_URL=pager.route("/pages"))
        isolated("deploy", *sorted(isolated.folder.glob("*.yaml")))

        payouts = isolated.start("run", "payouts", "--input", json.dumps(INVOICES), "--json")
        pager.wait_for("/pages")
        shop.wait_for("/api/health")
        bank.is_repaired = True
        run = payouts.finish().json()

        [page] = pager.requests()
    assert page.json()["text"].startswith(f"{shop.url} is down.")
    assert (run["status"], run["incomplete"]) == ("succeeded", 0)
    assert Counter(each["invoice"] for each in bank.transfers) == {each["invoice"]: 1 for each in INVOICES}
    assert {each["found"] for each in isolated.events(run["id"], "QuestionAnswered")} == {True, False}
    assert {request.headers["Authorization"] for request in shop.requests()} == {f"Bearer {TOKEN}"}
