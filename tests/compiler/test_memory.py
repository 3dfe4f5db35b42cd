"""Signals, state, claims and the keys of runs, as `validate` sees them."""

import pytest

from tests.compiler.definitions import definition, plan_of, post, problems_of, step

LINK = "${{ signal_url('go') }}"
LOOP = step("each", "for-each", {"items": [1]})


def wait(name="w", **config):
    return step(name, "wait-for-signal", {"name": "go", "maxWaitSeconds": 60, **config})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (definition(step(config={"value": LINK})), "no node waits for a signal 'go'"),
        (
            definition(step(config={"value": "${{ signal_url(input) }}"}), wait()),
            "a signal's name, in quotes",
        ),
        (definition(step(config={"value": LINK}), LOOP, wait(), edges="each.item>w"), "has its own link"),
        (definition(wait(prompt=LINK)), "a prompt is recorded, so it cannot use a link"),
        (definition(wait(), label=LINK), "a label is recorded, so it cannot use a link"),
        (definition(wait(name="w", choices=["timeout"])), "the port `timeout` is reserved"),
        (definition(wait(choices=["a", "a"])), "is there twice"),
        (definition(wait(choices=["${{ input }}"])), "cannot hold an expression"),
        (definition(wait(choices=["yes"]), step(), edges="w>a"), "never emits on 'out'"),
        (definition(post() | {"undo": {"nodeSlug": "skip-seen", "config": {"key": 1}}}), "one plain step"),
        (definition(step(slug="skip-seen", config={"key": "${{ secrets.KEY }}"})), "cannot use a secret"),
        (definition(step(slug="skip-seen", config={"key": "input.number"})), "the same for all"),
        (definition(step(slug="set-state", config={"values": "${{ input }}"})), "write the values out"),
        (definition(settings={"sequential": "body.order"}), "must be true, false or an expression"),
        (definition(settings={"sequential": "${{ state.key }}"}), "so it cannot read `state`"),
        (definition(settings={"concurrency": 0}), "concurrency"),
    ],
)
def test_a_mistake_is_named(text, message):
    [problem] = problems_of(text)
    assert message in problem.message


def test_only_a_workflow_that_reads_or_sets_state_is_given_it():
    substitute = {"directive": "resume", "output": "${{ state.last }}"}
    using = [post(onError=substitute), step(slug="set-state", config={"values": {"last": 1}})]
    assert [plan_of(definition(each)).uses_state for each in (*using, step())] == [True, True, False]


@pytest.mark.parametrize(
    ("node", "only_reads"),
    [
        (step(), True),
        (post(method="GET"), True),
        (post(method="GET", repeatable=False), False),
        (post(method="PUT"), False),
        (post(method="${{ input }}", repeatable=True), False),
        (step(slug="http-request", config={"url": "http://shop.example", "saveTo": "a.csv"}), False),
        (step(slug="sql", config={"database": "postgresql://db.example/x", "query": "SELECT 1"}), True),
        (step(slug="sql", config={"database": "postgresql://db.example/x", "query": "DELETE FROM t"}), False),
        (step(slug="run-workflow", config={"name": "other"}), False),
    ],
)
def test_a_step_keeps_a_key_claimed_unless_it_only_reads(node, only_reads):
    assert plan_of(definition(node)).nodes["a"].action.only_reads is only_reads
