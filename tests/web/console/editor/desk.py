"""The editor, as the tests use it."""

import difflib
from pathlib import Path

from playwright.sync_api import expect

from tests.web.console.scenes import press

ORDERS = """\
# Books the night's orders.
name: NAME
vars: {shop: "SHOP"}   # the practice shop

nodes:
  # One bundle for each order.
  - id: each
    nodeSlug: for-each
    config: {items: "${{ input }}", label: '${{ item.order }}'}

  - id: book
    nodeSlug: http-request
    config:
      method: POST
      url: "${{ vars.shop }}/book"   # not idempotent
      body:
        price: 19.90
        order: ${{ item.order }}
    timeoutSeconds: 25 # their gateway gives up at 30
    onError: break

  - id: report
    nodeSlug: set
    config: {value: "${{ nodes.each }}"}
edges:
  - {from: each, port: item, to: book}
  - {from: each, port: done, to: report}
"""


def deploy(site, text=ORDERS, shop="https://shop.example"):
    """Gives the text as it is deployed."""
    text = text.replace("NAME", site.name).replace("SHOP", shop)
    (site.folder / "flow.yaml").write_bytes(text.encode())
    site("deploy", site.folder / "flow.yaml")
    return text


def deployed_text(site):
    return site.json("show", f"{site.name}@{site.list('revisions', site.name)[0]['revision']}")["source"]


def changed_lines(before, after):
    return [line for line in difflib.ndiff(before.splitlines(), after.splitlines()) if line[0] in "+-"]


class Desk:
    def __init__(self, page, workflow=None, node=None):
        self.page = page
        self.board = page.get_by_role("application", name="Canvas")
        self.inspector = page.get_by_role("region", name="Inspector")
        self.yaml = page.get_by_role("textbox", name="YAML", exact=True)
        self.problems = page.get_by_role("list", name="Problems")
        self.dialog = page.get_by_role("dialog")
        if workflow:
            page.goto(f"/workflows/{workflow}/edit" + (f"?node={node}" if node else ""))
            self.settle()

    def settle(self):
        """Until the server has read the text as it is now."""
        expect(self.problems).to_have_attribute("aria-busy", "false")

    def file(self):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name="Download").dispatch_event("click")
        self.filename = download.value.suggested_filename
        return Path(download.value.path()).read_bytes().decode()

    def node(self, name):
        return self.page.locator(f".react-flow__node[data-id='{name}']")

    def edge(self, source, port, target):
        return self.page.get_by_label(f"Edge from {source}, {port}, to {target}", exact=True)

    def field(self, label, role="textbox"):
        return self.inspector.get_by_role(role, name=label, exact=True)

    def row(self, key):
        return self.inspector.locator(f"[data-key='{key}']")

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def write(self, field, text):
        """Replaces what a field holds, key by key."""
        field.click()
        self.keys("Control+a", "Backspace")
        self.page.keyboard.type(text)

    def paste(self, text):
        self.yaml.click()
        self.keys("Control+a")
        self.page.keyboard.insert_text(text)

    def drag(self, source, port, to):
        """From a port to the middle of a node, or to a point."""
        self.node(source).locator(f"[data-handleid='{port}']").hover()
        if isinstance(to, str):
            box = self.node(to).bounding_box()
            to = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.down()
        self.page.mouse.move(*to, steps=4)
        self.page.mouse.up()

    def deploy(self, reason=""):
        press(self.page, "Review and deploy")
        self.dialog.get_by_label("Reason").fill(reason)
        press(self.dialog, "Deploy")
        expect(self.dialog.locator("[data-deployed]")).to_be_visible()
