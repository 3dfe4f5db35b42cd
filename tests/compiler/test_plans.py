import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from mulligan.compiler.schema import workflow_schema
from mulligan.core.plan import AutoComplete, OnError, Retry
from mulligan.nodes import Config, Context, node
from mulligan.nodes.catalog import Catalog
from tests.compiler.definitions import CATALOG, definition, plan_of, post, problems_of, step

ROOT = Path(__file__).parents[2]
MANUAL_EXAMPLE = re.search(
    r"```yaml\n(.*?)```", (ROOT / "docs/reference/workflows.md").read_text(), re.DOTALL
)[1]


def only(entry, **keys):
    return plan_of(definition(entry, **keys)).nodes["a"]


@pytest.mark.parametrize(
    ("entry", "repeatable", "attempts"),
    [
        (post(method="GET"), True, 3),
        (post(), False, 1),
        (post(method="${{ input.method }}"), False, 1),
        (post(retry={"maxAttempts": 5}), False, 5),
        (post(idempotencyKey="${{ input.id }}"), True, 3),
        (post(repeatable=True), True, 3),
        (post(idempotencyKey="${{ input.id }}", repeatable=False), False, 1),
        (post(method="GET", repeatable=False), False, 1),
    ],
)
def test_the_verdict_on_repeating_follows_the_type_the_key_and_the_author(entry, repeatable, attempts):
    action = only(entry).action
    assert (action.repeatable, action.retry.max_attempts) == (repeatable, attempts)


def test_a_timeout_is_the_nodes_own_or_that_of_its_type():
    pasted = post(nodeSlug="revenexx:http-request", nodeVersion="1.4.0")
    actions = [only(entry).action for entry in (post(), pasted, post(timeoutSeconds=5))]
    assert [(a.timeout_seconds, a.timeout_stated) for a in actions] == [(60, False), (600, False), (5, True)]


def test_a_pasted_request_routes_to_its_wired_error_port_unless_it_says_otherwise():
    def pasted(edges, **keys):
        return definition(post(nodeSlug="revenexx:http-request", **keys), step("b"), edges=edges)

    assert plan_of(pasted("a.error>b")).nodes["a"].on_error.directive == "route"
    assert plan_of(pasted("a>b")).nodes["a"].on_error.directive == "rollback"
    assert "can never emit" in problems_of(pasted("a.error>b", onError="fail"))[0].message


def test_a_retry_block_keeps_the_defaults_that_it_does_not_state():
    retry = only(step(retry={"backoffSeconds": 0, "retryOn": ["data"]})).action.retry
    assert retry == Retry(backoff_seconds=0, retry_on=("data",), stated=True)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (None, OnError("break")),
        ("fail", OnError("rollback")),
        ("resume", OnError("resume", "null")),
        (
            {"directive": "resume", "output": {"why": "${{ error.code }}"}},
            OnError("resume", '{"why":"${{ error.code }}"}', evaluated=True),
        ),
        (
            {"directive": "break", "autoComplete": {}},
            OnError("break", auto_complete=AutoComplete(3, 900, "fixed")),
        ),
    ],
)
def test_on_error_overrides_store_incomplete(written, expected):
    assert only(step(onError=written), settings={"storeIncomplete": True}).on_error == expected


def test_a_transactional_write_brings_its_own_undo_and_confirm():
    write = only(step("a", "write-file", {"path": "a.txt", "content": "x", "transactional": True}))
    assert write.staged
    assert CATALOG.get(write.undo.slug).hidden
    assert CATALOG.get(write.confirm.slug).hidden


def test_a_loops_label_may_be_on_the_node_or_in_its_config():
    label = "${{ item.id }}"
    on_node = only(step("a", "for-each", {"items": []}, label=label))
    assert on_node.bundle_label == label
    assert on_node == only(step("a", "for-each", {"items": [], "label": label}))


def test_triggers_reach_the_plan():
    triggers = [
        {
            "id": "s",
            "type": "schedule",
            "cron": " 0  2 * * * ",
            "timezone": "Europe/Berlin",
            "catchUp": "all",
        },
        {"id": "h", "type": "webhook", "secret": "HOOK", "mode": "sync"},
        {"id": "e", "type": "run-ended", "workflow": "feed", "status": ["failed", "warning"]},
    ]
    plan = plan_of(definition(triggers=triggers))
    assert [(each.id, each.type, each.public) for each in plan.triggers] == [
        ("s", "schedule", False),
        ("h", "webhook", False),
        ("e", "run-ended", False),
    ]
    assert [json.loads(each.config) for each in plan.triggers] == [
        {
            "cron": "0 2 * * *",
            "everySeconds": None,
            "timezone": "Europe/Berlin",
            "overlap": "skip",
            "catchUp": "all",
        },
        {"secret": "HOOK", "public": False, "mode": "sync", "keep": []},
        {"workflow": ["feed"], "status": ["failed", "warning"]},
    ]


def test_the_revision_follows_the_order_of_cases():
    cases = {"x": "${{ input }}", "y": "${{ input }}"}
    texts = [
        definition(step("a", "switch", {"cases": order})) for order in (cases, dict(reversed(cases.items())))
    ]
    assert plan_of(texts[0]).revision != plan_of(texts[1]).revision


class Line(Config):
    quantity: int


class StockConfig(Config):
    lines: list[Line] | int = 0


def stock_catalog(**declaration):
    @node("acme:stock", **declaration)
    async def stock(config: StockConfig, context: Context):
        return config.lines

    return Catalog([stock])


def test_the_revision_follows_what_a_node_type_declares():
    text = definition(step("a", "acme:stock", {}))
    revisions = [plan_of(text, stock_catalog(timeout_seconds=seconds)).revision for seconds in (5, 5, 6)]
    assert revisions[0] == revisions[1] != revisions[2]


def test_a_plugins_config_is_checked_around_its_expressions():
    def problems(lines):
        return problems_of(definition(step("a", "acme:stock", {"lines": lines})), stock_catalog())

    assert problems([{"quantity": "${{ input }}"}]) == ()
    (problem,) = problems([{"quantity": "${{ input }}"}, {"quantiy": 1}])
    assert "'quantiy' in `lines[1]` (did you mean 'quantity'?)" in str(problem)


def test_the_manuals_example_has_no_problem():
    assert problems_of(MANUAL_EXAMPLE) == ()


@pytest.fixture(scope="module")
def schema():
    document = workflow_schema(stock_catalog())
    Draft202012Validator.check_schema(document)
    return Draft202012Validator(document)


def test_the_schema_accepts_what_the_compiler_accepts(schema):
    texts = [
        MANUAL_EXAMPLE,
        definition(post(method="${{ input }}", undo={"nodeSlug": "throw"}, onError={"directive": "resume"})),
        definition(step("a", "acme:stock", {"lines": [{"quantity": "${{ input }}"}]})),
        definition(step("a", "for-each", {"items": [], "concurrency": "${{ input }}", "label": "x"})),
    ]
    for text in texts:
        assert plan_of(text, stock_catalog())
        schema.validate(YAML(typ="safe").load(text))


def test_the_schema_accepts_the_examples(schema):
    documents = [YAML(typ="safe").load(path) for path in (ROOT / "examples").rglob("*.yaml")]
    built_in = [d for d in documents if "nodes" in d and all(CATALOG.get(n["nodeSlug"]) for n in d["nodes"])]
    assert built_in
    for document in built_in:
        schema.validate(document)


@pytest.mark.parametrize(
    "entry",
    [
        step(retries=1),
        step(config={"valeu": 1}),
        step(onError="skip"),
        step("a", "wait", {"seconds": "soon"}),
        step(slug="x"),
    ],
)
def test_the_schema_refuses_mistakes(schema, entry):
    assert not schema.is_valid({"name": "w", "nodes": [entry]})
