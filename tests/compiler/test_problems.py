import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from tests.compiler.definitions import definition, post, problems_of, step
from tests.compiler.test_plans import MANUAL_EXAMPLE


def reads(expression, name="a", **keys):
    return step(name, config={"value": "${{ " + expression + " }}"}, **keys)


def loop(name="each", **config):
    return step(name, "for-each", {"items": [], **config})


def trigger(kind="schedule", **keys):
    return definition(triggers=[{"id": "t", "type": kind, **keys}])


ERRORS = {
    "must be a scheme and a host": trigger("outage-began", farSide="shop.example"),
    "did you mean 'timeoutSeconds'?": definition(step(timeout=5)),
    "did you mean 'maxAttempts'?": definition(step(retry={"max_attempts": 5})),
    "did you mean 'nodeSlug'?": definition({"id": "a", "type": "set"}, step("b"), edges="a>b"),
    "did you mean 'http-request'?": definition(step(slug="http_requests")),
    "MULLIGAN_NODES": definition(step(slug="acme:stock")),
    "did you mean 'value'?": definition(step(config={"valeu": 1})),
    "did you mean 'ignore'?": definition(step(onError="ignroe"), step("b"), edges="a.error>b"),
    "beside `config`": definition(step(config={"value": 1, "retry": {}})),
    "`url` is required": definition(step("a", "http-request", {})),
    "`config` must be a mapping": definition(step(config=[1])),
    "less than or equal to 100, not 101": definition(step(retry={"maxAttempts": 101})),
    "not 'stopped'": definition(step(retry={"retryOn": ["stopped"]})),
    "no quotes or unit": definition(step(timeoutSeconds="30s")),
    "`concurrency` must be greater": definition(
        loop(concurrency=0, items="${{ input }}"), step(), edges="each.item>a"
    ),
    "either `seconds` or `until`": definition(step("a", "wait", {})),
    "major version 1": definition(step(nodeVersion="2.0.0")),
    "`name` must be 1 to 100": definition(name="../x"),
    "`id` must be 1 to 100": definition(step("a b")),
    "duplicate node id": definition(step(), step()),
    "cannot pass an `idempotencyKey`": definition(step(idempotencyKey="${{ input }}")),
    "goes with the directive `resume`": definition(step(onError={"directive": "break", "output": 1})),
    "one plain step": definition(step(undo={"nodeSlug": "wait", "config": {"seconds": 1}})),
    "only a loop": definition(step(label="x")),
    "did you mean 'fetch'?": definition(step("fetch"), reads("nodes.fetch"), edges="fetc>a"),
    "its ports: match, noMatch, error": definition(
        step("c", "check", {"condition": True}), step(), edges="c>a"
    ),
    "did you mean 'large'?": definition(
        step("s", "switch", {"cases": {"large": True}}), step(), edges="s.larg>a"
    ),
    "duplicate edge": definition(step(), step("b"), edges="a>b a>b"),
    "cycle: ": definition(step(), step("b"), edges="a>b b>a"),
    "cannot leave its loop": definition(loop(), step(), edges="each.item>a each.done>a"),
    "can never emit on its `error` port": definition(step(), step("b"), edges="a.error>b"),
    "never emits": definition(step("s", "stop-and-error", {}), step(), edges="s.error>a"),
    "outside an error route": definition(step(), step("i", "ignore", {}), edges="a>i"),
    "directly inside this loop": definition(
        loop(collect="a"), loop("b"), step(), edges="each.item>b b.item>a"
    ),
    "did you mean 'length'?": definition(reads("input | lenght")),
    "did you mean 'input'?": definition(reads("imput.a")),
    "write nodes['get-order']": definition(reads("nodes.get-order.body")),
    "no name 'response'": definition(reads("response.body")),
    "did you mean 'startedAt'?": definition(reads("run.started_at")),
    "`item` has no value outside a loop": definition(
        loop(), step("b"), reads("item"), edges="each.item>b each.done>a"
    ),
    "`error` has no value": definition(reads("error.message")),
    "runs after it": definition(reads("nodes.b"), step("b"), edges="a>b"),
    "stays inside the loop": definition(loop(), step("b"), reads("nodes.b"), edges="each.item>b each.done>a"),
    "a label is recorded": definition(label="${{ secrets.KEY }}"),
    "an idempotency key is recorded": definition(post(idempotencyKey="${{ input ~ secrets.KEY }}")),
    "a key cannot hold": definition(step(config={"value": {"${{ input }}": 1}})),
    "`query` cannot hold an expression": definition(
        step("a", "sql", {"database": "postgres://h/d", "query": "select ${{ input }}"})
    ),
    "five fields, not 6": trigger(cron="0 0 2 * * *"),
    "bad hour": trigger(cron="0 25 * * *"),
    "bad day-of-month": trigger(cron="0 0 30 2 *"),
    "never fires": trigger(cron="0 0 */31 * 1#3"),
    "either `cron` or `everySeconds`": trigger(),
    "did you mean 'Europe/Berlin'?": trigger(cron="0 2 * * *", timezone="berlin"),
    "needs a secret": trigger("webhook"),
    "bare name of a secret": trigger("webhook", secret="${{ secrets.HOOK }}"),
    "unknown key 'status'": trigger("run-missed", status="failed"),
    "did you mean 'webhook'?": trigger("web-hook"),
}
WARNINGS = {
    "has failed whenever": definition(step("b", onError="route"), reads("nodes.b"), edges="b.error>a"),
    "swallowed": definition(step(onError="route")),
    "runs once": definition(post(retry={"maxAttempts": 3})),
    "sends the same `idempotencyKey`": definition(post(idempotencyKey="order")),
    "did you mean 'shop'?": definition(reads("vars.shpo"), vars={"shop": 1}),
    "stays text": definition(vars={"key": "${{ secrets.KEY }}"}),
    "is plain text": definition(step(config={"value": "{{ input.a }}"})),
    "another branch": definition(reads("nodes.b"), step("b")),
    "nothing wired to its `item` port": definition(loop()),
    "whatever `onError` says": definition(step("a", "stop-and-error", {}, onError="ignore")),
}
SOUND = [
    definition(step("t", "throw", {}, onError="resume"), step(), edges="t>a"),
    definition(
        step("b", onError="route"), reads("error.code"), step("r", "resume", {}), edges="b.error>a a>r"
    ),
    definition(step(undo={"nodeSlug": "set", "config": {"value": "${{ nodes.a }}"}})),
    definition(step("b"), loop(collect="a"), reads("[nodes.b, item, index]"), edges="b>each each.item>a"),
    definition(step("a", "poll", {"url": "${{ input }}", "until": "${{ response.body.done }}"})),
    definition(step("a", "wait", {"until": "${{ run.startedAt }}"})),
    definition(reads("vars.limit | default(5)"), description="A note.", **{"$schema": "schema.json"}),
]


@pytest.mark.parametrize(
    ("severity", "words"), [*(("error", w) for w in ERRORS), *(("warning", w) for w in WARNINGS)]
)
def test_one_mistake_is_one_problem(severity, words):
    (problem,) = problems_of((ERRORS | WARNINGS)[words])
    assert problem.severity == severity
    assert words in str(problem)


@pytest.mark.parametrize("text", SOUND, ids=range(len(SOUND)))
def test_a_sound_definition_has_no_problem(text):
    assert problems_of(text) == ()


def test_every_problem_is_reported_at_once_on_its_own_line():
    text = """\
        nmae: w
        triggers:
          - {id: t, type: schedule, cron: daily}
        nodes:
          - id: a
            nodeSlug: set
            retry:
              strategy: expo
            config:
              value:
                - ${{ item }}
                - ${{ 1 + }}
            onError: route
          - {id: b, nodeSlug: sett}
        edges:
          - {from: a, to: b}
          - {from: a, to: b}
    """
    assert [problem.line for problem in problems_of(text)] == [1, 3, 8, 11, 12, 13, 14, 17]


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


ODD_VALUES = [None, True, -1, 1e300, 10**400, "", "x", "${{ input }}", "${{", [], [None], [[]], {}, {"a": {}}]
EXAMPLE_JSON = json.dumps(YAML(typ="safe").load(MANUAL_EXAMPLE))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(0, 1000), st.sampled_from(ODD_VALUES))
def test_any_value_anywhere_gives_a_plan_or_problems_with_lines(position, odd):
    data = json.loads(EXAMPLE_JSON)
    found = list(places(data))
    container, key = found[position % len(found)]
    container[key] = odd
    assert all(problem.line == 1 and problem.message for problem in problems_of(json.dumps(data)))
