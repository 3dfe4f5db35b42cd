"""Nothing that was typed is lost, and nobody's deployment is overwritten."""

from playwright.sync_api import expect

from tests.web.console.conftest import COLLEAGUE, OPERATOR, VIEWER, embedded_only
from tests.web.console.editor.desk import ORDERS, Desk, changed_lines, deploy, deployed_text
from tests.web.console.scenes import press

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@embedded_only
def test_a_draft_survives_a_reload_and_the_end_of_its_session(site, page):
    text = deploy(site)
    desk = Desk(page, site.name, "book")
    desk.write(desk.field("Timeout, seconds"), "40")
    page.reload()
    expect(desk.field("Timeout, seconds")).to_have_text("40")

    page.context.clear_cookies()
    desk.write(desk.field("Timeout, seconds"), "50")
    press(page, "Sign in again")
    page.get_by_label("Token").fill(OPERATOR)
    press(page, "Sign in")
    expect(desk.field("Timeout, seconds")).to_have_text("50")

    press(page, "Discard the draft")
    assert desk.file() == text
    press(page, "Undo")
    page.goto(f"/login?token={COLLEAGUE}")
    assert Desk(page, site.name).file() == text
    page.goto(f"/login?token={OPERATOR}")
    assert "timeoutSeconds: 50" in Desk(page, site.name).file()


@embedded_only
def test_two_tabs_share_one_draft(site, page):
    text = deploy(site)
    one, other = Desk(page, site.name, "book"), Desk(page.context.new_page(), site.name, "book")
    one.write(one.field("Timeout, seconds"), "40")
    expect(other.field("Timeout, seconds")).to_have_text("40")
    other.write(other.field("Attempts"), "2")
    expect(one.field("Attempts")).to_have_text("2")
    assert len(changed_lines(text, one.file())) == 3


def test_the_second_of_two_operators_is_refused_and_can_bring_the_first_one_s_change_in(
    site, page, open_page
):
    text = deploy(site)
    mine = Desk(page, site.name, "book")
    theirs = Desk(open_page(site.url, COLLEAGUE), site.name)
    mine.write(mine.field("Timeout, seconds"), "40")
    press(page, "Review and deploy")
    mine.dialog.get_by_label("Reason").fill("slow gateway")
    theirs.paste(text.replace("the night's", "all"))
    theirs.deploy("a truer comment")

    press(mine.dialog, "Deploy")
    for words in ("day-shift", "a truer comment", "# Books all orders.", "timeoutSeconds: 40"):
        expect(mine.dialog).to_contain_text(words)
    assert "timeoutSeconds: 25" in deployed_text(site)

    # Undoing the merge must not leave a draft that would pass over their change.
    press(mine.dialog, "Bring their changes into my draft")
    press(page, "Undo")
    press(page, "Review and deploy")
    press(mine.dialog, "Bring their changes into my draft")
    press(page, "Review and deploy")
    expect(mine.dialog.get_by_label("Reason")).to_have_value("slow gateway")
    press(mine.dialog, "Deploy")
    expect(mine.dialog.locator("[data-deployed]")).to_be_visible()
    both = text.replace("the night's", "all").replace("timeoutSeconds: 25", "timeoutSeconds: 40")
    assert deployed_text(site) == both

    page.reload()
    expect(page.locator("#editor-state")).to_have_text("no changes")
    assert mine.file() == both


@embedded_only
def test_a_viewer_cannot_deploy_but_an_operator_can_approve_their_draft_on_a_phone(site, open_page):
    deploy(site)
    page = open_page(site.url, VIEWER)
    desk = Desk(page, site.name, "book")
    desk.write(desk.field("Timeout, seconds"), "40")
    expect(page.get_by_role("button", name="Try it on past runs")).to_have_count(0)
    press(page, "Review the changes")
    expect(desk.dialog).to_contain_text("timeoutSeconds: 40")
    expect(desk.dialog.get_by_role("button", name="Deploy")).to_have_count(0)
    press(page, "Close")
    press(page, "Share")
    link = desk.dialog.get_by_label("Link").input_value()

    phone = open_page(site.url, None, color_scheme="dark", **PHONE)
    phone.goto(link)
    phone.get_by_label("Token").fill(OPERATOR)
    press(phone, "Sign in")
    expect(phone.get_by_role("dialog")).to_contain_text("timeoutSeconds: 40")
    assert phone.evaluate("document.documentElement.scrollWidth <= innerWidth")
    press(phone, "Deploy")
    expect(phone.locator("[data-deployed]")).to_be_visible()
    assert "timeoutSeconds: 40" in deployed_text(site)

    press(phone, "Close")
    phone.goto(link[:-20])
    expect(phone.get_by_role("status")).to_contain_text("cut off")


@embedded_only
def test_a_tab_follows_what_another_discards_or_deploys(site, page):
    text = deploy(site)
    one, other = Desk(page, site.name, "book"), Desk(page.context.new_page(), site.name, "book")
    one.write(one.field("Timeout, seconds"), "40")
    expect(other.field("Timeout, seconds")).to_have_text("40")
    press(page, "Undo")
    expect(other.field("Timeout, seconds")).to_have_text("25")

    one.paste(text.replace(site.name, f"{site.name}-2"))
    one.deploy()
    expect(other.page.locator("#editor-state")).to_have_text("no changes")
    expect(other.page).to_have_url(page.url)
    other.write(other.field("Timeout, seconds"), "50")
    other.deploy()


@embedded_only
def test_a_review_never_stands_for_another_text_than_it_shows(site, page):
    deploy(site)
    one, other = Desk(page, site.name, "book"), Desk(page.context.new_page(), site.name, "book")
    one.write(one.field("Timeout, seconds"), "40")
    press(page, "Share")
    link = one.dialog.get_by_label("Link").input_value()
    press(page, "Close")
    press(page, "Review and deploy")
    expect(one.dialog).to_contain_text("timeoutSeconds: 40")
    other.write(other.field("Timeout, seconds"), "25")
    expect(one.dialog).to_have_count(0)
    expect(page.get_by_role("status")).to_contain_text("changed")

    expect(page.locator("#editor-state")).to_have_text("no changes")
    press(page, "Review and deploy")
    expect(one.dialog).to_contain_text("Nothing to deploy")
    page.goto(link)
    expect(one.dialog).to_contain_text("timeoutSeconds: 40")


@embedded_only
def test_a_deployment_whose_answer_was_lost_is_found_by_the_next_review(site, page):
    text = ORDERS.replace("NAME", site.name)
    page.goto("/editor")
    page.get_by_role("button", name="An empty workflow").click()
    desk = Desk(page)
    desk.paste(text)
    press(page, "Share")
    link = desk.dialog.get_by_label("Link").input_value()
    press(page, "Close")
    page.route("**/editor/deploy", lambda route: (route.fetch(), route.abort()))
    press(page, "Review and deploy")
    press(desk.dialog, "Deploy")
    expect(desk.dialog).to_contain_text("may have been deployed")
    press(page, "Close")
    expect(page.get_by_text("The server does not answer")).to_have_count(0)
    press(page, "Review and deploy")
    expect(desk.dialog).to_contain_text("Nothing to deploy")
    expect(page.locator("#editor-state")).to_have_text("no changes")
    press(page, "Close")

    # The old link leads to the same workflow, which has a draft of its own by now.
    desk.paste(f"# Later.\n{text}")
    page.goto(link)
    expect(page).to_have_url(f"/workflows/{site.name}/edit")
    page.reload()
    assert desk.file() == f"# Later.\n{text}"


@embedded_only
def test_a_discarded_draft_goes_back_to_the_latest_deployment_that_it_knows(site, page):
    text = deploy(site)
    desk = Desk(page, site.name, "book")
    desk.write(desk.field("Timeout, seconds"), "40")
    page.reload()
    theirs = deploy(site, text.replace("timeoutSeconds: 25", "timeoutSeconds: 30"))
    press(page, "Review and deploy")
    press(desk.dialog, "Bring their changes into my draft")
    expect(desk.yaml.get_by_text("<<<<<<< your draft")).to_be_in_viewport()
    press(page, "Discard")
    assert desk.file() == theirs


@embedded_only
def test_the_editor_works_with_a_storage_that_is_damaged_full_or_forbidden(site, page):
    text = deploy(site)
    desk = Desk(page, site.name, "book")
    for damage in ('{"text": "na', '{"text": "name: a"}', "7"):
        page.evaluate(
            "([key, it]) => localStorage.setItem(key, it)", [f"draft:night-shift:{site.name}", damage]
        )
        page.reload()
        expect(page.get_by_role("status")).to_contain_text("cannot be read")
        assert desk.file() == text

    page.on("dialog", lambda question: question.accept())
    for method in ("setItem", "getItem"):
        page.add_init_script(f"Storage.prototype.{method} = () => {{ throw new DOMException() }}")
        page.reload()
        desk.write(desk.field("Timeout, seconds"), "40")
        expect(page.get_by_role("alert")).to_contain_text("Download it before you leave")
    page.context.clear_cookies()
    press(page, "Review and deploy")
    expect(desk.dialog).to_contain_text("session has ended")
    expect(page.locator("body")).not_to_contain_text("is kept")
