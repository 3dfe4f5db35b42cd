"""A workflow's revisions and the way back, and the links to the editor."""

from playwright.sync_api import expect

from tests.web.console.conftest import VIEWER, embedded_only
from tests.web.console.scenes import follow, press
from tests.web.console.test_deploying import MARKUP, echo, prices

GO_BACK = "Go back to this revision"


def test_going_back_shows_the_diff_and_is_refused_from_a_stale_page(site, page, colleague):
    first, _ = (colleague.deploy(echo(site.name, value)) for value in (1, f'"{MARKUP}"'))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"/workflows/{site.name}")
    page.locator("#revisions a").first.click()
    expect(page.locator(".summary")).to_contain_text(f'1 → "{MARKUP}"')
    expect(page.get_by_role("link", name=GO_BACK)).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    follow(page, "Earlier")
    follow(page, GO_BACK)
    expect(page.locator(".lines mark")).to_have_text([f'"{MARKUP}"', "1"])

    colleague.deploy(echo(site.name, 3))
    page.get_by_label("Reason").fill("it was better")
    press(page, GO_BACK)
    expect(page.get_by_role("alert")).to_contain_text("deployed by day-shift in the meantime")
    expect(page.locator(".lines mark")).to_have_text(["3", "1"])
    assert len(colleague.history()) == 3
    press(page, GO_BACK)
    expect(page.locator("#revisions li").first).to_contain_text("by night-shift: it was better")
    assert colleague.history()[0]["revision"] == first["revision"]


@embedded_only
def test_a_workflow_is_undeployed_and_brought_back_and_a_viewer_only_looks(site, page, open_page, operator):
    operator.deploy(echo(site.name))
    page.goto(f"/workflows/{site.name}")
    follow(page, "Undeploy")
    page.get_by_label("Reason").fill("over")
    press(page, "Undeploy")
    expect(page.locator("#revisions li").first).to_contain_text("Undeployed")
    follow(page, "its last revision")

    looking = open_page(site.url, VIEWER)
    looking.goto(page.url)
    expect(looking.locator(".lines .added")).to_have_count(3)
    expect(looking.get_by_role("link", name=GO_BACK)).to_have_count(0)
    assert looking.goto(f"{page.url}/go-back").status == 403

    follow(page, GO_BACK)
    press(page, GO_BACK)
    expect(page.locator("h1")).to_have_text(f"{site.name} active")


@embedded_only
def test_every_revision_can_be_reached_and_going_back_twice_deploys_once(operator):
    path = f"/workflows/{operator.name}/revisions"
    first, *_ = [operator.deploy(echo(operator.name, value)) for value in range(52)]
    assert path in operator.get(f"/workflows/{operator.name}").links
    [earlier] = (link for link in operator.get(path).links if "cursor" in link)
    oldest = [link for link in operator.get(earlier).links if link.startswith(f"{path}/")]
    assert oldest[1:] == [f"{path}/{first['seq']}"]
    assert operator.get(f"{path}/nothing").status == 404
    assert operator.post(f"{oldest[1]}/go-back", {}).status == 400
    form = operator.get(f"{oldest[1]}/go-back").forms[-1]
    assert [operator.post(*form).status for _ in range(2)] == [200, 200]
    assert len(operator.history()) == 53


def test_each_failure_leads_to_the_editor_at_the_node_that_failed_first(operator, viewer):
    name, edit = operator.name, f"/workflows/{operator.name}/edit"
    route = "  - {id: give-up, nodeSlug: set, config: {value: '${{ input.nothing }}'}}\n"
    operator.deploy(
        prices(name, on_error="route") + route + "edges: [{from: read, port: error, to: give-up}]"
    )
    failed = operator.run("4,20")
    operator.deploy(prices(name))
    parked, good = operator.run("4,20"), operator.run(1)
    [record] = operator.api(f"incomplete?run={parked}")["items"]

    def links(path):
        return [link for link in viewer.get(path).links if link.startswith(edit)]

    of_cause = f"{edit}?node=read&run={parked}&cause={record['cause']}"
    assert links(f"/runs/{failed}") == [f"{edit}?node=read&run={failed}"]
    assert links(f"/runs/{parked}") == [f"{edit}?node=read&run={parked}", of_cause]
    assert links(f"/runs/{good}") == []
    assert links(f"/incomplete?workflow={name}") == [of_cause]
    assert links(f"/incomplete/{record['id']}") == [f"{edit}?node=read&run={parked}&record={record['id']}"]
    assert links(f"/workflows/{name}?node=read") == [f"{edit}?node=read"]
    [group] = operator.api(f"runs/groups?workflow={name}&status=failed")["items"]
    assert f"{edit}?node=read&run={failed}&cause={group['cause']}" in links("/")
    assert "/editor" in viewer.get("/workflows").links


@embedded_only
def test_a_failure_in_a_child_run_leads_to_the_node_that_called_it(operator):
    name = operator.name
    route = "  - {id: give-up, nodeSlug: set, config: {value: '${{ input.nothing }}'}}\n"
    edges = "edges: [{from: read, port: error, to: give-up}]"
    operator.deploy(prices(f"{name}-child", on_error="route") + route + edges)
    call = f"{{id: call, nodeSlug: run-workflow, config: {{name: {name}-child, input: '4,20'}}}}"
    operator.deploy(f"name: {name}\nnodes: [{call}]")
    run = operator.run()
    assert f"/workflows/{name}/edit?node=call&run={run}" in operator.get(f"/runs/{run}").links
