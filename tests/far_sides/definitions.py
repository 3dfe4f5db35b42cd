"""The files that these tests deploy, as data."""

import json

ROWS_AT_ONCE = 8


def write(warehouse, method="PUT", row="${{ item }}", **keys):
    """A node that writes one row, on a `connection` if that is among the keys."""
    url = "/rows" if "connection" in keys else f"{warehouse.url}/rows"
    config = {"method": method, "url": url, "query": {"row": row}}
    return {"id": "write", "nodeSlug": "http-request", "config": config, **keys}


def question(warehouse, row="${{ item }}", **keys):
    return {
        "nodeSlug": "http-request",
        "config": {"url": f"{warehouse.url}/rows", "query": {"row": row}},
        "found": "${{ result.body | length > 0 }}",
        "output": "${{ result.body[0] }}",
        **keys,
    }


def workflow(name, *nodes, edges=(), **keys):
    return {"name": name, "nodes": nodes, "edges": edges, **keys}


def feed(name, node, rows, at_once=ROWS_AT_ONCE, **keys):
    """A workflow that gives each of the `rows` to the node, and parks those that fail."""
    each = {"id": "each", "nodeSlug": "for-each", "config": {"items": rows, "concurrency": at_once}}
    edge = {"from": "each", "port": "item", "to": node["id"]}
    return workflow(name, each, {"onError": "break", **node}, edges=[edge], **keys)


def rows_of(name, count):
    return [f"{name}-{number}" for number in range(count)]


def connection(name, warehouse, **keys):
    return {"connections": {name: {"url": warehouse.url, **keys}}}


def deploy(api, *definitions):
    for definition in definitions:
        api.post("workflows", definitions=[json.dumps(definition)])
