"""Forms that stand open while another operator acts."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.web.console.conftest import embedded_only
from tests.web.console.scenes import expect_run, parked_import, press

HOOKED = """
triggers: [{id: hook, type: webhook, public: true}]
nodes: [{id: echo, nodeSlug: set, config: {value: "${{ vars.size }}"}}]
"""
ORDER = """
nodes:
  - id: stock
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.shop }}/stock", body: "${{ input }}"}
  - {id: total, nodeSlug: set, config: {value: {total: 5}}}
  - id: charge
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.shop }}/charge", body: "${{ input }}"}
edges: [{from: stock, to: total}, {from: total, to: charge}]
"""


def miss(site, count):
    waiting = len(missed(site))
    for _ in range(count):
        httpx.post(f"{site.url}/hooks/{site.name}/hook", json={}, trust_env=False).raise_for_status()
    eventually(lambda: len(missed(site)) == waiting + count)


def missed(site):
    return site.list("missed", "list", "--workflow-name", site.name)


def failed_order(site, shop, stock, charge):
    shop.route("/stock", *map(Reply, stock))
    shop.route("/charge", *map(Reply, charge))
    return site.json("run", site.workflow(ORDER, shop=shop.url), "--input", '{"sku": "a"}', exits=1)["id"]


def bodies(shop, path):
    return [request.json() for request in shop.requests(path)]


def test_discarding_all_missed_runs_takes_only_those_that_were_shown(site, page):
    site("deploy", site.workflow(HOOKED, size=1))
    site("deactivate", site.name)
    miss(site, 2)
    page.goto(f"/missed/discard?all=1&workflow={site.name}")
    site("missed", "start", "--all", "--workflow", site.name)
    miss(site, 2)
    press(page, "Discard")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was discarded")
    expect(page.get_by_role("alert")).to_contain_text("has already been started")
    assert len(missed(site)) == 2

    site("missed", "start", missed(site)[0]["id"])
    press(page, "Discard")
    expect(page.get_by_role("alert")).to_contain_text("1 missed run discarded. 1 had been dealt with")
    assert not missed(site)


@embedded_only
def test_a_missed_run_that_was_started_meanwhile_is_not_reported_as_discarded(site, page):
    site("deploy", site.workflow(HOOKED, size=1))
    site("deactivate", site.name)
    miss(site, 1)
    [firing] = missed(site)
    page.goto(f"/missed/discard?id={firing['id']}")
    site("missed", "start", firing["id"])
    press(page, "Discard")
    expect(page.locator("body")).to_contain_text("Nothing was discarded")
    expect(page.locator("body")).not_to_contain_text("Discarded.")


def test_a_stale_resume_form_sends_nothing_and_is_filled_anew(site, page, shop):
    run = failed_order(site, shop, stock=(422, 200), charge=(422, 200))
    page.goto(f"/runs/{run}/resume")
    site("resume", run, exits=1)
    press(page, "Resume")
    expect(page.get_by_role("alert")).to_contain_text("has been resumed in the meantime")
    assert json.loads(page.get_by_label("Input of charge").input_value()) == {"total": 5}
    press(page, "Resume")
    expect_run(page, "succeeded")
    assert bodies(shop, "/charge") == [{"total": 5}] * 2


@pytest.mark.parametrize(("back_end", "slip"), [("embedded", False), ("embedded", True), ("kafka", False)])
def test_a_second_press_on_a_stale_record_form_keeps_the_other_correction(site, page, shop, slip):
    run = parked_import(site, shop.route("/book", Reply(422), Reply(422), Reply(201)), [{"order": "old"}])
    [record] = site.list("incomplete", "list", "--run", run)
    page.goto(f"/incomplete/{record['id']}")
    page.get_by_label("Item").fill('{"order": "mine"}')
    site("incomplete", "resume", record["id"], "--item", '{"order": "theirs"}', exits=3)
    if slip:  # the form that comes back must still be about what was first shown
        page.get_by_label("Item").fill('{"order": "mine"')
        press(page, "Resume")
        expect(page.get_by_role("alert")).to_contain_text("not JSON")
    page.get_by_label("Item").fill('{"order": "mine"}')
    press(page, "Resume")
    expect(page.get_by_role("alert")).to_contain_text("in the meantime")
    expect(page.locator("#aside")).to_contain_text("mine")
    press(page, "Resume")
    expect_run(page, "succeeded")
    assert [each["order"] for each in bodies(shop, "/book")] == ["old", "theirs", "theirs"]


@embedded_only
def test_a_form_whose_record_has_been_closed_shows_what_was_typed(site, page, shop):
    run = parked_import(site, shop.route("/book", Reply(422)), [{"order": "old"}])
    [record] = site.list("incomplete", "list", "--run", run)
    page.goto(f"/incomplete/{record['id']}")
    page.get_by_label("Item").fill('{"order": "mine"}')
    site("incomplete", "discard", record["id"])
    press(page, "Resume")
    expect(page.get_by_role("alert")).to_contain_text("is closed")
    expect(page.locator("#aside")).to_contain_text("mine")


@embedded_only
def test_a_run_that_has_succeeded_meanwhile_is_offered_no_further_resume(site, page, shop):
    run = failed_order(site, shop, stock=(422, 200), charge=(200,))
    page.goto(f"/runs/{run}/resume")
    page.get_by_label("Input of stock").fill('{"sku": "mine"}')
    site("resume", run)
    press(page, "Resume")
    expect(page.locator("main")).to_contain_text("has succeeded")
    expect(page.locator("#aside")).to_contain_text("mine")
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)


@embedded_only
def test_the_editor_follows_the_node_to_go_on_from_and_keeps_each_correction(site, page, shop):
    page.goto(f"/runs/{failed_order(site, shop, stock=(200,), charge=(422, 200))}/resume")
    page.get_by_label("Input of charge").fill('{"total": 6}')
    page.get_by_label("Go on from").select_option("stock")
    assert json.loads(page.get_by_label("Input of stock").input_value()) == {"sku": "a"}
    expect(page.locator("#unsent")).to_contain_text("Your edit for charge is not sent")
    page.get_by_label("Go on from").select_option("charge")
    expect(page.get_by_label("Input of charge")).to_have_value('{"total": 6}')
    expect(page.locator("#unsent")).to_be_hidden()
    page.get_by_label("Go on from").select_option("stock")
    page.get_by_label("Input of stock").fill('{"sku": "b"}')
    press(page, "Resume")
    expect_run(page, "succeeded")
    assert (bodies(shop, "/stock")[1:], bodies(shop, "/charge")[1:]) == ([{"sku": "b"}], [{"total": 5}])


@embedded_only
def test_with_scripts_off_an_edit_does_not_go_to_another_node(site, open_page, shop):
    page = open_page(site.url, java_script_enabled=False)
    page.goto(f"/runs/{failed_order(site, shop, stock=(200,), charge=(422, 200))}/resume")
    page.get_by_label("Input of charge").fill('{"total": 6}')
    page.get_by_label("Go on from").select_option("stock")
    press(page, "Resume")
    expect(page.get_by_role("alert")).to_contain_text("The edit was for charge")
    assert json.loads(page.get_by_label("Input of stock").input_value()) == {"sku": "a"}
    assert len(shop.requests("/stock")) == 1


@embedded_only
def test_a_corrected_item_is_not_dropped_for_a_supplied_output(site, page, shop):
    run = parked_import(site, shop.route("/book", Reply(422), Reply(201)), [{"order": "old"}])
    page.goto(f"/incomplete/{site.list('incomplete', 'list', '--run', run)[0]['id']}")
    page.get_by_label("Item").fill('{"order": "new"}')
    page.get_by_text("Supply its output").click()
    page.get_by_label("Output", exact=True).fill("1")
    press(page, "Resume")
    expect(page.get_by_role("alert")).to_contain_text("cannot go with an edited input or item")
    page.get_by_text("Run the step again").click()
    press(page, "Resume")
    expect(page.get_by_role("alert")).to_contain_text("An output is typed in")
    expect(page.get_by_label("Item")).to_have_value('{"order": "new"}')
    site("incomplete", "discard", "--all", "--run", run)  # the other tests share the overview


def test_a_bulk_order_names_the_records_that_it_left_alone(site, page, shop):
    url = shop.route("/book", *[Reply(422)] * 4, Reply(201))
    run = parked_import(site, url, [{"order": f"S-{number}"} for number in range(3)])
    first, second, _ = site.list("incomplete", "list", "--run", run)
    page.goto(f"/incomplete/resume?all=1&run={run}")
    site("incomplete", "resume", first["id"], exits=3)
    site("incomplete", "discard", second["id"])
    press(page, "Resume 3")
    expect(page.get_by_role("heading", level=1)).to_have_text("Partly done")
    expect(page.locator("#job .legend li")).to_have_text(["1 resolved", "2 left alone"])
    expect(page.locator(".items li")).to_contain_text(["in the meantime", "is closed"])
    page.goto(f"/incomplete/discard?all=1&run={run}")
    site("incomplete", "discard", first["id"])
    press(page, "Discard 1")
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing was done")


@embedded_only
@pytest.mark.parametrize(("verb", "button"), [("deactivate", "Deactivate"), ("run", "Start the run")])
def test_a_form_about_a_workflow_is_refused_after_a_deploy(site, page, verb, button):
    site("deploy", site.workflow(HOOKED, size=1))
    page.goto(f"/workflows/{site.name}/{verb}")
    site("deploy", site.workflow(HOOKED, size=2))
    press(page, button)
    expect(page.get_by_role("alert")).to_contain_text("has been deployed")
    assert not site.list("runs", "--workflow", site.name)
    assert [each["active"] for each in site.list("workflows") if each["name"] == site.name] == [True]
