"""A step that asks its far side about a write in doubt, and the keys that say so."""

from playwright.sync_api import expect

from tests.support.http_server import Reply
from tests.web.console.conftest import embedded_only
from tests.web.console.scenes import deploy_connection, expect_nodes, expect_run, follow, start
from tests.web.console.test_pages import MARKUP

CHARGE = """
nodes:
  - id: charge
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.bank }}/charge"}
    onError: break
    reconcile:
      nodeSlug: http-request
      config: {url: "${{ vars.bank }}/charges"}
      found: "${{ result.body | length > 0 }}"
      output: "${{ result.body[0] }}"
      afterSeconds: 0.1
"""


def test_a_step_shows_each_question_with_its_answer(site, page, shop):
    shop.route("/charge", Reply(500))
    shop.route("/charges", Reply(body=[]), Reply(body=[{"receipt": MARKUP}]))
    page.goto(f"/runs/{start(site, CHARGE, bank=shop.url)}")
    expect_run(page, "succeeded")
    expect(page.locator("#question-1 > p").first).to_have_text("Did attempt 1 have its effect? not found")
    expect(page.locator("#question-2 > p").first).to_have_text("Did attempt 2 have its effect? found")
    expect(page.locator("#value-question-2")).to_contain_text(f"{shop.url}/charges")
    expect(page.locator("#value-answer-2")).to_contain_text("<b id=planted>")
    expect(page.locator("#value-output")).to_contain_text("from the answer")
    expect(page.locator("#planted, #step-error")).to_have_count(0)
    expect(page.locator(".lane .asked")).to_have_count(2)


def test_a_record_shows_the_question_that_left_it_in_doubt(site, page, shop):
    shop.route("/charge", Reply(500))
    shop.route("/charges", Reply(403, {"error": "No access to charges"}))
    page.goto(f"/runs/{start(site, CHARGE, bank=shop.url)}")
    follow(page, "Correct and resume")
    for words in ("still in doubt", "No access to charges", f"{shop.url}/charges"):
        expect(page.locator("#question-1")).to_contain_text(words)
    expect(page.locator("#correction")).to_contain_text("The effect of this step is unknown")


@embedded_only
def test_a_step_in_doubt_says_when_it_will_ask(site, page, shop):
    shop.route("/charge", Reply(500))
    run = start(site, CHARGE.replace("afterSeconds: 0.1", "afterSeconds: 3000"), bank=shop.url)
    page.goto(f"/runs/{run}")
    expect_nodes(page, charge="asking")
    expect(page.locator("#step-error")).to_contain_text("Its question to the far side is due")


@embedded_only
def test_a_workflow_shows_the_keys_and_triggers_about_far_sides(site, page, shop):
    deploy_connection(site, shop.url)
    keys = f"connection: {site.name}\n    onOutage: proceed"
    triggers = f"""
triggers:
  - {{id: down, type: outage-began, farSide: "{shop.url}"}}
  - {{id: up, type: outage-ended, farSide: "{shop.url}"}}
"""
    text = CHARGE.replace("onError: break", keys).replace('${{ vars.bank }}/charge"', '/charge"')
    site("deploy", site.workflow(triggers + text, bank=shop.url))
    page.goto(f"/workflows/{site.name}?node=charge")
    names, values = (page.locator(f"#graph {tag}").all_inner_texts() for tag in ("dt", "dd"))
    assert dict(zip(names, values, strict=True)).items() >= {
        ("Connection", site.name),
        ("On outage", "Not held: it uses its attempts"),
        ("Reconcile", "In doubt, ask by http-request after 100 ms"),
        ("Found if", "${{ result.body | length > 0 }}"),
        ("Output if found", "${{ result.body[0] }}"),
    }
    expect(page.locator("#triggers li")).to_have_text(
        [f"down on outage-began {shop.url}", f"up on outage-ended {shop.url}"]
    )
