"""Building a graph by pointer and by keyboard, and the file beside it."""

from playwright.sync_api import expect

from tests.web.console.conftest import embedded_only
from tests.web.console.editor.desk import Desk, changed_lines, deploy
from tests.web.console.scenes import follow, press

pytestmark = embedded_only

TWO = """\
name: NAME
nodes:
  - {id: fetch, nodeSlug: http-request, config: {url: "https://a.example"}}  # flaky
  - {id: note, nodeSlug: set, config: {value: 1}}
"""


def test_dragging_from_the_error_port_routes_the_failure_in_one_step_of_the_history(site, page):
    text = deploy(site, TWO)
    desk = Desk(page, site.name)
    desk.drag("fetch", "error", "note")
    expect(desk.edge("fetch", "error", "note")).to_be_attached()
    expect(desk.problems).to_have_text("No problems")
    routed = desk.file()
    assert "onError: route}  # flaky" in routed

    desk.drag("note", "out", "fetch")
    expect(page.get_by_role("status")).to_contain_text("cycle")
    press(page, "Undo")
    assert desk.file() == text
    press(page, "Redo")
    assert desk.file() == routed

    desk.settle()
    board = desk.board.bounding_box()
    desk.drag("note", "out", (board["x"] + 20, board["y"] + 20))
    desk.dialog.get_by_role("option", name="wait").first.click()
    edge = desk.edge("note", "out", "wait")
    expect(edge).to_be_attached()
    desk.settle()
    edge.click(force=True)
    desk.keys("Delete")
    expect(edge).to_have_count(0)
    expect(desk.node("wait")).to_be_visible()


def test_a_workflow_is_built_and_deployed_by_keyboard_alone(site, page):
    page.goto("/workflows")
    follow(page, "New workflow")
    desk = Desk(page)
    page.get_by_role("button", name="An empty workflow").press("Enter")
    desk.field("Name").fill(site.name)
    desk.keys("Escape")
    expect(desk.board).to_be_focused()

    def pick(key, search):
        desk.settle()
        desk.keys(key)
        page.keyboard.type(search)
        desk.keys("Enter")
        expect(desk.board).to_be_focused()

    def expect_selected(name):
        desk.settle()
        expect(desk.board).to_have_attribute("aria-activedescendant", f"node-{name}")

    pick("a", "set")
    desk.keys("F2")
    page.keyboard.type("first")
    desk.keys("Enter", "Escape")
    expect_selected("first")
    desk.keys("Enter", *["Tab"] * 4)
    page.keyboard.type("good morning")
    desk.keys("Escape", "d")
    expect_selected("first-2")
    desk.keys("ArrowUp")
    pick("c", "out first-2")
    pick("a", "merge")
    expect_selected("merge")
    desk.keys("Delete")
    expect_selected("first")
    desk.keys("ArrowRight")
    expect_selected("first-2")
    desk.keys("Control+z")
    expect(desk.node("merge")).to_be_visible()
    desk.keys("Control+Shift+z")
    expect(desk.node("merge")).to_have_count(0)

    desk.deploy()
    assert page.url == f"{site.url}/workflows/{site.name}/edit"
    assert site.json("run", site.name)["outputs"] == {"first-2": "good morning"}


def test_a_new_name_reaches_edges_and_expressions_and_a_taken_one_is_refused(site, page):
    text = deploy(site)
    desk = Desk(page, site.name, "each")
    desk.field("Node id").fill("book")
    desk.keys("Enter")
    expect(desk.inspector.get_by_role("alert")).to_contain_text("book")
    assert desk.file() == text
    desk.field("Node id").fill("each-order")
    desk.keys("Enter")
    expect(desk.edge("each-order", "done", "report")).to_be_attached()
    expect(desk.problems).to_have_text("No problems")
    assert len(changed_lines(text, desk.file())) == 8
    assert "nodes['each-order']" in desk.file()


def test_the_canvas_follows_the_file_and_problems_show_on_their_node_and_line(site, page):
    text = deploy(site)
    desk = Desk(page, site.name)
    desk.yaml.get_by_text("timeoutSeconds").click()
    expect(desk.field("Node id")).to_have_value("book")
    desk.keys("End", "Enter")
    page.keyboard.type("retri: 3")
    expect(desk.problems).to_contain_text("Line 20")
    expect(desk.problems).to_contain_text("did you mean 'retry'?")
    expect(desk.node("book")).to_contain_text("1 error")
    expect(page.locator(".cm-lintRange-error").first).to_contain_text("retri")

    page.keyboard.type(": [")
    expect(desk.problems).to_contain_text("not valid YAML")
    expect(desk.node("book")).to_be_visible()
    desk.node("report").click()
    desk.keys("Delete")
    expect(page.get_by_role("status")).not_to_be_empty()
    assert "id: report" in desk.file()

    desk.paste(text.replace("report", "summary") + "  - {from: summary, to: each}\n")
    expect(desk.edge("summary", "out", "each").or_(desk.edge("each", "done", "summary"))).to_have_count(2)
    desk.problems.get_by_role("button", name="cycle").click()
    expect(desk.yaml).to_be_focused()


def test_every_example_opens_with_its_graph_and_no_error(site, page):
    page.goto("/editor")
    desk = Desk(page)
    expect(page.get_by_role("button", name="saga")).to_contain_text("An order in three services.")
    for position in range(1, page.locator(".starts button").count()):
        page.locator(".starts button").nth(position).click()
        desk.settle()
        expect(page.locator(".box").first).to_be_visible()
        expect(desk.problems.locator(".bad")).to_have_count(0)
        press(page, "Start again")


def test_keys_need_not_wait_for_the_server_and_a_held_one_acts_once(site, page):
    deploy(site, TWO + "  - {id: pick, nodeSlug: switch, config: {cases: {constructor: true}}}\n")
    desk = Desk(page, site.name, "pick")
    desk.board.press("c")
    page.keyboard.type("constructor note\n")
    expect(desk.edge("pick", "constructor", "note")).to_be_attached()

    held = []
    page.route("**/editor/explain", lambda route: held.append(route))
    page.keyboard.type("aset\naset\n")
    assert "{from: set, to: set-2}" in desk.file()
    page.unroute_all()
    desk.settle()
    page.keyboard.down("Delete")
    page.keyboard.down("Delete")
    expect(desk.node("set-2")).to_have_count(0)
    assert "id: set," in desk.file()
