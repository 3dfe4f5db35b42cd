import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from mulligan.client.testing import in_turn, run_workflow
from mulligan.core.errors import RefusedError
from mulligan.nodes import NodeError

PUSH = "nodeSlug: http-request, config: {method: PUT, url: 'https://shop.example/a', body: '${{ input }}'}"
REFUSED = NodeError("data", "BAD", "no such article", status=422)


def test_the_example_in_the_guide_passes(tmp_path, pytestconfig):
    guide = (pytestconfig.rootpath / "docs/guides/writing-nodes.md").read_text(encoding="utf-8")
    for code, name in re.findall(r"```python\n(# (\S+)\n.*?)```", guide, re.DOTALL):
        (tmp_path / name).write_text(code)
    script = "import test_shop_nodes as tests; tests.test_the_count_is_reported_after_an_outage()"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


async def test_a_wait_in_a_child_run_moves_only_the_virtual_clock():
    child = "{name: nap, nodes: [{id: nap, nodeSlug: wait, config: {until: '2020-01-02T00:00:00Z'}}]}"
    parent = "{name: a, nodes: [{id: call, nodeSlug: run-workflow, config: {name: nap, input: 5}}]}"
    result = await run_workflow(parent, children=[child], started_at=datetime(2020, 1, 1, tzinfo=UTC))
    assert (result.outputs, result.elapsed_seconds) == ({"call": {"nap": 5}}, 86_400), result.story


async def test_a_parked_bundle_is_completed_on_its_timer():
    workflow = f"""
    name: a
    nodes:
      - {{id: each, nodeSlug: for-each, config: {{items: '${{{{ input }}}}'}}}}
      - {{id: push, {PUSH}, onError: {{directive: break, autoComplete: {{intervalSeconds: 900}}}}}}
    edges: [{{from: each, port: item, to: push}}]
    """
    result = await run_workflow(workflow, [1, 2, 3], stubs={"push": in_turn("ok", REFUSED, "ok")})
    assert (result.status, result.incomplete, result.elapsed_seconds) == ("succeeded", 0, 900)
    assert [attempt["input"] for attempt in result.attempts("push")] == [1, 2, 3, 2]


async def test_a_rate_limit_spaces_attempts_on_the_virtual_clock_across_child_runs():
    child = "{name: one, nodes: [{id: copy, nodeSlug: set, config: {value: 1}, rateLimit: {perSecond: 0.5}}]}"
    workflow = """
    name: a
    nodes:
      - {id: each, nodeSlug: for-each, config: {items: [1, 2, 3, 4], concurrency: 4}}
      - {id: call, nodeSlug: run-workflow, config: {name: one}}
    edges: [{from: each, port: item, to: call}]
    """
    result = await run_workflow(workflow, children=[child])
    assert (result.status, result.elapsed_seconds) == ("succeeded", 6), result.story


async def test_the_limit_of_unfinished_child_runs_holds(monkeypatch):
    monkeypatch.setattr("mulligan.core.run.growth.MAX_LIVE_CALLS", 2)
    child = "{name: one, nodes: [{id: nap, nodeSlug: wait, config: {seconds: 1}}]}"
    workflow = """
    name: a
    nodes:
      - {id: each, nodeSlug: for-each, config: {items: [1, 2, 3], concurrency: 3}}
      - {id: call, nodeSlug: run-workflow, config: {name: one}}
    edges: [{from: each, port: item, to: call}]
    """
    assert (await run_workflow(workflow, children=[child])).reason["code"] == "TOO_MANY_CHILD_RUNS"


async def test_an_attempt_that_began_beside_a_failing_one_reaches_its_node_and_is_cancelled():
    workflow = f"{{name: a, nodes: [{{id: bad, {PUSH}}}, {{id: other, {PUSH}}}]}}"
    sent = []
    result = await run_workflow(workflow, 1, stubs={"bad": REFUSED, "other": lambda *_: sent.append(1)})
    assert sent == [1]
    assert [event["node"] for event in result.events if event["type"] == "AttemptCancelled"] == ["other"]


async def test_an_undo_has_its_own_stub_and_the_story_tells_of_it():
    workflow = f"""
    name: a
    nodes:
      - {{id: hold, {PUSH}, undo: {{{PUSH}}}}}
      - {{id: push, {PUSH}}}
    edges: [{{from: hold, to: push}}]
    """
    undone = []

    async def undo(config, context):
        undone.append(config.body)

    result = await run_workflow(workflow, stubs={"hold": "h-1", "hold.undo": undo, "push": REFUSED})
    assert (undone, result.reason["code"]) == (["h-1"], "BAD")
    assert result.story.splitlines() == [
        "Run of a started",
        "hold succeeded in 0 ms",
        "push: attempt 1 failed: no such article (data, BAD)",
        "push is not retried: retryOn does not include the kind 'data'",
        "push has failed, which stops the run",
        "Rollback began, with 1 step to undo",
        "undo of hold succeeded in 0 ms",
        "Run failed at push: no such article (data, BAD)",
    ]


async def test_only_the_secrets_that_are_given_exist(monkeypatch):
    monkeypatch.setenv("MULLIGAN_SECRET_KEY", "a real credential")
    push = PUSH.replace("input", "secrets.KEY")
    workflow = f"{{name: a, nodes: [{{id: push, {push}}}]}}"
    stubs = {"push": lambda config, context: len(config.body)}
    assert (await run_workflow(workflow, stubs=stubs)).reason["code"] == "SECRET_MISSING"
    assert (await run_workflow(workflow, stubs=stubs, secrets={"KEY": "made-up"})).outputs == {"push": 7}


async def test_a_misspelt_stub_is_refused_before_the_real_node_can_run():
    with pytest.raises(RefusedError, match="Choose from push"):
        await run_workflow(f"{{name: a, nodes: [{{id: push, {PUSH}}}]}}", stubs={"psuh": 1})
