"""The manual's lessons and examples, against the product."""

import json
import re
import signal

import httpx
import pytest
from ruamel.yaml import YAML

from tests.docs.reader import Reader, blocks
from tests.support.command import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def booked(reader):
    return re.findall(r'"booked": "(.*?)"', reader.servers["mulligan practice"].err)


def test_the_tutorial_goes_as_it_says_and_books_no_order_twice(plain):
    reader = Reader(plain)

    reader.follow(ROOT / "docs/tutorial.md")

    assert booked(reader) == ["A-1001", "A-1003", "A-1002", "A-1004", "A-1006"]
    for server in reader.servers.values():
        server.send(signal.SIGINT)
        server.finish()


def test_the_readmes_workflow_needs_nothing_but_mulligan(plain):
    reader = Reader(plain)

    reader.follow(ROOT / "README.md")

    assert booked(reader) == ["A-1001", "A-1003", "A-1002"]


def test_the_first_examples_run_against_the_practice_shop(plain):
    Reader(plain, copies=["examples/retry.yaml", "examples/saga.yaml"]).follow(ROOT / "examples/README.md")


def test_a_page_that_shows_another_output_fails(plain):
    page = plain.folder / "page.md"
    page.write_text("```console\n$ mulligan --version\nmulligan 0.0.0\n```\n")

    with pytest.raises(AssertionError, match="The page shows"):
        Reader(plain).follow(page)


def workflow_around(part):
    """A lone node is put in a loop on an error route, where every name in an expression has a meaning."""
    if isinstance(part, list):
        around = [
            {"id": "fails", "nodeSlug": "throw", "config": {"code": "X", "message": "x"}, "onError": "route"},
            {"id": "loop", "nodeSlug": "for-each", "config": {"items": [1]}},
        ]
        edges = [
            {"from": "fails", "port": "error", "to": "loop"},
            {"from": "loop", "port": "item", "to": part[0]["id"]},
        ]
        names = re.findall(r"vars\.(\w+)", json.dumps(part))
        part = {"vars": dict.fromkeys(names, "https://shop.example"), "nodes": around + part, "edges": edges}
    return {"name": "part", "nodes": [{"id": "only", "nodeSlug": "set", "config": {"value": 1}}]} | part


def test_every_workflow_node_and_trigger_in_the_manual_is_valid(plain):
    files = []
    for page in PAGES:
        for part in (YAML(typ="safe").load(text) for language, text in blocks(page) if language == "yaml"):
            if isinstance(part, list) or part.keys() & {"nodes", "triggers"}:
                files.append(plain.folder / f"{page.stem}-{len(files)}.json")
                files[-1].write_text(json.dumps(workflow_around(part)))

    reports = plain.list("validate", *files, exits=None)

    assert len(reports) == len(files) >= 20
    assert [(report["file"], report["problems"]) for report in reports if report["problems"]] == []


def test_the_practice_shop_names_what_is_wrong_with_a_request_or_its_port(plain):
    shop = plain.start("practice", "--port", 0)
    shop.wait_for("Ctrl-C")
    url, port = re.search(r"(http://[\d.]+:(\d+))", shop.err).groups()

    with httpx.Client(base_url=url, trust_env=False) as http:
        answers = http.get("/order"), http.post("/booking"), http.post("/bookings", content="{'no': json")

    assert [(answer.status_code, answer.json()["error"]) for answer in answers] == [
        (404, "the shop has no GET /order"),
        (404, "the shop has no POST /booking"),
        (422, "nothing is no postcode"),
    ]
    assert "--port" in plain("practice", "--port", port, exits=2).err
