"""The keys of a node that concern its far side: `onOutage`, `connection` and `reconcile`."""

import json

import pytest
from jsonschema import Draft202012Validator
from pydantic import Field

from mulligan.compiler.schema import workflow_schema
from mulligan.compiler.uses import unknown_connections
from mulligan.compiler.workflow import compile_source
from mulligan.core.plan import Retry
from mulligan.nodes.catalog import Catalog
from mulligan.nodes.interface import Companion, Config, Context, Transaction, node
from tests.compiler.definitions import CATALOG, definition, plan_of, post, problems_of, question, step
from tests.compiler.test_problems import ODD_VALUES, loop, places

POST = {"nodeSlug": "http-request", "config": {"method": "POST", "url": "http://shop.example"}}
MAIL = {"from": "a@shop.example", "to": "b@shop.example", "subject": "s", "text": "t"}


def asking(**keys):
    return definition(post(reconcile=question(**keys)))


def on_shop(url="/orders", **config):
    return step("a", "http-request", {"url": url, **config}, connection="shop")


def test_a_question_has_its_defaults_and_gives_its_step_three_attempts():
    action = plan_of(asking()).nodes["a"].action
    asked = action.reconcile

    assert (action.retry, action.repeatable) == (Retry(), False)
    assert (json.loads(asked.found), asked.output) == ("${{ result.body | length > 0 }}", None)
    assert (asked.after_seconds, asked.action.retry, asked.action.timeout_seconds) == (30, Retry(), 60)


def test_what_the_author_states_of_a_question_is_kept():
    stated = question(output={"id": "${{ result.body[0].id }}"}, afterSeconds=0, retry={"maxAttempts": 7})
    action = plan_of(definition(post(reconcile=stated, retry={"maxAttempts": 2}))).nodes["a"].action

    assert (action.retry.max_attempts, action.reconcile.action.retry.max_attempts) == (2, 7)
    assert (json.loads(action.reconcile.output), action.reconcile.after_seconds) == (stated["output"], 0)
    assert plan_of(asking(output=None)).nodes["a"].action.reconcile.output == "null"


def test_each_inline_step_names_its_own_connection():
    undo = POST | {"config": {"method": "POST", "url": "/refunds"}, "connection": "bank"}
    undo["reconcile"] = question(config={"url": "/refunds"}, connection="ledger")
    compiled = compile_source(definition(on_shop() | {"undo": undo, "confirm": POST}), "w.yaml", CATALOG)
    own = compiled.plan.nodes["a"]

    actions = own.action, own.undo, own.undo.reconcile.action, own.confirm
    assert [each.connection for each in actions] == ["shop", "bank", "ledger", None]
    assert json.loads(own.action.config) == {"url": "/orders"}
    assert [problem.message for problem in unknown_connections(compiled.uses, ["shop"])] == [
        "the undo of node 'a': no connection 'bank' is deployed",
        "the reconcile of the undo of node 'a': no connection 'ledger' is deployed",
    ]


def test_each_of_the_keys_changes_the_revision():
    nodes = [
        post(),
        post(onOutage="hold"),
        post(onOutage="proceed"),
        on_shop(),
        on_shop() | {"connection": "b"},
    ]
    plans = [plan_of(each) for each in (*map(definition, nodes), asking(), asking(afterSeconds=5))]

    assert [plan.nodes["a"].on_outage for plan in plans[:3]] == [None, "hold", "proceed"]
    assert len({plan.revision for plan in plans}) == len(plans)


class Parcel(Config):
    depot: str = Field(pattern="^amqp://")
    token: str
    kilos: int = 1


def at_depot(config, connection):
    return {**config, "depot": connection["url"], "token": connection.get("auth", {}).get("bearer")}


@node("acme:recall", on_connection=at_depot)
async def recall(config: Parcel, context: Context):
    """Takes a parcel back."""


@node("acme:ship", on_connection=at_depot, transaction=lambda _: Transaction(undo=Companion("acme:recall")))
async def ship(config: Parcel, context: Context):
    """Sends a parcel."""


def test_the_undo_that_an_own_node_brings_along_goes_by_its_connection():
    text = definition(step("a", "acme:ship", {}, connection="depot"))

    assert plan_of(text, Catalog([ship, recall])).nodes["a"].undo.connection == "depot"


def test_a_config_is_not_blamed_for_what_its_connection_will_supply():
    @node("acme:weigh", on_connection=lambda config, connection: {**config, **connection["auth"]})
    async def weigh(config: Parcel, context: Context):
        """Counts on a connection that has `auth`."""

    def problems(slug, **config):
        text = definition(step("a", slug, config, connection="depot"))
        return [each.message for each in problems_of(text, Catalog([recall, weigh]))]

    assert problems("acme:recall") == problems("acme:weigh") == []
    assert problems("acme:recall", kilos=[]) == [
        "the config of node 'a': `kilos` must be a whole number, not a list"
    ]


ERRORS = {
    "must be 'hold' or 'proceed'": definition(post(onOutage="wait")),
    "beside `config`": definition(step(config={"value": 1, "onOutage": "hold"})),
    "set cannot use a `connection`": definition(step(connection="shop")),
    "an expression cannot stand here": definition(on_shop() | {"connection": "${{ vars.shop }}"}),
    "not a whole URL": definition(on_shop("https://shop.example/orders")),
    "write only what follows it": definition(on_shop("//shop.example/${{ input }}")),
    "leads out of the connection's": definition(on_shop("/../${{ input }}")),
    "`Host` header": definition(on_shop(headers={"Host": "other.example"})),
    "did you mean 'method'?": definition(on_shop(methd="PUT")),
    "a request has one body": definition(on_shop(method="PUT", body=1, form={})),
    "`url` is a path, and there is no `connection`": definition(
        on_shop(method="POST") | {"reconcile": question(config={"url": "/orders"})}
    ),
    "move them to a file of their own": definition(connections={"shop": {"url": "https://shop.example"}}),
    "did you mean 'edges'?": definition(connections={"a": {"main": []}}),
    "`reconcile.found` is required": definition(post(reconcile=POST, retry={})),
    "must be safe to repeat": asking(**POST),
    "cannot be wait: it must be one plain step": asking(nodeSlug="wait", config={"seconds": 1}),
    "cannot be run-workflow": asking(nodeSlug="run-workflow", config={"name": "other"}),
    "unknown key 'reconcile' in `reconcile`": asking(reconcile=question()),
    "for-each cannot have a `reconcile`": definition(
        loop() | {"reconcile": question()}, step(), edges="each.item>a"
    ),
    "run-workflow cannot have": definition(step("a", "run-workflow", {"name": "x"}, reconcile=question())),
    "wait cannot have": definition(step("a", "wait", {"seconds": 1}, reconcile=question())),
    "only its own output says what to undo": definition(
        step("a", "delete-file", {"path": "x", "transactional": True}, reconcile=question(), repeatable=False)
    ),
    "this never does": asking(found="${{ result.body | length }} > 0"),
    "with no text around it": asking(found="yes"),
    "must come to true or false": asking(found=None),
    "greater than or equal to 0": asking(afterSeconds=-1),
    "only `found` and `output` of `reconcile` see it": asking(config={"url": "http://a/${{ result }}"}),
    "the reconcile of node 'a': `item` has no value": asking(output={"sku": "${{ item }}"}),
    "the reconcile of node 'a' reads its own output": asking(found="${{ result == nodes.a }}"),
    "there is no node 'b'": asking(config={"url": "http://a/${{ nodes.b }}"}),
}
WARNINGS = {
    "set names no far side": definition(step(onOutage="hold")),
    "`reconcile` never asks": definition(post(method="PUT", reconcile=question())),
    "simply tried again": definition(post(idempotencyKey="${{ input }}", reconcile=question())),
    "does not read `result`": asking(found="${{ input.paid }}"),
    "decides nothing": asking(found=False),
    "or ask the far side with `reconcile`": definition(post(retry={})),
}
SOUND = [
    definition(post(reconcile=question(), retry={"maxAttempts": 5})),
    definition(post(method="PUT", repeatable=False, reconcile=question())),
    definition(step(undo=POST | {"reconcile": question(output="${{ nodes.a }}")}, onOutage="proceed")),
    definition(loop(), post(reconcile=question(found="${{ item in result.body }}")), edges="each.item>a"),
    definition(on_shop("orders/${{ input.id }}?full=1")),
    definition(on_shop("${{ input.headers.location }}")),
    definition({"id": "a", "nodeSlug": "http-request", "connection": "shop"}),
    definition(step("a", "ai-prompt", {"model": "m", "prompt": "p"}, connection="model")),
    definition(step("a", "sql", {"query": "SELECT 1"}, connection="warehouse", onOutage="hold")),
    definition(step("a", "send-email", MAIL, connection="relay")),
    asking(found=True),
    asking(**POST, repeatable=True),
]


@pytest.mark.parametrize("words", ERRORS)
def test_a_mistake_is_one_error(words):
    [problem] = problems_of(ERRORS[words])

    assert (problem.severity, words in str(problem)) == ("error", True), problem


@pytest.mark.parametrize("words", WARNINGS)
def test_a_doubtful_setting_is_one_warning(words):
    [problem] = problems_of(WARNINGS[words])

    assert (problem.severity, words in str(problem)) == ("warning", True), problem


@pytest.fixture(scope="module")
def schema():
    return Draft202012Validator(workflow_schema(CATALOG))


@pytest.mark.parametrize("text", SOUND, ids=range(len(SOUND)))
def test_what_is_sound_passes_the_compiler_and_the_schema(text, schema):
    assert problems_of(text) == ()
    schema.validate(json.loads(text))


def test_the_schema_checks_a_question_and_wants_a_url_where_no_connection_gives_one(schema):
    for text in (asking(config={"ulr": "x"}), asking(after=5), definition(step("a", "http-request", {}))):
        assert not schema.is_valid(json.loads(text))


def test_any_value_anywhere_in_these_keys_gives_a_plan_or_problems_with_lines():
    own = on_shop(method="POST") | {"onOutage": "hold"}
    text = definition(own | {"reconcile": question(connection="shop", config={"url": "/a"}, output=1)})
    for position in range(len(list(places(json.loads(text))))):
        for odd in ODD_VALUES:
            data = json.loads(text)
            container, key = list(places(data))[position]
            container[key] = odd
            assert all(each.line == 1 and each.message for each in problems_of(json.dumps(data)))
