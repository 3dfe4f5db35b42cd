"""Short ways to write a definition and to see what the compiler makes of it."""

import json

from mulligan.compiler.definition import compile_definition
from mulligan.compiler.problems import DefinitionError
from mulligan.compiler.workflow import compile_source
from mulligan.nodes.catalog import Catalog

CATALOG = Catalog()


def step(name="a", slug="set", config=None, **keys):
    return {"id": name, "nodeSlug": slug, "config": {"value": 1} if config is None else config, **keys}


def post(name="a", method="POST", **keys):
    return step(name, "http-request", {"method": method, "url": "http://shop.example"}, **keys)


def definition(*nodes, edges="", **keys):
    """`edges` is like `a>b a.error>c`."""
    pairs = [edge.split(">") for edge in edges.split()]
    wires = [dict(zip(("from", "port"), source.split("."), strict=False), to=to) for source, to in pairs]
    return json.dumps({"name": "w", "nodes": list(nodes) or [step()], "edges": wires, **keys}, indent=1)


def question(**keys):
    asking = {"nodeSlug": "http-request", "config": {"url": "http://shop.example/orders"}}
    return asking | {"found": "${{ result.body | length > 0 }}", **keys}


def connections(**keys):
    """A file with the one connection `shop`."""
    return json.dumps({"connections": {"shop": {"url": "https://shop.example/api", **keys}}}, indent=1)


def plan_of(text, catalog=CATALOG):
    return compile_source(text, "w.yaml", catalog).plan


def problems_of(text, catalog=CATALOG):
    try:
        return compile_definition(text, "w.yaml", catalog).warnings
    except DefinitionError as error:
        return error.problems
