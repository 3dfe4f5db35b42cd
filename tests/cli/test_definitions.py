"""Checking workflow files, and looking nodes up."""

import json

import jsonschema
import pytest
from ruamel.yaml import YAML

from tests.support.command import ROOT
from tests.support.installations import OWN_NODES

NODE = "  - {id: a, nodeSlug: set, config: {value: 1}}\n"

# By file name: what follows `name` and `nodes:`, the line that is blamed, and a word of the message.
BROKEN = {
    "syntax.yaml": ("  - {id: a\n  - ]\n", 4, "error"),
    "key.yaml": (NODE + "  - {id: b, nodeSlug: merge, onErorr: ignore}\n", 4, "onError"),
    "slug.yaml": (NODE + "  - {id: b, nodeSlug: http-reqest}\n", 4, "http-request"),
    "cycle.yaml": (NODE + "edges:\n  - {from: a, to: a}\n", 5, "cycle"),
    "expression.yaml": (
        NODE + "  - {id: b, nodeSlug: set, config: {value: '${{ 1 + }}'}}\n",
        4,
        "expression",
    ),
    "directive.yaml": (NODE + "  - {id: b, nodeSlug: ignore}\nedges: [{from: a, to: b}]\n", 4, "error route"),
    "items.yaml": (NODE + "  - {id: b, nodeSlug: for-each, config: {items: 5}}\n", 4, "list"),
    "large.yaml": (NODE + "#" * 1_100_000, None, "1 MB"),
}


def test_validate_reports_every_file_at_once_with_its_line(plain):
    for name, (text, _, _) in BROKEN.items():
        (plain.folder / name).write_text(f"name: broken\nnodes:\n{text}")

    reports = plain.list("validate", *BROKEN, "absent.yaml", ROOT / "examples/retry.yaml", exits=2)

    assert [report["valid"] for report in reports] == [False] * (len(BROKEN) + 1) + [True]
    for report, (name, (_, line, word)) in zip(reports, BROKEN.items(), strict=False):
        problem = next(each for each in report["problems"] if each["severity"] == "error")
        assert (problem["file"], problem["line"]) == (name, line)
        assert word in json.dumps(problem)
    assert "key.yaml:4: error: " in plain("validate", "key.yaml", exits=2).out
    assert not (plain.folder / ".mulligan").exists()


def test_a_doubtful_setting_is_pointed_out_and_passes(plain):
    path = plain.workflow("nodes: [{id: a, nodeSlug: throw, onError: route}]")

    assert f"{path}:3: warning: " in plain("validate", path).out
    assert f"{path}:3: warning: " in plain("run", path).err


def test_a_broken_file_starts_and_deploys_nothing(mulligan):
    good = mulligan.workflow(f"nodes:\n{NODE}")
    broken = mulligan.workflow("nodes: [{id: a, nodeSlug: sett}]", name="broken")

    assert f"{broken}:3: error: " in mulligan("run", broken, exits=2).err
    assert f"{broken}:3: error: " in mulligan("deploy", good, broken, exits=2).err

    assert mulligan.name in mulligan("run", mulligan.name, exits=2).err
    assert mulligan.list("runs", "--workflow", "broken") == []


@pytest.mark.parametrize("name", ["retry.yaml", "failed-folder.yaml", "saga.yaml"])
def test_an_example_passes_validate_without_a_warning(plain, name):
    assert plain.json("validate", ROOT / "examples" / name)["problems"] == []


def test_the_schema_takes_an_example_and_refuses_an_unknown_key(plain):
    validator = jsonschema.Draft202012Validator(plain("schema").json())
    saga = YAML(typ="safe").load(ROOT / "examples/saga.yaml")

    validator.validate(saga)
    saga["nodes"][0]["config"]["methd"] = "GET"
    assert not validator.is_valid(saga)


def test_nodes_lists_the_catalog_with_a_users_own_and_describes_one(plain):
    slugs = {node["slug"] for node in plain.list("nodes", **OWN_NODES)}

    assert slugs >= {"set", "for-each", "http-request", "send-email", "acme:stock"}
    assert "acceptStatus" in plain("nodes", "http-request").out
    assert plain.json("nodes", "acme:stock", **OWN_NODES)["timeoutSeconds"] == 30
    assert "http-request" in plain("nodes", "http-reqest", exits=2).err
