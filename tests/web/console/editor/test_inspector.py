"""The forms, and what they do to the file."""

import json

from playwright.sync_api import expect

from tests.web.console.conftest import embedded_only
from tests.web.console.editor.desk import Desk, changed_lines, deploy, deployed_text
from tests.web.console.scenes import deploy_connection, press

pytestmark = embedded_only

ODD = """\
name: NAME
nodes:
  - id: get
    nodeSlug: http-request
    config:
      url: https://a.example
      headers: {X-A: one}
      body: {price: 19.90}
    onError: {directive: resume, output: {paid: 0.10}}
  - {id: pick, nodeSlug: switch, config: {cases: {500: true, 404: false}}}
  - {id: note, nodeSlug: set, config: {value: "a\\r\\nb"}}
"""


def test_one_setting_is_one_line_and_emptying_it_takes_that_line_away(site, page):
    text = deploy(site)
    desk = Desk(page, site.name, "book")
    desk.write(desk.field("Timeout, seconds"), "120")
    assert changed_lines(text, desk.file()) == [
        "-     timeoutSeconds: 25 # their gateway gives up at 30",
        "+     timeoutSeconds: 120 # their gateway gives up at 30",
    ]
    expect(desk.yaml).to_contain_text("timeoutSeconds: 120")
    desk.keys("Control+z")
    expect(desk.field("Timeout, seconds")).to_have_text("25")

    desk.write(desk.field("URL"), "${{ vars.shop }}/v2: #1")
    assert changed_lines(text, desk.file())[1:] == [
        '+       url: "${{ vars.shop }}/v2: #1"   # not idempotent'
    ]
    desk.keys("Control+z")
    desk.write(desk.field("Attempts"), "5")
    assert changed_lines(text, desk.file()) == ["+     retry: {maxAttempts: 5}"]
    desk.keys("Backspace")
    assert (desk.file(), desk.filename) == (text, f"{site.name}.yaml")
    expect(page.locator("#editor-state")).to_have_text("no changes")


def test_defaults_waits_and_running_once_are_spelled_out(site, page):
    deploy(site)
    desk = Desk(page, site.name, "book")
    settings = page.get_by_role("region", name="Execution settings")
    expect(settings).to_contain_text("Runs once")
    expect(desk.node("book")).to_contain_text("runs once")
    expect(desk.row("maxAttempts")).to_contain_text("1 (default)")

    desk.write(desk.field("Idempotency key"), "${{ item.order }}")
    expect(desk.row("maxAttempts")).to_contain_text("3 (default)")
    expect(settings).not_to_contain_text("Runs once")
    desk.write(desk.field("Attempts"), "4")
    desk.write(desk.field("Backoff, s"), "2")
    expect(settings).to_contain_text("2 s, 4 s and 8 s")
    desk.field("Strategy", "combobox").select_option("linear")
    expect(settings).to_contain_text("2 s, 4 s and 6 s")

    desk.write(desk.field("Attempts"), "many")
    expect(desk.row("maxAttempts")).to_contain_text("must be a whole number")
    expect(desk.node("book")).to_contain_text("1 error")


def test_a_route_with_no_edge_is_pointed_out_and_can_be_wired_from_there(site, page):
    deploy(site)
    desk = Desk(page, site.name, "book")
    expect(desk.row("onError").get_by_role("radio", name="break")).to_be_checked()
    expect(desk.row("onError").get_by_role("radio", name="fail").first).to_have_accessible_name(
        "fail Fail the run, and roll back (default)"
    )
    desk.row("onError").locator("[value=route]").check()
    expect(desk.inspector).to_contain_text("The error port is not wired")
    expect(desk.node("book")).to_contain_text("error not wired")
    press(page, "Wire it")
    desk.keys("Enter")
    desk.dialog.get_by_role("option", name="ignore").first.click()
    expect(desk.edge("book", "error", "ignore")).to_be_attached()
    expect(desk.problems).to_have_text("No problems")


def test_undo_reconcile_connection_and_a_substitute_have_forms(site, page):
    deploy_connection(site, "https://shop.example")
    deploy(
        site,
        "name: NAME\nnodes:\n  - id: pay\n    nodeSlug: http-request\n    config:\n      url: https://a.example\n",
    )
    desk = Desk(page, site.name, "pay")
    desk.field("Method", "combobox").select_option("POST")
    desk.field("Connection", "combobox").select_option(site.name)
    desk.write(desk.field("URL"), "/pay")
    desk.row("onError").locator("[value=resume]").check()
    desk.write(desk.field("Substitute output"), "{paid: 0.10}")
    desk.inspector.get_by_role("button", name="More options").click()
    desk.field("Add to Headers").fill("X-Try")
    desk.keys("Enter")
    desk.write(desk.field("Headers: X-Try"), "007")
    for key in ("reconcile", "undo"):
        desk.row(key).first.locator("summary").first.click()
        desk.field(f"{key.title()} step", "combobox").select_option("http-request")
        desk.write(
            desk.row(key).first.get_by_role("textbox", name="URL", exact=True), f"https://a.example/{key}"
        )
    desk.write(desk.field("Found if"), "${{ result.body.paid }}")
    desk.settle()
    expect(desk.problems).to_have_text("No problems")
    desk.deploy()
    text = deployed_text(site)
    assert text == desk.file()
    for line in ("method: POST", f"connection: {site.name}", "paid: 0.10", 'X-Try: "007"', "a.example/undo"):
        assert line in text


def test_what_is_no_yaml_yet_stays_in_its_field_and_out_of_the_file(site, page):
    text = deploy(site)
    desk = Desk(page, site.name, "book")
    expect(desk.field("Body")).to_contain_text("price: 19.90")
    desk.field("Body").fill("{")
    desk.keys("Control+z")
    expect(desk.field("Body")).to_contain_text("price: 19.90")
    desk.field("Body").fill("[1, 2")
    expect(desk.row("body")).to_contain_text("Not in the file yet")
    assert desk.file() == text
    page.keyboard.type(".50]")
    expect(desk.row("body")).not_to_contain_text("Not in the file yet")
    assert "body: [1, 2.50]" in desk.file()


def test_triggers_and_settings_are_edited_with_no_node_selected(site, page):
    text = deploy(site)
    desk = Desk(page, site.name)
    desk.field("Type of a new trigger", "combobox").press_sequentially("schedule")
    assert desk.file() == text
    press(page, "Add a trigger")
    desk.write(desk.field("Cron"), "*/5 2 * * *")
    desk.write(desk.field("Max consecutive errors"), "0")
    desk.settle()
    expect(desk.problems).to_have_text("No problems")
    assert all(line.startswith("+") for line in changed_lines(text, desk.file()))


def test_json_stays_json_and_a_file_from_windows_keeps_its_line_ends(site, page):
    data = {"name": site.name, "nodes": [{"id": "one", "nodeSlug": "set", "config": {"value": "ä"}}]}
    deploy(site, json.dumps(data, indent=4, ensure_ascii=False).replace("\n", "\r\n"))
    desk = Desk(page, site.name, "one")
    expect(page.locator("#editor-state")).to_have_text("no changes")
    desk.write(desk.field("Value"), 'a "b"')
    data["nodes"][0]["config"]["value"] = 'a "b"'
    assert desk.file() == json.dumps(data, indent=4).replace("\n", "\r\n")
    assert desk.filename == f"{site.name}.json"


def test_the_keys_go_on_where_they_were_headed_after_a_name_has_changed(site, page):
    text = deploy(site, ODD)
    desk = Desk(page, site.name, "get")
    desk.field("Node id").fill("got")
    desk.field("Attempts").click()
    page.keyboard.type("4")
    desk.keys("Control+z", "Control+z")
    expect(desk.field("Node id")).to_have_value("get")
    desk.keys("Control+Shift+z", "Control+Shift+z")
    expect(desk.field("Attempts")).to_be_focused()

    desk.field("Name of X-A").fill("X-B")
    desk.keys("Tab", "End", "s")
    desk.field("Add to Headers").fill("X-C")
    page.keyboard.type("\ntwo")
    assert [line for line in changed_lines(text, desk.file()) if line[0] == "+"] == [
        "+   - id: got",
        '+       headers: {X-B: ones, X-C: "two"}',
        "+     retry: {maxAttempts: 4}",
    ]
    desk.field("Remove X-C", "button").press("Enter")
    expect(desk.field("Add to Headers")).to_be_focused()
    desk.field("Method", "combobox").press("End")
    expect(desk.field("Method")).to_be_focused()
    desk.row("onError").locator("[value=resume]").press_sequentially("go")
    assert "id: got" in desk.file()


def test_a_directive_and_a_way_of_reading_that_are_chosen_again_change_nothing(site, page):
    text = deploy(site, ODD)
    desk = Desk(page, site.name, "get")
    desk.row("onError").locator("[value=resume]").press("ArrowDown")
    expect(page.locator(".said")).to_contain_text("Its output has left the file")
    desk.keys("ArrowUp")
    desk.row("body").get_by_role("button", name="as YAML").click()
    assert 'body: "{price: 19.90}"' in desk.file()
    desk.row("body").get_by_role("button", name="as text").click()
    assert desk.file() == text


def test_fields_keep_the_order_the_types_and_the_characters_of_the_file(site, page):
    deploy(site, ODD)
    desk = Desk(page, site.name, "pick")
    expect(desk.inspector.get_by_role("textbox", name="Name of").first).to_have_value("500")
    desk.node("note").click()
    desk.field("Value").click()
    desk.keys("Control+End", "c", "Escape", "Escape")
    desk.field("Add to Variables").fill("limit")
    page.keyboard.type("\n12345678901234567890")
    edited = desk.file()
    assert '{value: "a\\r\\nbc"}' in edited
    assert "limit: 12345678901234567890" in edited


def test_the_form_follows_a_node_that_another_tab_renames_and_takes_no_keys_once_it_is_deleted(site, page):
    deploy(site, ODD)
    desk, other = Desk(page, site.name, "get"), Desk(page.context.new_page(), site.name, "get")
    desk.field("URL").click()
    other.field("Node id").fill("got")
    other.keys("Enter")
    expect(desk.field("Node id")).to_have_value("got")
    expect(desk.field("URL")).to_be_focused()
    other.keys("Escape", "Delete")
    expect(desk.node("got")).to_have_count(0)
    page.keyboard.type("good")
    desk.keys("Backspace")
    assert desk.file() == other.file()
    assert "id: pick" in desk.file()
    assert "good" not in desk.file()
