"""Workflows that get into trouble, and what the tests do with them again and again."""

import json

from playwright.sync_api import expect

from tests.support.http_server import Reply

IMPORT = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: "${{ input }}", label: "${{ item.order }}"}}
  - id: book
    nodeSlug: http-request
    config: {method: POST, url: "${{ vars.url }}", body: "${{ item }}"}
    onError: break
edges: [{from: each, port: item, to: book}]
"""

SAGA = """
nodes:
  - id: pay
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.shop }}/pay"}
    undo: {nodeSlug: http-request, config: {method: PUT, url: "${{ vars.shop }}/refund"}}
  - id: ship
    nodeSlug: http-request
    config: {url: "${{ vars.shop }}/ship", query: {to: "${{ trigger.payload }}"}}
    retry: {maxAttempts: 2, backoffSeconds: 0.05, strategy: fixed}
    timeoutSeconds: 25
  - {id: finish, nodeSlug: set, config: {value: done}}
edges: [{from: pay, to: ship}, {from: ship, to: finish}]
"""

FEED = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: [1, 2, 3, 4, 5, 6], concurrency: 3}}
  - id: push
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.url }}"}
    retry: {maxAttempts: 9, backoffSeconds: 0.05, strategy: fixed}
edges: [{from: each, port: item, to: push}]
"""

ON_A_CONNECTION = """
nodes:
  - id: push
    nodeSlug: http-request
    connection: NAME
    config: {method: PUT, url: /rows}
    retry: {maxAttempts: 2, backoffSeconds: 0.05, strategy: fixed}
"""


def deploy_connection(site, url, **keys):
    """It has the name of the test's workflow."""
    path = site.folder / "connections.yaml"
    path.write_text(json.dumps({"connections": {site.name: {"url": url, **keys}}}))
    site("deploy", path)


def start(site, text, **variables):
    return site.json("run", site.workflow(text.replace("NAME", site.name), **variables), "--detach")["id"]


def parked_import(site, url, items):
    return site.json("run", site.workflow(IMPORT, url=url), "--input", json.dumps(items), exits=3)["id"]


def failed_saga(site, shop):
    """It is rolled back. The carrier is well again afterwards."""
    for path in ("/pay", "/refund"):
        shop.route(path, Reply())
    shop.route("/ship", *[Reply(503, {"error": "The carrier is on strike"})] * 2, Reply())
    return site.json("run", site.workflow(SAGA, shop=shop.url), "--input", '"Bonn"', exits=1)["id"]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(place, name):
    place.get_by_role("link", name=name, exact=True).click()


def expect_run(page, status):
    expect(page.locator("#run-status")).to_have_text(status)


def expect_nodes(page, **states):
    for node, state in states.items():
        expect(page.locator(f"#node-{node}")).to_have_attribute("data-state", state)
