"""What holds on every page."""

import json
import signal
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.command import eventually
from tests.support.http_server import Reply
from tests.web.console.conftest import TOKENS, embedded_only
from tests.web.console.scenes import expect_run, follow, parked_import, press

MARKUP = "</textarea></title></pre>\"'><img id=planted src=/planted><b id=planted>{{ 7 * 7 }}&amp;"


def test_markup_in_a_payload_a_label_or_a_message_shows_as_text(site, page, shop):
    item = {"order": MARKUP, MARKUP: "half a pair: \udc80, and a NUL: \0"}
    run = parked_import(site, shop.route("/book", Reply(422, {"error": MARKUP}), Reply(201)), [item])
    [record] = site.list("incomplete", "list", "--run", run)
    lists = (
        "/",
        f"/runs?workflow={site.name}",
        f"/incomplete?run={run}",
        f"/incomplete/discard?all=1&run={run}",
    )
    for path in (*lists, f"/runs/{run}", f"/runs/{run}?tab=history", f"/incomplete/{record['id']}"):
        page.goto(path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("#planted")).to_have_count(0)

    assert json.loads(page.get_by_label("Item").input_value()) == item
    page.get_by_label("Reason").fill(MARKUP)
    press(page, "Resume")
    expect_run(page, "succeeded")
    follow(page, "History")
    expect(page.locator(".history")).to_contain_text(f"by night-shift: {MARKUP}")
    expect(page.locator("#planted")).to_have_count(0)
    assert [event["item"] for event in site.events(run, "StepReopened")] == [None]


@embedded_only
def test_a_value_too_large_to_edit_is_not_replaced_by_its_stand_in(site, page, shop):
    items = site.folder / "items.json"
    items.write_text(json.dumps({"text": "x" * 400_000}))
    url = shop.route("/book", Reply(422), Reply(201))
    nodes = """
        nodes:
          - id: book
            nodeSlug: http-request
            config: {method: PUT, url: "${{ vars.url }}", body: "${{ input }}"}
            onError: break
        """
    run = site.json("run", site.workflow(nodes, url=url), "--input", f"@{items}", exits=3)["id"]
    page.goto(f"/runs/{run}")
    follow(page, "Correct and resume")
    expect(page.get_by_label("Input")).to_have_value("")
    press(page, "Resume")
    expect_run(page, "succeeded")
    assert len({request.sha256 for request in shop.wait_for("/book", 2)}) == 1


def test_a_wrong_address_gets_a_page_that_says_why(page):
    for path, status, words in (
        ("/nowhere", 404, "no page at this address"),
        ("/runs/zzz", 404, "No run has an id"),
        ("/incomplete/%00", 404, "No incomplete execution"),
        ("/workflows/unheard-of", 404, "No workflow 'unheard-of'"),
        ("/runs?status=broken", 400, "Choose from"),
        ("/runs?since=yesterday", 400, "neither a duration"),
        ("/runs?cursor=x", 400, "cursor"),
        ("/workflows?after=-1", 400, "whole number"),
        ("/incomplete/discard", 200, "No open record is selected"),
        ("/missed/start", 200, "No waiting missed run is selected"),
        ("/far-sides/hold?name=unheard-of", 404, "No connection 'unheard-of'"),
        ("/far-sides/release?name=https://", 400, "has no origin"),
        ("/jobs/gone", 200, "does not know the operation"),
    ):
        assert page.goto(path).status == status
        expect(page.locator("main")).to_contain_text(words)


def test_an_empty_console_says_how_to_begin_and_when_it_is_cut_off(plain, open_page):
    serve = plain.serve(**TOKENS)
    page = open_page(serve.url, color_scheme="dark")
    for key, words in (
        ("r", "mulligan run"),
        ("i", "onError: break"),
        ("m", "Nothing was missed"),
        ("w", "deploy"),
        ("f", "No connections yet"),
    ):
        with page.expect_navigation():
            page.keyboard.type(f"g{key}")
        expect(page.locator(".empty")).to_contain_text(words)

    def brightness():
        return page.evaluate(
            "getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)[0] / 255"
        )

    assert brightness() < 0.2
    press(page, "Switch between light and dark")
    page.goto("/")
    assert brightness() > 0.8
    serve.kill()
    expect(page.get_by_text("Not updating")).to_be_visible()


def kind_of(link):
    """Links that differ only in an id, a name or a value lead to one kind of page."""
    address = urlsplit(link)
    parts = [part if part.isalpha() and len(part) < 12 else "*" for part in address.path.split("/")[1:]]
    return *parts, *(pair for pair in address.query.split("&") if pair.startswith("tab="))


def test_the_demo_tells_a_story_and_every_page_of_it_fits_a_phone_under_the_policy(plain, open_page):
    demo = plain.start("demo", "--serve", "--port", 0, "--json")
    demo.wait_for("bad night")
    started = json.loads(eventually(lambda: demo.out))
    page = open_page(started["url"], started["token"], viewport={"width": 375, "height": 700})
    expect(page.locator("#failed li")).to_have_count(3)
    expect(page.locator("#parked .figure")).to_have_text(["6", "2", "1"])
    for section, words in (
        ("parked", "effect unknown"),
        ("deactivated", "crm-export"),
        ("missed", "No engine"),
        ("handled", "cache"),
    ):
        expect(page.locator(f"#{section}")).to_contain_text(words)
    assert page.locator(".chart a").count() > 40

    visited, links = set(), ["/"]
    for link in links:
        if kind_of(link) not in visited:
            visited.add(kind_of(link))
            response = page.goto(link)
            assert response.ok, link
            assert "default-src 'none'" in response.headers["content-security-policy"]
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), link
            links += page.locator("a[href^='/']").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    assert visited >= {("runs", "*", "tab=history"), ("incomplete", "*"), ("workflows", "*", "run")}

    page.goto("/")
    follow(page.locator("#parked li").first, "Resume")
    press(page, "Resume 6")
    expect(page.locator("#job")).to_contain_text("6 resolved")
    page.close()
    demo.send(signal.SIGINT)
    demo.finish()
