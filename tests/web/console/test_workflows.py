import httpx
from playwright.sync_api import expect

from tests.support.command import Mulligan, eventually
from tests.web.console.conftest import TOKENS, embedded_only
from tests.web.console.scenes import expect_run, follow, press

HOOKED = """
triggers:
  - {id: hook, type: webhook, public: true}
  - {id: yearly, type: schedule, cron: "0 0 1 7 *"}
nodes: [{id: echo, nodeSlug: set, config: {value: ["${{ input }}", "${{ vars.size }}"]}}]
"""


def test_sending_the_form_to_start_missed_runs_twice_starts_no_more(site, page):
    site("deploy", site.workflow(HOOKED, size=1))
    site("deactivate", site.name)
    for order in ("first", "second"):
        httpx.post(f"{site.url}/hooks/{site.name}/hook", json=order, trust_env=False).raise_for_status()
    eventually(lambda: len(site.list("missed", "list", "--workflow-name", site.name)) == 2)
    page.goto(f"/missed/start?all=1&workflow={site.name}")
    form = page.get_by_label("How many to start").evaluate(
        "field => Object.fromEntries(new FormData(field.form))"
    )
    first, second = (page.request.post("/missed/start", form=form | {"limit": "1"}) for _ in range(2))
    assert first.ok
    assert "dealt with in the meantime" in second.text()
    assert len(site.list("missed", "list", "--workflow-name", site.name)) == 1


def test_a_missed_run_is_started_with_its_payload_and_another_is_discarded(site, page):
    site("deploy", site.workflow(HOOKED, size=1))
    page.goto(f"/workflows/{site.name}")
    follow(page, "Deactivate")
    page.get_by_label("Reason").fill("moving house")
    press(page, "Deactivate")
    expect(page.locator("#stopped")).to_contain_text("Deactivated by night-shift: moving house")
    follow(page, "missed runs")
    for number, order in enumerate(("first", "second"), 1):
        httpx.post(f"{site.url}/hooks/{site.name}/hook", json=order, trust_env=False).raise_for_status()
        expect(page.locator("tbody tr")).to_have_count(number)

    follow(page.locator("tbody tr").first, "Start")
    press(page, "Start")
    expect_run(page, "succeeded")
    expect(page.locator("#value-output")).to_contain_text('"body": "second"')

    page.goto(f"/missed?workflow={site.name}")
    follow(page, "Discard all 1")
    press(page, "Discard")
    expect(page.get_by_role("status")).to_have_text("Discarded.")
    assert site.list("missed", "list", "--workflow-name", site.name) == []
    assert len(site.list("runs", "--workflow", site.name)) == 1

    page.goto("/")
    follow(page.locator("#deactivated li", has_text=site.name), "Activate")
    press(page, "Activate")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{site.name} active")


def test_a_workflow_is_not_activated_until_the_server_has_its_webhooks_secret(open_page, tmp_path):
    (folder := tmp_path / "secrets").mkdir()
    with Mulligan(tmp_path, MULLIGAN_HOME=str(tmp_path / "home"), **TOKENS) as command:
        command("deploy", command.workflow(HOOKED.replace("public: true", "secret: SHOP_HOOK"), size=1))
        command("deactivate", command.name)
        page = open_page(command.serve(MULLIGAN_SECRETS_FOLDER=str(folder)).url)
        page.goto(f"/workflows/{command.name}")
        follow(page, "Activate")
        press(page, "Activate")
        expect(page.get_by_role("alert")).to_contain_text("needs the secret SHOP_HOOK")
        assert [workflow["active"] for workflow in command.list("workflows")] == [False]
        (folder / "SHOP_HOOK").write_text("set at last")
        press(page, "Activate")
        expect(page.get_by_role("heading", level=1)).to_have_text(f"{command.name} active")
        page.close()


@embedded_only
def test_a_workflow_shows_its_revisions_and_runs_with_an_input(site, page):
    revisions = [site.list("deploy", site.workflow(HOOKED, size=size))[0]["revision"] for size in (1, 2)]
    page.goto(f"/workflows?q={site.name}")
    follow(page, site.name)
    expect(page.locator("#revisions code")).to_have_text([revision[:8] for revision in reversed(revisions)])
    expect(page.locator("#triggers")).to_contain_text("Next firings: Jul 1")

    follow(page, "Run with an input")
    page.get_by_label("Input").fill('{"id": 9007199254740993}')
    page.get_by_label("vars.size").fill("large")
    press(page, "Start the run")
    expect(page.get_by_role("alert")).to_contain_text("takes a number")
    page.get_by_label("vars.size").fill("3")
    press(page, "Start the run")
    expect_run(page, "succeeded")
    [run] = site.list("runs", "--workflow", site.name)
    assert run["outputs"] == {"echo": [{"id": 9007199254740993}, 3]}
    follow(page, site.name)
    expect(page.locator("#rates tr")).to_contain_text(["0.0 % of 1"])


@embedded_only
def test_the_list_dates_the_last_run_by_its_creation_although_it_was_queued(site, page):
    nap = "settings: {sequential: true}\nnodes: [{id: nap, nodeSlug: wait, config: {seconds: 3600}}]"
    site("deploy", site.workflow(nap))
    first, last = (site.json("run", site.name, "--detach")["id"] for _ in range(2))
    site("cancel", first, exits=4)
    eventually(lambda: site.json("show", last)["status"] == "running")
    created_at = site.list("history", last)[0]["at"]
    assert created_at < site.json("show", last)["startedAt"]

    page.goto(f"/workflows?q={site.name}")
    expect(page.locator("tbody time")).to_have_attribute("datetime", f"{created_at[:23]}Z")


@embedded_only
def test_a_page_offers_the_actions_that_fit_its_state_with_the_primary_one_last(site, page):
    def expect_buttons(path, plain, primary):
        page.goto(path)
        expect(page.locator("#heading .button:not(.bare)")).to_have_text([*plain, *primary])
        expect(page.locator("#heading .primary")).to_have_text(primary)

    site("deploy", site.workflow("nodes: [{id: nap, nodeSlug: wait, config: {seconds: 3600}}]"))
    run = site.json("run", site.name, "--detach")["id"]
    expect_buttons(f"/workflows/{site.name}", ["Edit", "Undeploy", "Deactivate"], ["Run with an input"])
    expect_buttons(f"/runs/{run}", ["Cancel"], [])
    site("deactivate", site.name)
    site("cancel", run, exits=4)
    expect_buttons(f"/workflows/{site.name}", ["Edit", "Undeploy", "Run with an input"], ["Activate"])
    expect_buttons(f"/runs/{run}", ["Retry"], ["Resume"])
