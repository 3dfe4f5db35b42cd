import httpx
import pytest
from playwright.sync_api import expect

from tests.support.http_server import Reply
from tests.web.console.conftest import OPERATOR, VIEWER, embedded_only
from tests.web.console.scenes import expect_run, failed_saga, parked_import, press

pytestmark = embedded_only


def csrf_of(page):
    return page.locator("[name=csrf]").first.input_value()


def test_signing_in_leads_to_the_page_that_was_asked_for_and_signing_out_ends_it(site, open_page):
    page = open_page(site.url, token=None)
    page.goto("/runs?status=failed")
    page.get_by_label("Token").fill("not the token ü")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label("Token").fill(OPERATOR)
    press(page, "Sign in")
    expect(page).to_have_url("/runs?status=failed")

    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert OPERATOR not in cookie["value"] + page.content()
    assert page.request.get("/api/v1/runs").status == 401
    press(page, "Sign out")
    expect(page).to_have_url("/login")
    page.goto("/")
    expect(page.get_by_label("Token")).to_be_visible()
    page.context.add_cookies([cookie])
    page.goto("/")
    expect(page).to_have_url("/login?next=%2F")


@pytest.mark.parametrize(
    "target", ["//other.invalid", "https://other.invalid", "/\\other.invalid", "/\t/other.invalid", "runs"]
)
def test_the_sign_in_link_leads_only_to_this_site(site, target):
    answer = httpx.get(f"{site.url}/login", params={"token": OPERATOR, "next": target}, trust_env=False)
    assert (answer.status_code, answer.headers["location"]) == (303, "/")


def test_a_session_holds_in_another_process_with_the_same_tokens(site, page):
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    same = site.serve("--roles", "web")
    assert httpx.get(f"{same.url}/runs", cookies=cookies, trust_env=False).status_code == 200
    other = site.serve("--roles", "web", MULLIGAN_TOKENS="night-shift:operator:a-new-token")
    assert httpx.get(f"{other.url}/runs", cookies=cookies, trust_env=False).status_code == 303


def test_a_form_without_this_sessions_csrf_token_does_nothing(site, page, open_page, shop):
    run = failed_saga(site, shop)
    for form in ({}, {"csrf": csrf_of(open_page(site.url))}):
        assert page.request.post(f"/runs/{run}/resume", form=form).status == 403
    assert page.request.post(f"/runs/{run}/resume?csrf={csrf_of(page)}").status == 403
    assert page.request.post("/logout").status == 403
    assert site.json("show", run, exits=None)["passes"] == 1
    assert page.request.post(f"/runs/{run}/resume", form={"csrf": csrf_of(page)}).ok
    page.goto(f"/runs/{run}")
    expect_run(page, "succeeded")


def test_a_viewer_sees_everything_and_can_do_nothing(site, open_page, shop):
    failed = failed_saga(site, shop)
    parked = parked_import(site, shop.route("/book", Reply(422)), [{"order": "V-1"}])
    [record] = site.list("incomplete", "list", "--run", parked)
    site("deploy", site.workflow("nodes: [{id: a, nodeSlug: set, config: {value: 1}}]"))
    page = open_page(site.url, VIEWER)
    paths = f"/runs/{failed}", f"/runs/{parked}", f"/incomplete/{record['id']}", f"/workflows/{site.name}"
    for path in ("/", "/incomplete", "/missed", *paths):
        assert page.goto(path).ok
        controls = page.locator("main").locator("a, button").all_inner_texts()
        verbs = {"Resume", "Retry", "Discard", "Start", "Deactivate", "Activate", "Correct", "Cancel"}
        verbs |= {"Undeploy"}
        assert not verbs & {text.split()[0] for text in controls if text and text.strip()}

    form = {"csrf": csrf_of(page), "all": 1, "until": 10**17, "limit": 1, "attempts": 1}
    for path in (
        *(f"/runs/{failed}/{verb}" for verb in ("resume", "retry", "cancel")),
        *(f"/workflows/{site.name}/{verb}" for verb in ("activate", "deactivate", "undeploy", "run")),
        *("/incomplete/resume", "/incomplete/discard", f"/incomplete/{record['id']}/resume"),
        *("/missed/start", "/missed/discard"),
        *("/far-sides/hold", "/far-sides/release"),
    ):
        answer = page.request.post(path, form=form)
        assert (answer.status, "signed in as a viewer" in answer.text()) == (403, True), path
    assert [run["passes"] for run in site.list("runs", "--workflow", site.name)] == [1, 1]
