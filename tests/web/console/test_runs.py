import json
import re
import threading

from playwright.sync_api import expect

from tests.support.http_server import Reply
from tests.web.console.conftest import embedded_only
from tests.web.console.scenes import expect_nodes, expect_run, failed_saga, follow, press

ECHO = 'label: "${{ trigger.payload }}"\nnodes: [{id: echo, nodeSlug: set, config: {value: "${{ input }}"}}]'


def test_a_failure_is_found_from_the_overview_explained_and_resumed(site, page, shop):
    run = failed_saga(site, shop)
    row = page.locator("#failed li", has_text=site.name)
    expect(row).to_contain_text("The carrier is on strike")

    row.locator(".row-link").click()
    expect(page).to_have_url(f"/runs/{run}")
    expect(page.locator("#run-reason")).to_contain_text("HTTP_503")
    expect_nodes(page, pay="undone", ship="failed", finish="idle")
    expect(page.locator(".lane .bar.failed")).to_have_count(2)
    expect(page.locator(".lane .backoff")).to_have_count(1)
    expect(page.locator("#value-resolved-config")).to_contain_text('"to": "Bonn"')
    expect(page.locator("#settings")).to_contain_text(re.compile("2 attempts, fixed from 50 ms.*25 s"))

    follow(page, "Audit report")
    expect(page.locator("body")).to_contain_text("The carrier is on strike")
    page.go_back()
    follow(page, "Resume")
    page.get_by_label("Reason").fill("the strike is over")
    press(page, "Resume")
    expect_run(page, "succeeded")
    expect_nodes(page, pay="succeeded", ship="succeeded", finish="succeeded")
    [resumed] = site.events(run, "RunResumed")
    assert (resumed["actor"], resumed["reason"]) == ("night-shift", "the strike is over")


def test_the_end_of_an_error_route_is_no_longer_red_once_the_run_is_resumed(site, page):
    path = site.workflow(
        """
        nodes:
          - {id: parse, nodeSlug: set, config: {value: "${{ input.amount | int }}"}, onError: route}
          - {id: stop, nodeSlug: stop-and-error, config: {message: The file is unreadable}}
        edges: [{from: parse, port: error, to: stop}]
        """
    )
    run = site.json("run", path, "--input", '{"amount": "ten"}', exits=1)["id"]
    page.goto(f"/runs/{run}")
    expect(page.locator("#run-reason")).to_contain_text(re.compile("unreadable.*Caused by.*ten", re.DOTALL))
    follow(page, "Resume")
    page.get_by_label("Input of parse").fill('{"amount": "10"}')
    press(page, "Resume")
    expect_run(page, "succeeded")
    expect_nodes(page, parse="succeeded", stop="idle")

    page.get_by_role("slider").fill(str(site.events(run, "RunFinished")[0]["seq"]))
    expect_nodes(page, parse="routed", stop="failed")


def test_a_failure_that_was_edited_after_a_rollback_leaves_the_graph(site, page, shop):
    page.goto(f"/runs/{failed_saga(site, shop)}/resume")
    page.get_by_label("Input of ship").fill('"corrected"')
    press(page, "Resume")
    expect_run(page, "succeeded")
    expect_nodes(page, pay="succeeded", ship="succeeded")
    page.locator("#node-ship").click()
    expect(page.locator("#value-input")).to_contain_text("corrected")


def test_the_slider_replays_the_graph_to_any_event(site, page, shop):
    run = failed_saga(site, shop)
    seqs = {event["type"]: event["seq"] for event in site.events(run)}
    page.goto(f"/runs/{run}")

    page.get_by_role("slider").fill(str(seqs["RetryScheduled"]))
    expect_nodes(page, pay="succeeded", ship="retrying", finish="idle")
    expect(page).to_have_url(f"/runs/{run}?at={seqs['RetryScheduled']}")
    expect(page.locator("#told")).to_contain_text("before attempt 2")
    expect(page.locator("#attempts li")).to_have_count(1)
    page.keyboard.press("]")
    expect_nodes(page, ship="running")
    page.keyboard.press("Home")
    expect_nodes(page, pay="idle", ship="idle")
    follow(page, "Back to now")
    expect_nodes(page, pay="undone", ship="failed")
    expect(page.get_by_role("slider")).to_have_value(str(seqs["RunFinished"]))


@embedded_only
def test_filters_are_kept_in_the_address_and_new_runs_disturb_no_typing(site, page):
    path = site.workflow(ECHO)
    for label in ("Müller & Söhne", "Smith"):
        site("run", path, "--input", json.dumps(label))
    page.goto("/runs")
    page.get_by_label("Workflow").select_option(site.name)
    page.get_by_role("heading").click()
    page.keyboard.press("/")
    page.keyboard.type("müller &")
    expect(page.locator("tbody tr")).to_have_count(1)

    site("run", path, "--input", '"Müller & Co"')
    expect(page.locator("tbody tr")).to_have_count(2)
    page.keyboard.type(" co")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("müller & co")
    expect(page.get_by_label("Workflow")).to_have_value(site.name)
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Müller & Co")


@embedded_only
def test_a_live_update_keeps_focus_scroll_and_folded_parts(site, open_page, shop):
    gate = threading.Event()
    url = shop.route("/slow", Reply(404, gate=gate))
    path = site.workflow(
        'nodes: [{id: call, nodeSlug: http-request, config: {url: "${{ vars.url }}"}}]', url=url
    )
    run = site.json("run", path, "--detach", "--input", json.dumps(list(range(200))))["id"]
    shop.wait_for("/slow", 1)
    page = open_page(site.url)
    page.goto(f"/runs/{run}")
    page.get_by_text("Execution settings").click()
    payload = page.locator("#value-input pre")
    payload.evaluate("pre => { pre.focus(); pre.scrollTop = 500; }")

    gate.set()
    expect_run(page, "failed")
    expect(payload).to_be_focused()
    assert payload.evaluate("pre => pre.scrollTop") == 500
    expect(page.locator("#settings dl")).to_be_hidden()


@embedded_only
def test_a_run_is_cancelled_and_its_retry_asks_before_repeating_a_post(site, page, shop):
    url = shop.route("/orders", Reply(delay_seconds=600), Reply(201))
    nodes = 'nodes: [{id: post, nodeSlug: http-request, config: {method: POST, url: "${{ vars.url }}"}}]'
    run = site.json("run", site.workflow(nodes, url=url), "--detach")["id"]
    shop.wait_for("/orders", 1)
    page.goto(f"/runs/{run}")
    follow(page, "Cancel")
    press(page, "Cancel the run")
    expect_run(page, "cancelled")

    follow(page, "Retry")
    press(page, "Retry")
    expect(page.get_by_role("alert")).to_contain_text("runs once")
    assert len(shop.requests("/orders")) == 1
    page.get_by_label("I have checked the far side").check()
    press(page, "Retry")
    expect_run(page, "succeeded")
    expect(page.locator("#heading")).to_contain_text(f"retry of {run[:8]}")


@embedded_only
def test_times_are_in_the_readers_zone(site, open_page):
    run = site.json("run", site.workflow(ECHO), "--input", '"x"')
    page = open_page(site.url, timezone_id="Asia/Kolkata", locale="en-GB")
    page.goto(f"/runs/{run['id']}")
    hours, minutes = divmod(int(run["startedAt"][11:13]) * 60 + int(run["startedAt"][14:16]) + 330, 60)
    expect(page.locator("#heading time")).to_contain_text(f"{hours % 24:02}:{minutes:02}:")
