"""What the console reports is what happened."""

from playwright.sync_api import expect

from tests.acceptance.console.conftest import embedded_only
from tests.acceptance.console.scenes import follow, parked_import, press
from tests.support.command import eventually
from tests.support.http_server import Reply


def test_a_cause_lists_and_discards_just_the_records_that_said_so(site, page, shop):
    url = shop.route("/book", lambda request: Reply(422, {"error": request.json()["says"]}))
    says = [*(f"unknown supplier {number}" for number in range(5)), *["price is not a number"] * 4]
    run = parked_import(site, url, [{"order": f"A-{n}", "says": each} for n, each in enumerate(says)])
    page.goto(f"/incomplete?workflow={site.name}")
    expect(page.locator("#causes q")).to_have_text(["unknown supplier #", "price is not a number"])

    page.locator("#causes").get_by_text("price is not a number").click()
    expect(page.locator("#list q")).to_have_text(says[5:])
    follow(page.locator("#causes"), "Discard")
    press(page, "Discard 4")
    eventually(lambda: site.json("show", run)["incomplete"] == 5)
    assert [each["item"]["says"] for each in site.list("incomplete", "list", "--run", run)] == says[:5]
    site("incomplete", "discard", "--all", "--run", run)  # the other tests share the overview


@embedded_only
def test_a_closed_record_shows_who_closed_it_why_and_the_correction(site, page, shop):
    run = parked_import(site, shop.route("/book", Reply(422), Reply(201)), [{"order": "B-1"}])
    [record] = site.list("incomplete", "list", "--run", run)
    edit = ("--item", '{"order": "B-2"}', "--reason", "a <b>typo</b>")
    site("incomplete", "resume", record["id"], *edit, LOGNAME="days")

    page.goto(f"/incomplete?status=resolved&run={run}")
    expect(page.locator("#list")).to_contain_text("Resolved by days: a <b>typo</b>")
    follow(page, "B-1")
    expect(page.locator("#closure")).to_have_text("Resolved by days: a <b>typo</b>")
    expect(page.locator("#value-corrected-item-1")).to_contain_text("B-2")
