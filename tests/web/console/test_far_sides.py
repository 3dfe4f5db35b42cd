"""Outages, connections and operators' holds."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from mulligan.client import Settings
from mulligan.core.clock import SECOND
from mulligan.log.clock import wall_clock
from tests.support.command import PATIENCE_SECONDS
from tests.support.http_server import Reply
from tests.support.service import Service
from tests.web.console.conftest import COLLEAGUE, TOKENS, VIEWER, embedded_only
from tests.web.console.scenes import (
    FEED,
    ON_A_CONNECTION,
    deploy_connection,
    expect_nodes,
    expect_run,
    follow,
    press,
    start,
)
from tests.web.console.test_pages import MARKUP

OF = "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"


def row_of(page, name):
    return page.locator(f"[id='connection-{name}']")


def order(page, verb, name, reason=""):
    page.goto("/far-sides")
    follow(row_of(page, name), f"{verb} {name}")
    page.get_by_label("Reason").fill(reason)
    press(page, verb)
    expect(page).to_have_url("/far-sides")


def test_the_overview_leads_with_an_outage_and_from_there_to_the_run_that_it_holds(site, page, shop):
    run = start(site, FEED, url=shop.route("/rows", Reply(503)))
    outage = page.locator("main > :nth-child(2) .items > li", has_text=f"{shop.url} is down")
    expect(outage).to_contain_text(", since ")
    expect(outage).to_contain_text("steps held")
    expect(page.get_by_role("heading", level=1)).to_have_text("What needs you")
    expect(page.locator("#sections [data-key=f] .count")).to_be_visible()

    follow(outage, f"{site.name} {OF} push")
    expect(page).to_have_url(f"/runs/{run}?node=push")
    expect(page.locator("#run-held")).to_contain_text(f"held, as {shop.url} has an outage")
    expect_nodes(page, push="held")
    expect(page.locator("#step-held")).to_contain_text(f"as {shop.url} has an outage")
    expect(page.locator(".lane [aria-label*='failed, a probe, not counted']").first).to_be_visible()
    page.goto(f"/runs?held=1&workflow={site.name}")
    expect(page.locator(f"#run-{run}")).to_contain_text(f"held at {shop.url}")

    shop.route("/rows", Reply())
    page.goto(f"/runs/{run}")
    expect_run(page, "succeeded")
    expect(page.locator("#run-held")).to_have_count(0)
    probe = next(each for each in site.events(run, "AttemptStarted") if each["probe"])
    page.goto(f"/runs/{run}?step={probe['step']}")
    expect(page.locator("#step-held")).to_contain_text("It was held for")
    expect(page.locator("#attempts li", has_text="probe").first).to_contain_text("not counted")
    page.goto(f"/runs/{run}?at={site.events(run, 'StepHeld')[0]['seq']}")
    expect(page.locator("#step-held")).to_contain_text("Held for 0 ms, as")
    expect_nodes(page, push="held")
    page.goto(f"/runs?held=1&workflow={site.name}")
    expect(page.locator("#list")).to_contain_text("No run matches")


def test_one_operator_holds_a_connection_and_another_releases_it(site, page, open_page, shop):
    shop.route("/api/rows", Reply())
    deploy_connection(site, f"{shop.url}/api", rateLimit={"perSecond": 10}, concurrency=4)
    page.goto("/far-sides")
    for words in ("ok", f"{shop.url}/api", "10 a second", "4 at once"):
        expect(row_of(page, site.name)).to_contain_text(words)
    order(page, "Hold", site.name, MARKUP)
    runs = [start(site, ON_A_CONNECTION) for _ in range(2)]

    colleague = open_page(site.url, COLLEAGUE, viewport={"width": 375, "height": 700})
    hold = colleague.locator("#holding .items > li", has_text=f"{site.name} is held")
    expect(hold).to_contain_text("2 steps in 2 runs")
    follow(hold, f"{site.name} {OF} push")
    expect(colleague.locator("#list tbody tr")).to_have_count(2)
    for path in (f"/runs/{runs[0]}", "/far-sides", f"/far-sides/release?name={site.name}", "/"):
        colleague.goto(path)
        expect(colleague.locator("main")).to_contain_text(f"by night-shift: {MARKUP}")
        expect(colleague.locator("#planted")).to_have_count(0)
        assert colleague.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
        expect(colleague.locator("#sections [data-key=f]")).to_be_in_viewport(ratio=1)
    assert not shop.requests()

    follow(hold, f"Release {site.name}")
    colleague.get_by_label("Reason").fill("The upgrade is done")
    press(colleague, "Release")
    expect(colleague.get_by_role("status")).to_have_text("Released.")
    expect(row_of(page, site.name).locator(".state")).to_have_text("ok")
    for run in runs:
        page.goto(f"/runs/{run}")
        expect_run(page, "succeeded")


def test_a_stale_release_does_not_lift_the_hold_that_a_colleague_has_placed_since(
    site, page, open_page, shop
):
    deploy_connection(site, shop.url)
    order(page, "Hold", site.name, "Backup")
    follow(row_of(page, site.name), f"Release {site.name}")
    colleague = open_page(site.url, COLLEAGUE)
    order(colleague, "Release", site.name)
    order(colleague, "Hold", site.name, "Migration")

    press(page, "Release")
    expect(page.get_by_role("alert")).to_contain_text("held or released in the meantime")
    expect(row_of(page, site.name)).to_contain_text("Held by day-shift: Migration")
    expect(row_of(colleague, site.name).locator(".state")).to_have_text("held")
    press(page, "Release")
    expect(row_of(colleague, site.name).locator(".state")).to_have_text("ok")


def test_an_order_that_a_colleague_has_given_first_says_so_and_offers_no_second_try(
    site, page, open_page, shop
):
    deploy_connection(site, shop.url)
    colleague = open_page(site.url, COLLEAGUE)
    for verb, done, now in (
        ("Hold", "held", "It is held already"),
        ("Release", "released", "It is not held"),
    ):
        page.goto(f"/far-sides/{verb.lower()}?name={site.name}")
        order(colleague, verb, site.name)
        press(page, verb)
        expect(page.get_by_role("alert")).to_contain_text(f"has been {done} in the meantime")
        expect(page.locator("main")).to_contain_text(now)
        expect(page.get_by_role("button", name=verb)).to_have_count(0)


@embedded_only
def test_an_origin_is_held_by_typing_it_and_a_slip_is_pointed_out(site, page, shop):
    page.goto("/far-sides")
    follow(page, "Hold a far side")
    page.get_by_label("Connection or origin").fill("no-such-name")
    press(page, "Hold")
    expect(page.get_by_role("alert")).to_contain_text("An origin begins with its scheme")
    page.get_by_label("Connection or origin").fill(f"http://ann:hunter2@127.0.0.1:{shop.port}/rows")
    press(page, "Hold")
    expect(page.locator("#unknown")).to_contain_text(f"No step has been answered by {shop.url}")
    assert "hunter2" not in page.url + page.content()

    deploy_connection(site, shop.url)
    expect(row_of(page, site.name)).to_contain_text("Held with its origin by night-shift")
    follow(row_of(page, site.name), f"Release {shop.url}")
    press(page, "Release")
    expect(row_of(page, site.name).locator(".state")).to_have_text("ok")
    expect(row_of(page, shop.url)).to_have_count(0)


@embedded_only
def test_a_connection_shows_that_it_is_slowed_or_down(site, page, shop):
    deploy_connection(site, shop.url, rateLimit={"perSecond": 1000})
    shop.route("/rows", Reply(429, headers={"Retry-After": "1"}), Reply())
    page.goto("/far-sides")
    run = start(site, ON_A_CONNECTION)
    expect(row_of(page, site.name)).to_contain_text("slowed from 1,000 a second")
    site("wait", run)

    shop.route("/rows", Reply(503))
    run = start(site, ON_A_CONNECTION)
    expect(row_of(page, site.name).locator(".state")).to_have_text("down")
    shop.route("/rows", Reply())
    site("wait", run)
    expect(page.locator("#holding")).to_contain_text(f"{shop.url} is recovering")


@embedded_only
def test_a_viewer_sees_a_hold_and_is_offered_nothing(site, open_page, shop):
    deploy_connection(site, shop.url)
    site("hold", site.name, "--reason", "Backup")
    page = open_page(site.url, VIEWER)
    for path in ("/", "/far-sides"):
        page.goto(path)
        expect(page.locator("#holding .items > li", has_text=site.name)).to_contain_text("Backup")
        expect(page.locator("main a[href^='/far-sides/']")).to_have_count(0)
    assert page.goto(f"/far-sides/release?name={site.name}").status == 403
    site("release", site.name)


async def live_through_an_outage_yesterday(settings, workflow, shop):
    async with Service(settings, clock=lambda: wall_clock() - 86_400 * SECOND) as service:
        client = service.client
        run = await client.runs.start(workflow)
        while not (await client.outages.list())["items"]:
            await asyncio.sleep(0.05)
        shop.route("/rows", Reply())
        await client.runs.wait(run["id"])


def test_an_outage_that_is_over_is_listed_and_leaves_the_overview_quiet(isolated, open_page, shop):
    workflow = isolated.workflow(FEED, url=shop.route("/rows", Reply(503)))
    settings = Settings.from_environment(
        {"MULLIGAN_HOME": f"{isolated.folder}/.mulligan", **isolated.settings}
    )
    with ThreadPoolExecutor() as thread:  # this one has Playwright's event loop
        yesterday = live_through_an_outage_yesterday(settings, workflow, shop)
        thread.submit(asyncio.run, asyncio.wait_for(yesterday, PATIENCE_SECONDS)).result()
    page = open_page(isolated.serve(**TOKENS).url)
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing needs you")
    expect(page.locator("#holding, #sections .count")).to_have_count(0)
    follow(page, "Far sides")
    for words in ("recovered", shop.url, f"{isolated.name} {OF} push", " held"):
        expect(page.locator("#past tbody tr")).to_contain_text(words)
