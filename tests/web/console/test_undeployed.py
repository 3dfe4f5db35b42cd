import httpx
from playwright.sync_api import expect

from tests.support.command import eventually
from tests.web.console.conftest import VIEWER, embedded_only
from tests.web.console.test_workflows import HOOKED


@embedded_only
def test_an_undeployed_workflow_keeps_its_page_and_is_nothing_to_attend_to(site, page):
    site("deploy", site.workflow(HOOKED, size=1))
    site("deactivate", site.name)
    site("undeploy", site.name, "--reason", "<b>over</b>")

    page.goto("/")
    expect(page.locator("main")).not_to_contain_text(site.name)
    page.goto(f"/workflows?q={site.name}")
    expect(page.locator("tbody tr")).to_contain_text("not deployed")
    page.goto(f"/workflows/{site.name}")
    expect(page.locator("h1")).to_contain_text("undeployed")
    expect(page.locator("#stopped")).to_contain_text("<b>over</b>")
    expect(page.locator("#heading .button, #revisions .tag")).to_have_text(["Edit"])
    expect(page.locator("#triggers")).not_to_contain_text("missed")
    with httpx.Client(
        base_url=site.url, trust_env=False, headers={"Authorization": f"Bearer {VIEWER}"}
    ) as http:
        eventually(lambda: http.post(f"/hooks/{site.name}/hook", json=1).status_code == 404)
        assert (
            f'mulligan_workflow_active{{workflow="{site.name}"}}'
            not in http.get("/metrics").raise_for_status().text
        )
