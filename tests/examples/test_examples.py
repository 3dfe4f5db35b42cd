import pytest

from tests.support.command import ROOT
from tests.support.http_server import Reply

EXAMPLES = ROOT / "examples"
ORDER = '{"order": "A-1001", "sku": "TEA-1", "cents": 1250}'


def test_the_retry_example_outlasts_an_outage(mulligan, shop):
    shop.route("/rates", Reply(503), Reply(body={"USD": 1.08}))

    result = mulligan("run", EXAMPLES / "retry.yaml", "--var", f"service={shop.url}", "--json")

    assert result.json()["outputs"] == {"dollar": 1.08}
    assert len(shop.requests("/rates")) == 2
    assert "503" in result.err


def run_feed(mulligan, mailbox, content, exits):
    (mulligan.folder / "inbox").mkdir()
    (mulligan.folder / "inbox/articles.csv").write_bytes(content)
    variables = ["--var", f"folder={mulligan.folder}", "--var", f"smtp={mailbox.url}"]
    return mulligan.json("run", EXAMPLES / "failed-folder.yaml", *variables, exits=exits)


def test_an_unreadable_feed_is_moved_and_mailed_about_and_fails_with_the_authors_message(mulligan, mailbox):
    broken = b'sku,name\n1,"never closed\n'

    run = run_feed(mulligan, mailbox, broken, exits=1)

    assert (run["status"], run["reason"]["kind"], run["reason"]["code"]) == ("failed", "stopped", "BAD_FEED")
    cause = run["reason"]["details"]["cause"]
    assert cause["node"] == "read"
    assert run["reason"]["message"] == f"Feed unreadable: {cause['message']}"
    assert not (mulligan.folder / "inbox/articles.csv").exists()
    assert (mulligan.folder / "failed/articles.csv").read_bytes() == broken
    (mail,) = mailbox.mails
    assert run["id"] in mail.message.get_content()

    (mulligan.folder / "inbox/articles.csv").write_text("sku,name\n1,tea\n2,coffee\n")
    resumed = mulligan.json("resume", run["id"])

    assert (resumed["status"], resumed["outputs"]) == ("succeeded", {"summary": {"articles": 2}})
    assert len(mailbox.mails) == 1


@pytest.fixture
def saga(mulligan, shop):
    shop.route("/payments", Reply(201, {"id": "p1"}), Reply(201, {"id": "p2"}))
    shop.route("/reservations", Reply(201, {"id": "r1"}), Reply(201, {"id": "r2"}))
    for path in ("/shipments", "/captures", "/refunds", "/releases"):
        shop.route(path, Reply(201))
    return "run", EXAMPLES / "saga.yaml", "--var", f"service={shop.url}", "--input", ORDER


def keys(shop):
    return [request.headers["Idempotency-Key"] for request in shop.requests()]


def test_the_saga_captures_the_payment_once_everything_has_succeeded(mulligan, shop, saga):
    assert mulligan.json(*saga)["status"] == "succeeded"
    assert keys(shop) == ["pay-A-1001", "reserve-A-1001", "ship-A-1001", "capture-p1"]


def test_the_saga_is_undone_newest_first_and_a_resume_redoes_it_under_new_keys(mulligan, shop, saga):
    shop.route("/shipments", Reply(422), Reply(201))

    run = mulligan.json(*saga, exits=1)

    assert keys(shop) == ["pay-A-1001", "reserve-A-1001", "ship-A-1001", "release-r1", "refund-p1"]
    assert mulligan.json("resume", run["id"])["status"] == "succeeded"
    assert keys(shop)[5:] == ["pay-A-1001-1", "reserve-A-1001-1", "ship-A-1001", "capture-p2"]


def test_a_failing_undo_is_parked_while_the_others_go_on(mulligan, shop, saga):
    shop.route("/shipments", Reply(422))
    shop.route("/releases", Reply(409), Reply(201))

    run = mulligan.json(*saga, exits=1)

    assert keys(shop)[3:] == ["release-r1", "refund-p1"]
    assert "inconsistent" in mulligan("show", run["id"]).out.lower()
    (record,) = mulligan.list("incomplete", "list", "--run", run["id"])
    mulligan("incomplete", "resume", record["id"])
    assert keys(shop)[5:] == ["release-r1"]
    after = mulligan.json("show", run["id"])
    assert (after["status"], after["incomplete"]) == ("failed", 0)
