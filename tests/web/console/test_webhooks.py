import httpx
from playwright.sync_api import expect

from tests.support.workflows import ECHO, HOOK
from tests.web.console.conftest import embedded_only

PAGE = """
triggers: [{id: in, type: webhook, public: true, mode: sync, methods: GET}]
nodes:
  - id: answer
    nodeSlug: respond
    config:
      headers: {Content-Type: text/html}
      body: <h1>Thanks</h1><script>document.querySelector("h1").textContent = "ran"</script>
"""


def test_refused_requests_appear_on_the_workflows_page(site, page):
    site("deploy", site.workflow(HOOK + ECHO))
    page.goto(f"/workflows/{site.name}")
    expect(page.locator("#triggers")).to_contain_text(f"POST /hooks/{site.name}/in")
    expect(page.locator("#refusals")).to_have_count(0)
    for _ in range(3):
        httpx.put(f"{site.url}/hooks/{site.name}/in", trust_env=False)
    expect(page.locator("#refusals")).to_contain_text("in · wrong-method · 3 requests")
    expect(page.locator("#refusing")).to_contain_text("The method is not among")


@embedded_only
def test_an_answer_runs_no_script_and_is_told_of_on_the_runs_page(site, browser, page):
    site("deploy", site.workflow(PAGE))
    with browser.new_context() as context:
        visitor = context.new_page()
        visitor.goto(f"{site.url}/hooks/{site.name}/in")
        expect(visitor.locator("h1")).to_have_text("Thanks")
        assert visitor.evaluate("origin") == "null"
    [run] = site.list("runs", "--workflow", site.name)
    page.goto(f"/runs/{run['id']}?tab=history")
    expect(page.locator("body")).to_contain_text("answer gave the caller its answer")
