"""What the console reports is what happened."""

import json

import pytest
from playwright.sync_api import expect

from tests.cli.test_bulk_orders import TWO_STEPS
from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.web.console.conftest import TOKENS, embedded_only
from tests.web.console.scenes import follow, parked_import, press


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


@embedded_only
def test_a_typed_in_output_does_not_look_like_the_far_sides_answer(site, page, shop):
    run = parked_import(site, shop.route("/book", Reply(500)), [{"order": "C-1"}])
    [record] = site.list("incomplete", "list", "--run", run)
    site("incomplete", "resume", record["id"], "--output", '{"status": 201}', LOGNAME="days")

    for address in (f"/incomplete/{record['id']}", f"/runs/{run}?step={record['step']}"):
        page.goto(address)
        expect(page.locator("#value-output summary")).to_have_text("Output typed in by days")
    page.goto(f"/runs/{run}?tab=data")
    expect(page.locator("#value-outputs summary")).to_contain_text("typed in at book")


@embedded_only
def test_records_that_park_again_at_the_next_step_are_not_reported_as_done(site, page, shop):
    shop.route("/book", *[Reply(422)] * 4, Reply())
    shop.route("/ship", Reply(422))
    run = site.json("run", site.workflow(TWO_STEPS, shop=shop.url), "--input", "[1, 2, 3, 4]", exits=3)["id"]
    page.goto(f"/incomplete/resume?all=1&run={run}")
    press(page, "Resume 4")

    expect(page.locator("#job .legend li")).to_have_text(["0 resolved", "4 parked again at a later step"])
    expect(page.get_by_role("heading", level=1)).to_have_text("Partly done")
    site("incomplete", "discard", "--all", "--run", run)  # the other tests share the overview


def test_the_overview_counts_every_failed_run_and_lists_just_its_group(isolated, open_page):
    page = open_page(isolated.serve(**TOKENS).url)
    child = "nodes: [{id: check, nodeSlug: throw, config: {message: '${{ input }}'}}]"
    isolated("deploy", isolated.workflow(child, name="child"))
    parent = """
        nodes:
          - {id: each, nodeSlug: for-each, config: {items: "${{ input }}", concurrency: 50}}
          - {id: call, nodeSlug: run-workflow, config: {name: child, input: "${{ item }}"}, onError: ignore}
        edges: [{from: each, port: item, to: call}]
        """
    says = ["no price"] * 3 + [f"unknown supplier {number}" for number in range(205)]
    isolated("run", isolated.workflow(parent), "--input", json.dumps(says))

    page.goto("/")
    expect(page.locator("#failed .figure")).to_have_text(["205", "3"])
    expect(page.locator("#failed .message")).to_have_text(["unknown supplier #", "no price"])
    follow(page.locator("#failed li", has_text="no price"), "List")
    expect(page.locator("#list .reason")).to_have_text(["no price"] * 3)


@pytest.mark.parametrize("back_end", ["kafka"])
def test_pages_say_when_the_projections_are_behind_the_log(isolated, open_page):
    schedule = "triggers: [{id: often, type: schedule, everySeconds: 1}]"
    page = open_page(isolated.serve("--roles", "web,engine", **TOKENS).url)
    isolated(
        "deploy", isolated.workflow(f"{schedule}\nnodes: [{{id: a, nodeSlug: set, config: {{value: 1}}}}]")
    )
    expect(page.locator("#doubt")).to_contain_text("The projections are behind the log")
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing so far")

    isolated.serve("--roles", "projector")
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing needs you")
    expect(page.locator("#doubt")).to_be_hidden()
