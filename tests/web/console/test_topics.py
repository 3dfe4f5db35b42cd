from playwright.sync_api import expect

from tests.web.console.conftest import embedded_only


@embedded_only
def test_a_workflows_page_shows_its_topic_and_a_missed_run_its_record(site, page, topic):
    connections = site.folder / "connections.yaml"
    connections.write_text(f"connections: {{{site.name}: {{url: '{topic.url}'}}}}")
    workflow = site.workflow(f"""
        triggers: [{{id: in, type: kafka, topic: {topic.name}, connection: {site.name}}}]
        nodes: [{{id: echo, nodeSlug: set, config: {{value: 1}}}}]
    """)
    site("deploy", connections, workflow)
    page.goto(f"/workflows/{site.name}")
    expect(page.locator("#topics")).to_contain_text(f"There is no topic {topic.name}.")
    topic.create().send(b"1", b"{", key=b"<b>A-1</b>")
    expect(page.locator("#topics")).to_contain_text("Next offsets, by partition: 2")
    expect(page.locator("#topics")).not_to_contain_text("There is no topic")
    page.goto(f"/missed?workflow={site.name}")
    page.get_by_role("link", name="The record could not be decoded").click()
    expect(page.locator("#value-payload")).to_contain_text('"key": "<b>A-1</b>"')
    expect(page.locator("#value-payload")).to_contain_text('"base64": "ew=="')
