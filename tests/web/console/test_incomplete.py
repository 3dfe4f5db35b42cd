import threading

import pytest
from playwright.sync_api import expect

from tests.support.http_server import Reply
from tests.web.console.conftest import embedded_only
from tests.web.console.scenes import expect_nodes, expect_run, follow, parked_import, press

LONG_NUMBER = 123456789012345678901234567890


def test_a_parked_record_is_corrected_and_the_run_turns_green(site, page, shop):
    gate = threading.Event()
    url = shop.route(
        "/book", Reply(201), Reply(422, {"error": "2O095 is no postcode"}), Reply(201, gate=gate)
    )
    orders = [{"order": "A-1", "postcode": "10115"}, {"order": "A-2", "postcode": "2O095", "id": LONG_NUMBER}]
    run = parked_import(site, url, orders)
    page.locator("#parked li", has_text=site.name).get_by_text("2O095 is no postcode").click()
    follow(page, "A-2")

    editor = page.get_by_label("Item")
    corrected = editor.input_value().replace("2O095", "20095")
    editor.fill(corrected.replace('"20095"', '"20095'))
    press(page, "Resume")
    expect(page.get_by_role("alert")).to_contain_text("line 3")
    assert '"20095,' in editor.input_value()

    editor.fill(corrected)
    press(page, "Resume")
    expect_run(page, "running")
    gate.set()
    expect_run(page, "succeeded")
    expect(page.locator("#node-book")).to_contain_text("2 succeeded")
    assert [each.json() for each in shop.requests("/book")] == [*orders, {**orders[1], "postcode": "20095"}]
    assert [event["actor"] for event in site.events(run, "RunResumed")] == ["night-shift"]


def test_a_bulk_resume_previews_shows_progress_and_leaves_an_unknown_effect_alone(site, page, shop):
    gate = threading.Event()
    url = shop.route("/book", *[Reply(409)] * 4, Reply(502), Reply(201), Reply(201), Reply(201, gate=gate))
    parked_import(site, url, [{"order": f"B-{number}"} for number in range(5)])
    page.goto(f"/incomplete?workflow={site.name}")
    expect(page.locator("#causes li")).to_have_count(2)

    follow(page, "Resume all 5")
    expect(page.locator("form.card")).to_contain_text("The effect of 1 step is unknown")
    assert len(shop.requests("/book")) == 5
    press(page, "Resume 5")
    expect(page.locator("#job")).to_contain_text("3 of 5")
    gate.set()
    expect(page.locator("#job")).to_contain_text("4 resolved")
    expect(page.locator("main")).to_contain_text("runs once, and its effect is unknown")
    assert [each.json()["order"] for each in shop.requests("/book")[5:]] == ["B-0", "B-1", "B-2", "B-3"]


@embedded_only
def test_the_overview_counts_the_causes_that_it_has_no_room_for(site, page, shop):
    url = shop.route("/book", *map(Reply, (400, 402, 404, 405, 409, 410, 422)))
    run = parked_import(site, url, [{"order": f"D-{number}"} for number in range(7)])
    page.goto("/")
    expect(page.locator("#parked li")).to_have_count(6)
    expect(page.locator("#parked footer")).to_contain_text("more cause")
    site("incomplete", "discard", "--all", "--run", run)  # the other tests share the overview


@embedded_only
def test_a_bulk_resume_ends_with_why_a_record_failed_again(site, page, shop):
    url = shop.route("/book", Reply(409), Reply(422, {"error": "No such warehouse"}))
    run = parked_import(site, url, [{"order": "B-9"}])
    page.goto(f"/incomplete/resume?all=1&run={run}")
    press(page, "Resume 1")
    expect(page.get_by_role("heading", level=1)).to_have_text("Partly done")
    expect(page.locator(".items li")).to_contain_text("B-9")
    expect(page.locator(".items li")).to_contain_text("No such warehouse")


@embedded_only
def test_only_the_records_that_were_previewed_are_discarded(site, page, shop):
    url = shop.route("/book", Reply(422))
    parked_import(site, url, [{"order": "C-1"}, {"order": "C-2"}, {"order": "C-3"}])
    page.goto(f"/incomplete?workflow={site.name}")
    page.get_by_label("Select book[1]").check()
    press(page, "Discard selected")
    press(page, "Discard 1")
    expect(page.locator("#job")).to_contain_text("1 discarded")

    page.goto(f"/incomplete/discard?all=1&workflow={site.name}")
    parked_import(site, url, [{"order": "late"}])
    press(page, "Discard 2")
    expect(page.locator("#job")).to_contain_text("2 discarded")
    left = site.list("incomplete", "list", "--workflow-name", site.name)
    assert [record["labels"] for record in left] == [["late"]]


@embedded_only
@pytest.mark.parametrize(("way", "requests"), [("confirm", 2), ("supply", 1)])
def test_a_step_whose_effect_is_unknown_is_repeated_only_when_confirmed(site, page, shop, way, requests):
    parked_import(site, shop.route("/book", Reply(500), Reply(201)), [{"order": "D-1"}])
    page.goto(f"/incomplete?workflow={site.name}")
    follow(page, "D-1")
    expect(page.locator("#correction")).to_contain_text("The effect of this step is unknown")
    press(page, "Resume")
    expect(page.get_by_role("alert")).to_have_text(
        "Step 'book' of bundle [0] runs once, and its effect is unknown; "
        "it takes a confirmation to run it again all the same."
    )

    if way == "confirm":
        page.get_by_label("I have checked the far side").check()
    else:
        page.get_by_label("Supply its output").check()
        page.get_by_label("Output", exact=True).fill(f'{{"id": {LONG_NUMBER}}}')
    press(page, "Resume")
    expect_run(page, "succeeded")
    expect(page.locator("#value-output")).to_contain_text("201" if way == "confirm" else str(LONG_NUMBER))
    assert len(shop.requests("/book")) == requests


@embedded_only
@pytest.mark.parametrize(("choice", "called"), [("Commit:", "/capture"), ("Roll back:", "/refund")])
def test_a_discard_asks_whether_to_commit_or_roll_back(site, page, shop, choice, called):
    for path in ("/capture", "/refund"):
        shop.route(path, Reply())
    path = site.workflow(
        """
        nodes:
          - id: pay
            nodeSlug: set
            config: {value: 1}
            undo: {nodeSlug: http-request, config: {url: "${{ vars.shop }}/refund"}}
            confirm: {nodeSlug: http-request, config: {url: "${{ vars.shop }}/capture"}}
          - {id: ship, nodeSlug: throw, config: {message: no carrier}, onError: break}
        edges: [{from: pay, to: ship}]
        """,
        shop=shop.url,
    )
    run = site.json("run", path, exits=3)["id"]
    page.goto(f"/runs/{run}")
    follow(page, "Discard")
    page.get_by_label(choice).check()
    press(page, "Discard 1")
    expect(page.locator("#job")).to_contain_text("1 discarded")
    assert [each for each in ("/capture", "/refund") if shop.requests(each)] == [called]
    page.goto(f"/runs/{run}")
    expect_nodes(page, ship="discarded")
