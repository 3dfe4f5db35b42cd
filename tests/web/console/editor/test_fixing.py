"""From a failure to its fix, proved, deployed and resumed."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.http_server import Reply
from tests.web.console.conftest import TOKENS, VIEWER, embedded_only
from tests.web.console.editor.desk import ORDERS, Desk, deploy
from tests.web.console.scenes import expect_run, follow, press

ITEMS = [{"order": "A-1"}, {"number": "A-2", "ship to": "Bonn"}]
UNLABELLED = ORDERS.replace(", label: '${{ item.order }}'", "")
MARKUP = "</script><img id=planted src=/planted>"


def parked(site, shop, items=ITEMS):
    shop.route("/book", Reply(201))
    deploy(site, UNLABELLED, shop.url)
    return site.json("run", site.name, "--input", json.dumps(items), exits=3)["id"]


@pytest.mark.parametrize(
    ("back_end", "start", "part"),
    [("embedded", "/runs/RUN", "#heading"), ("kafka", "/incomplete?run=RUN", "#causes")],
)
def test_a_parked_record_is_fixed_tried_deployed_and_resumed(site, page, shop, start, part):
    run = parked(site, shop)
    page.goto(start.replace("RUN", run))
    follow(page.locator(part), "Fix the workflow")
    desk = Desk(page)
    expect(desk.field("Node id")).to_have_value("book")
    expect(page.locator("#editor-failure")).to_contain_text("order")
    expect(desk.row("body").locator(".preview.error")).to_contain_text("number")

    desk.field("Body").click()
    desk.keys("Control+End", *["ArrowLeft"] * 3)
    page.keyboard.type(" | default(item.nu")
    page.get_by_role("option", name="item.number").click()
    page.keyboard.type(")")
    expect(desk.row("body").locator(".preview.value")).to_contain_text('"A-2"')

    press(page, "Try it on past runs")
    expect(desk.dialog).to_contain_text(run[:8])
    press(page, "Close")
    assert len(shop.requests("/book")) == 1
    desk.deploy("orders from the new shop have a number")
    desk.dialog.get_by_role("button", name="Resume").first.click()
    assert [request.json() for request in shop.wait_for("/book", 2)][1] == {"price": 19.9, "order": "A-2"}
    expect(desk.dialog.locator(".outcome")).to_have_text("1 resolved")
    assert "/edit" in page.url
    page.goto(f"/runs/{run}")
    expect_run(page, "succeeded")


@embedded_only
def test_a_resumed_run_is_followed_in_the_dialog_and_a_stale_resume_is_explained(site, page):
    deploy(site, "name: NAME\nnodes:\n  - {id: add, nodeSlug: set, config: {value: '${{ input.a }}'}}\n")
    mine, theirs = (site.json("run", site.name, "--input", "{}", exits=1)["id"] for _ in range(2))
    page.goto(f"/runs/{mine}")
    follow(page, "Fix the workflow")
    desk = Desk(page)
    desk.field("Value").fill("${{ input.a | default(0) }}")
    desk.deploy()
    press(page.locator(f"#offer-{mine}"), "Resume the run")
    expect(desk.dialog.locator(".outcome")).to_have_text("succeeded")

    site("resume", theirs)
    press(page.locator(f"#offer-{theirs}"), "Resume the run")
    page.wait_for_url(f"**/runs/{theirs}/resume")
    expect(page.get_by_role("alert")).to_be_visible()
    assert site.json("show", theirs)["passes"] == 2


@embedded_only
def test_expressions_complete_from_what_is_in_scope_and_from_the_run(site, page, shop, open_page):
    run = parked(site, shop, [ITEMS[1] | {"note": MARKUP}])
    page.goto(f"/workflows/{site.name}/edit?run={run}")
    desk = Desk(page)
    options = page.locator(".cm-tooltip-autocomplete .cm-completionLabel")
    desk.write(desk.field("Idempotency key"), "${{ item.sh")
    options.get_by_text("item['ship to']").click()
    page.keyboard.type(" | upp")
    options.get_by_text("upper", exact=True).click()
    page.keyboard.type(" }}${{ item.note }}")
    expect(desk.row("idempotencyKey").locator(".preview")).to_contain_text(f"BONN{MARKUP}")
    expect(page.locator("#planted")).to_have_count(0)

    viewer = Desk(open_page(site.url, VIEWER), site.name, "report")
    viewer.yaml.get_by_text("nodes.each").click()
    viewer.keys("End", *["ArrowLeft"] * 5, *["Backspace"] * 10, "Control+Space")
    offered = viewer.page.locator(".cm-tooltip-autocomplete .cm-completionLabel")
    expect(offered.get_by_text("nodes.each")).to_be_visible()
    assert not {"item", "nodes.book", "error"} & set(offered.all_inner_texts())
    expect(viewer.page.locator(".preview")).to_have_count(0)


def test_a_preview_reads_no_secret(plain, open_page, shop):
    serve = plain.serve(**TOKENS, MULLIGAN_SECRET_KEY="hunter2-is-secret")
    parked(plain, shop)
    desk = Desk(open_page(serve.url), plain.name, "book")
    answers = []
    desk.page.on("response", lambda response: "preview" in response.url and answers.append(response.text()))
    for expression, shown in (("secrets.KEY", "42"), ("secrets.KEY | reverse", "It depends on a secret")):
        desk.field("Body").fill("${{ 6 * 7 }} ${{ " + expression + " }}")
        expect(desk.row("body").locator(".preview[aria-busy=false]")).to_contain_text(shown)
    assert answers
    assert not any(part in answer for answer in answers for part in ("hunter2", "2retnuh"))


@embedded_only
@pytest.mark.parametrize(
    ("scheme", "width"), [("light", 1280), ("dark", 1280), ("light", 390), ("dark", 390)]
)
def test_the_editor_fits_its_window_in_its_colours_under_the_policy(site, open_page, shop, scheme, width):
    run = parked(site, shop)
    page = open_page(site.url, color_scheme=scheme, viewport={"width": width, "height": 800})
    policy = page.goto(f"/workflows/{site.name}/edit?run={run}").headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy
    desk = Desk(page)
    expect(desk.node("book")).to_be_in_viewport(ratio=1)
    desk.write(desk.field("Attempts"), "0")
    expect(page.locator(".cm-lint-marker-error")).to_be_attached()
    desk.write(desk.field("Attempts"), "2")
    for part in (".box", ".cm-gutters", ".text-box"):
        red = page.locator(part).first.evaluate("it => getComputedStyle(it).backgroundColor.match(/\\d+/)[0]")
        assert (int(red) < 60) == (scheme == "dark"), part
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for button, words in (("Try it on past runs", run[:8]), ("Review and deploy", "maxAttempts")):
        press(page, button)
        expect(desk.dialog).to_contain_text(words)
        assert desk.dialog.evaluate("it => it.scrollWidth <= it.clientWidth")
        desk.keys("Escape")
