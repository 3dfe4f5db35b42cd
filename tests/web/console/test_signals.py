"""Answering signals, turns and state in a browser."""

import json
import re

from playwright.sync_api import expect

from tests.support.approvals import APPROVAL, BY_KEY, CURSOR, IN_A_LOOP
from tests.support.command import eventually
from tests.support.http_server import Reply, closed_port
from tests.web.console.conftest import COLLEAGUE, VIEWER, embedded_only
from tests.web.console.scenes import expect_nodes, expect_run, follow, press
from tests.web.test_links import MAILED

ONCE = """
nodes:
  - {id: once, nodeSlug: skip-seen, config: {key: A-1}}
  - {id: book, nodeSlug: set, config: {value: 1}}
  - {id: note, nodeSlug: set, config: {value: 2}}
edges: [{from: once, port: new, to: book}, {from: once, port: seen, to: note}]
"""


def started(site, workflow, payload=None):
    return site.json("run", workflow, "--input", json.dumps(payload), "--detach")["id"]


def test_an_approval_is_found_answered_once_and_told_on_the_runs_page(site, page, open_page):
    run = started(site, site.workflow(APPROVAL), {"order": "<b>A-1</b>"})
    page.goto("/")
    expect(page.locator("#awaited")).to_contain_text("Refund <b>A-1</b>?")
    expect(page.locator("#sections [href='/signals'] .count")).to_be_visible()
    page.goto(f"/runs?workflow={site.name}")
    expect(page.locator(f"#run-{run}")).to_contain_text("waits for the signal approval")
    colleague = open_page(site.url, COLLEAGUE)
    colleague.goto(f"/runs/{run}")
    expect_nodes(colleague, ask="waiting")
    expect(colleague.locator("#inspector")).to_contain_text("approval, choosing from approve, reject")
    follow(colleague.locator("#awaited"), "reject")
    colleague.get_by_label("Data").fill('"too dear"')

    page.goto(f"/signals?workflow={site.name}")
    follow(page.locator("#waits"), "approve")
    page.get_by_label("Data").fill("{amount")
    page.get_by_label("Reason").fill("a regular")
    press(page, "Send the signal")
    expect(page.get_by_role("alert")).to_contain_text("The data is not JSON")
    expect(page.get_by_label("approve")).to_be_checked()
    page.get_by_label("Data").fill('{"amount": 12}')
    press(page, "Send the signal")
    expect(page.get_by_role("status")).to_contain_text("The signal is taken.")

    press(colleague, "Send the signal")
    expect(colleague.get_by_role("alert")).to_contain_text("has ended in the meantime")
    expect(colleague.locator("#over")).to_contain_text("sent by night-shift, with the choice approve")
    expect(colleague.locator("#aside")).to_contain_text("too dear")
    expected = {"data": {"amount": 12}, "choice": "approve", "actor": "night-shift"}
    assert site.json("wait", run)["outputs"] == {"pay": expected}

    page.goto(f"/runs/{run}?node=ask")
    expect_nodes(page, ask="succeeded", pay="succeeded", decline="idle", escalate="idle")
    expect(page.locator("#node-ask")).to_contain_text("approve")
    expect(page.locator(".taken .wire")).to_have_text(["approve"])
    expect(page.locator(".lane .span.signal")).to_have_count(1)
    [awaited] = site.events(run, "SignalAwaited")
    page.goto(f"/runs/{run}?tab=history&at={awaited['seq']}")
    expect_nodes(page, ask="waiting", pay="idle")
    expect(page.locator(".history")).to_contain_text("with the choice approve by night-shift: a regular")


def test_a_stale_page_does_not_answer_the_next_bundle(site, page):
    run = started(site, site.workflow(IN_A_LOOP.replace("AT_ONCE", "1")))
    page.goto(f"/runs/{run}")
    follow(page.locator("#awaited"), "Answer")
    form = page.url
    site("signal", run, "packed")
    press(page, "Send the signal")
    expect(page.get_by_role("alert")).to_contain_text("has ended in the meantime")
    page.goto(form)
    expect(page.locator("#over")).to_contain_text("ask[0] has been answered")
    assert [wait["bundle"] for wait in eventually(lambda: site.list("signals", "--run", run))] == [[1]]
    page.goto(f"/runs/{run}")
    follow(page.locator("#awaited"), "Answer")
    press(page, "Send the signal")
    expect_run(page, "succeeded")


@embedded_only
def test_a_wait_that_has_timed_out_says_so(site, page):
    run = site.json("run", site.workflow(APPROVAL), "--input", '{"order": 1, "seconds": 0.05}')["id"]
    page.goto(f"/runs/{run}")
    expect(page.locator("#node-ask")).to_contain_text("no answer in time")
    [step] = site.list("steps", run, "--node", "ask")
    page.goto(f"/runs/{run}/signal?step={step['id']}")
    expect(page.locator("#over")).to_contain_text("ask has timed out")


@embedded_only
def test_the_graph_shows_by_which_port_a_key_that_was_seen_has_left(site, page):
    site("deploy", site.workflow(ONCE))
    for port in ("new", "seen"):
        page.goto(f"/runs/{site.json('run', site.name)['id']}?node=once")
        expect(page.locator(".taken .wire")).to_have_text([port])
        expect(page.locator("#inspector header .tag")).to_have_text(port)
        expect(page.locator("a.lane")).to_have_count(2)


@embedded_only
def test_a_viewer_only_looks(site, open_page):
    site("deploy", site.workflow(CURSOR))
    site("state", site.name, "--set", "cursor=3")
    run = started(site, site.name)
    eventually(lambda: site.list("signals", "--run", run))
    page = open_page(site.url, VIEWER)
    state = f"/workflows/{site.name}/state"
    for path in (f"/signals?run={run}", f"/runs/{run}", state):
        page.goto(path)
        expect(page.locator(":is(#waits, #awaited, #values) li")).to_have_count(1)
        expect(page.locator("main").locator("[href*='/signal?'], [href*='/state/set']")).to_have_count(0)
    form = {"csrf": page.locator("[name=csrf]").first.input_value(), "name": "go", "value": "1"}
    for path in (f"/runs/{run}/signal", f"{state}/set"):
        assert page.request.post(path, form=form).status == 403


def test_a_queued_run_leads_to_the_run_ahead_and_one_with_no_key_says_why_it_failed(site, page):
    site("deploy", site.workflow(BY_KEY))
    first, second, keyless = (started(site, site.name, each) for each in ({"order": 7}, {"order": 7}, {}))
    page.goto(f"/runs/{second}")
    expect(page.locator("#run-queued")).to_contain_text(f"run {first[:8]}, which has the same key '7'.")
    site("signal", first, "go", "--data", '"x"')
    expect(page.locator("#run-queued")).to_contain_text("is resolved or discarded")
    follow(page.locator("#run-queued"), first[:8])
    expect(page).to_have_url(f"/runs/{first}")

    follow(page, site.name)
    expect(page.locator("#heading")).to_contain_text("in order by ${{ trigger.payload.order }}")

    message = site.json("wait", keyless, exits=1)["reason"]["message"]
    paths = (f"/runs/{keyless}{rest}" for rest in ("", "?tab=history", "?at=2", "/report"))
    for path in ("/", f"/runs?workflow={site.name}", f"/workflows/{site.name}", *paths):
        assert page.goto(path).ok
        expect(page.locator("body")).to_contain_text(message)
        assert not re.search("None(?![.:])", page.locator("body").inner_text()), path
    assert page.goto(f"/runs/{keyless}/resume").ok


def test_state_is_changed_only_as_it_was_seen_and_shows_what_was_dropped(site, page):
    site("deploy", site.workflow(CURSOR))
    run = started(site, site.name)
    eventually(lambda: site.list("signals", "--run", run))
    page.goto(f"/workflows/{site.name}")
    follow(page, "state")
    follow(page, "Set a value")
    page.get_by_label("Name").fill("cursor")
    page.get_by_label("Value").fill("12345678901234567890")
    page.get_by_label("Reason").fill("backfill")
    press(page, "Save")
    expect(page.locator("#values")).to_contain_text("12345678901234567890")
    site("signal", run, "go")
    expect(page.locator("#changes tbody tr")).to_contain_text(["dropped", "backfill"])

    later = started(site, site.name)
    page.goto(f"/runs/{later}?tab=data")
    expect(page.locator("#value-state-as-the-run-began")).to_contain_text("12345678901234567890")

    page.goto(f"/workflows/{site.name}/state")
    follow(page, "Change cursor")
    site("state", site.name, "--set", "cursor=5")
    page.get_by_label("Value").fill("6")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("has been written in the meantime")
    expect(page.get_by_label("Value")).to_have_value("5")
    page.get_by_label("Remove it").check()
    press(page, "Save")
    expect(page.locator("#values")).to_contain_text("The state is empty")


@embedded_only
def test_a_person_answers_by_a_link_with_no_session(isolated, open_page, shop):
    url = f"http://127.0.0.1:{(port := closed_port())}"
    isolated.start("serve", "--port", port, MULLIGAN_PUBLIC_URL=f"{url}/flows").wait_for("serving")
    shop.route("/mail", Reply())
    choice = "pay & ship?"
    text = MAILED.replace("[approve,", f"['{choice}',").replace("port: approve", f"port: '{choice}'")
    run = started(isolated, isolated.workflow(text, shop=shop.url), {"order": "A-1"})
    eventually(lambda: isolated.list("signals"))
    page = open_page(url, token=None)
    page.goto(shop.requests("/mail")[0].json()["link"] + "?utm_source=mail")
    expect(page.locator(".prompt")).to_have_text("Refund A-1?")
    expect(page.locator(".prompt")).to_have_css("white-space", "pre-wrap")
    press(page, choice)
    expect(page.get_by_role("heading")).to_have_text("Thank you")
    assert isolated.json("wait", run)["outputs"] == {"pay": {"data": None, "choice": choice, "actor": "link"}}
