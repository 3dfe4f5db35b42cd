"""What is told of a draft, with and without errors."""

import copy
import json
import random
from typing import get_args

import pytest

from mulligan.client import Client, Settings
from mulligan.client.remote import Text
from mulligan.compiler.shapes import Handling
from mulligan.web.console.layout import lay_out
from tests.compiler.definitions import connections, definition, post, question, step


@pytest.fixture
async def client(tmp_path):
    async with Client(Settings(home=tmp_path), role="viewer") as own:
        yield own


async def nodes_of(client, *nodes, **keys):
    found = await client.drafts.explain(Text(definition(*nodes, **keys)))
    return {node["id"]: node for node in found["nodes"]}


def loop(name, **keys):
    return step(name, "for-each", {"items": [1]}, **keys)


async def test_each_problem_has_its_path_and_its_node(client):
    text = Text("""\
name: w
nodes:
  - {id: a, nodeSlug: http-request, config: {query: {zip: 01067}}}
  - {nodeSlug: set, nodeSlug: set, id: b, config: {value: "${{ nodes.c }}"}}
  - {nodeSlug: merge}
edges:
  - {from: a, to: gone}
  - {from: gone, to: b}
""")
    found = await client.drafts.explain(text)
    assert {(each["line"], each["node"], *each["path"]) for each in found["problems"]} == {
        (3, "a", "nodes", 0, "config", "query", "zip"),
        (3, "a", "nodes", 0, "config", "url"),
        (4, "b", "nodes", 1, "nodeSlug"),
        (4, "b", "nodes", 1, "config", "value"),
        (5, None, "nodes", 2, "id"),
        (7, "a", "edges", 0, "to"),
        (8, None, "edges", 1, "from"),
    }
    assert [(node["id"], node["edges"]) for node in found.pop("nodes")] == [("a", {}), ("b", {})]
    assert found.pop("backEdges") == []
    assert found == await client.validate(text)


@pytest.mark.parametrize(
    ("text", "message", "node"),
    [
        ("", "the file is empty", None),
        ("- 1", "must be a mapping", None),
        (connections(), "defines connections, and is no workflow", None),
        ("name: w\nnodes:\n  - id: a\n  - id: b\n    config: {a: [}\n", "not valid YAML", "b"),
    ],
)
async def test_what_is_no_workflow_has_no_nodes(client, text, message, node):
    found = await client.drafts.explain(Text(text))
    [problem] = found["problems"]
    assert (found["valid"], found["nodes"], problem["node"]) == (False, None, node)
    assert message in problem["message"]
    assert await client.drafts.names(Text(text), ["label"]) == []


@pytest.mark.parametrize("text", ["name: w", "nodes: []", "nodes: 3", "nodes: [1, {id: a b}, {id: [1]}]"])
async def test_a_workflow_may_have_no_node_yet(client, text):
    assert (await client.drafts.explain(Text(text)))["nodes"] == []


async def test_nodes_are_told_past_the_limit_of_errors(client):
    assert len(await nodes_of(client, *(step(f"n{each}", config={}) for each in range(250)))) == 250


async def test_an_unknown_connection_is_told_beside_other_errors(tmp_path):
    async with Client(Settings(home=tmp_path)) as client:
        await client.workflows.deploy([Text(connections())])
        asking = step("a", "http-request", {"url": "/x"}, connection="shap")
        for nodes in ([asking], [asking, step("b", "sett")]):
            found = await client.drafts.explain(Text(definition(*nodes)))
            problem = found["problems"][0]
            assert (problem["node"], problem["path"]) == ("a", ["nodes", 0, "connection"])
            assert (found["valid"], problem["suggestion"]) == (False, "did you mean 'shop'?")
            assert (await client.validate(Text(definition(*nodes))))["problems"] == found["problems"]


async def test_ports_loops_and_edges_are_told_of_a_broken_graph(client):
    cases = step("pick", "switch", {"cases": {"big": "${{ true }}"}})
    nodes = step("end"), loop("each"), cases, step("odd", "acme:gone"), step("odd"), {"id": "bare"}
    edges = "each.item>pick pick.big>odd pick.typo>odd odd.left>end each.done>end odd>pick each.done>end"
    found = await client.drafts.explain(Text(definition(*nodes, edges=edges)))
    assert [[node[key] for key in ("id", "slug", "known", "ports", "loops")] for node in found["nodes"]] == [
        ["each", "for-each", True, ["item", "done"], []],
        ["bare", "", False, ["out"], []],
        ["pick", "switch", True, ["big", "default", "typo"], ["each"]],
        ["odd", "acme:gone", False, ["out", "left"], ["each"]],
        ["end", "set", True, ["out"], []],
    ]
    assert found["nodes"][0]["edges"] == {"item": ["pick"], "done": ["end"]}
    assert found["backEdges"] == [{"from": "odd", "port": "out", "to": "pick"}]


async def test_any_graph_can_be_laid_out(client):
    chance, ports = random.Random(18), ["out", "item", "item", "done", "error"]
    for _ in range(120):
        names = [f"n{each}" for each in range(chance.randint(1, 9))]
        kinds = [chance.choice([step, loop, loop, lambda name: step(name, "gone")]) for _ in names]
        nodes = [kind(name) for kind, name in zip(kinds, names, strict=True)] + [step(chance.choice(names))]
        ends = [*names, "nowhere"]
        edges = [(chance.choice(ends), chance.choice(ports), chance.choice(ends)) for _ in range(14)]
        edges = edges[: chance.randint(0, 14)]
        text = definition(*nodes, edges=" ".join("{}.{}>{}".format(*edge) for edge in edges))
        found = await client.drafts.explain(Text(text))
        told = {node["id"]: node | {"action": {"slug": node["slug"]}} for node in found["nodes"]}
        order = list(told)
        forward = [
            (name, port, to) for name in told for port, tos in told[name]["edges"].items() for to in tos
        ]
        back = [tuple(edge.values()) for edge in found["backEdges"]]
        assert sorted(forward + back) == sorted({edge for edge in edges if "nowhere" not in edge}), text
        assert all(order.index(source) < order.index(to) for source, _, to in forward), text
        boxes = lay_out(told).boxes
        assert sorted(box.node["id"] for box in boxes) == names, text
        assert len({(box.x, box.y) for box in boxes}) == len(names), text


@pytest.mark.parametrize("slug", ["set", "http-request", "revenexx:http-request", "stop-and-error", "ignore"])
@pytest.mark.parametrize("keys", [{}, {"onError": "route"}, {"onError": "break"}])
async def test_an_error_edge_is_valid_just_where_that_is_told(client, slug, keys):
    nodes = step("a", slug, **keys), step("b")
    told = (await nodes_of(client, *nodes))["a"]
    problems = (await client.validate(Text(definition(*nodes, edges="a.error>b"))))["problems"]
    assert told["routesErrors"] == all(each["path"][0] != "edges" for each in problems)
    assert told["canFail"] == (slug != "stop-and-error")


async def test_the_directive_in_force_is_told_as_the_file_spells_it(client):
    nodes = [step("a"), step("b", onError="fail"), step("c", onError={"directive": "rollback"})]
    nodes += [step("d", onError="typo"), step("e", "revenexx:http-request")]
    for settings, default in (({}, "fail"), ({"storeIncomplete": True, "typo": 1}, "break")):
        told = await nodes_of(client, *nodes, edges="e.error>d", settings=settings)
        assert [told[name]["onError"] for name in "abcde"] == [default, "fail", "rollback", default, "route"]
        assert [told[name]["defaultOnError"] for name in "abcde"] == [default] * 4 + ["route"]


@pytest.mark.parametrize(
    ("retry", "waits"),
    [
        (
            {"maxAttempts": 5, "backoffSeconds": 2},
            "Up to 5 attempts. It waits 2 s, 4 s, 8 s and 16 s between them, "
            "each up to 10 % longer: 30 s in all.",
        ),
        ({"maxAttempts": 1}, "One attempt."),
        ({"maxAttempts": 2}, "Up to 2 attempts. It waits 1 s between them, up to 10 % longer."),
        ({"backoffSeconds": 0}, "Up to 3 attempts, with no wait between them."),
        ({"strategy": "fixed", "jitter": 0}, "Up to 3 attempts. It waits 1 s between them: 2 s in all."),
        (
            {"maxAttempts": 100, "jitter": 0},
            "Up to 100 attempts. It waits 1 s, 2 s, 4 s and so on up to 60 min between them: "
            "3.7 days in all.",
        ),
    ],
)
async def test_the_waits_are_spelled_out(client, retry, waits):
    assert (await nodes_of(client, post(method="PUT", retry=retry)))["a"]["steps"][""]["waits"] == waits


@pytest.mark.parametrize(
    ("keys", "facts", "words"),
    [
        ({}, (False, False, 1, 1), "Runs once, since"),
        ({"retry": {"maxAttempts": 4}}, (False, False, 1, 4), "Runs once. It is retried only after"),
        ({"reconcile": question()}, (False, False, 3, 3), "Runs once. After an attempt of unknown effect"),
        ({"idempotencyKey": "${{ run.id }}"}, (True, True, 3, 3), "Safe to repeat, since"),
        ({"idempotencyKey": "${{ run.id }}", "repeatable": False}, (False, True, 1, 1), "Runs once"),
        ({"repeatable": True}, (True, False, 3, 3), "Safe to repeat, so"),
        ({"repeatable": True, "retry": {"maxAttempts": 1}}, (True, False, 3, 1), "Safe to repeat."),
        ({"repeatable": True, "retry": {"retryOn": ["server"]}}, (True, False, 3, 3), "Safe to repeat."),
    ],
)
async def test_it_is_told_when_a_step_runs_once(client, keys, facts, words):
    own = (await nodes_of(client, post(**keys)))["a"]["steps"][""]
    assert (
        tuple(own[key] for key in ("repeatable", "repeatableByType", "defaultAttempts", "maxAttempts"))
        == facts
    )
    assert own["repeating"].startswith(words)


async def test_an_inline_step_is_told_while_it_is_half_written(client):
    undo = {"nodeSlug": "http-request", "retry": {"maxAttempts": 0}, "reconcile": {"nodeSlug": "sql"}}
    told = await nodes_of(client, step(undo=undo, confirm={}), step("b", "run-workflow"), step("c", "poll"))
    assert list(told["a"]["steps"]) == ["", "undo", "undo.reconcile"]
    keys = "takesKey", "takesConnection", "plain", "timed", "defaultTimeoutSeconds"
    steps = told["a"]["steps"][""], told["a"]["steps"]["undo"], told["b"]["steps"][""]
    assert [[each[key] for key in keys] for each in steps] == [
        [False, False, True, False, 60],
        [True, True, True, True, 60],
        [False, False, False, True, None],
    ]
    assert [(await client.node(slug))["plain"] for slug in ("sql", "poll", "merge")] == [True, False, False]


async def test_the_vocabulary_comes_from_the_code(client):
    found = await client.drafts.vocabulary()
    assert set(found["directives"]) == set(get_args(Handling))
    assert {"name": "round", "detail": "round(precision=0, method='common')"} in found["filters"]
    assert {"name": "divisibleby", "detail": "divisibleby(num)"} in found["tests"]


SCOPED = json.loads(
    definition(
        step("read-in", config={"value": "${{ secrets.SHOP }}"}, onError="route"),
        loop("each"),
        post(
            "send",
            repeatable=False,
            reconcile=question(),
            undo={"nodeSlug": "set"},
            onError={"directive": "resume"},
        ),
        step("ask", "wait-for-signal", {"name": "yes", "maxWaitSeconds": 60}),
        step("after", "poll", {"url": "http://shop.example", "until": True}),
        step("sorry"),
        step("aside", "sql", {"database": "postgres://db.example", "query": "select 1"}),
        edges="read-in>each each.item>send send>ask each.done>after read-in.error>sorry",
        vars={"shop": 1, "it's": 2},
        triggers=[{"id": "in", "type": "webhook", "public": True}],
    )
)
SCOPED["nodes"][2]["undo"]["config"] = {"value": 1}
ALWAYS = {"input", "trigger.payload", "vars.shop", 'vars["it\'s"]'}
IN_A_BUNDLE = {"item", "index", "nodes['read-in']"}
UNRECORDED = {"secrets.SHOP", "signal_url('yes')"}
ANY_NODE = {"nodes['read-in']", *(f"nodes.{node['id']}" for node in SCOPED["nodes"][1:])}


@pytest.mark.parametrize(
    ("path", "further"),
    [
        (["nodes", 0, "config", "value"], {"secrets.SHOP"}),
        (["nodes", 1, "label"], {"item", "index", *ANY_NODE}),
        (["nodes", 2, "config", "body", "new"], IN_A_BUNDLE | UNRECORDED),
        (["nodes", 2, "idempotencyKey"], IN_A_BUNDLE),
        (["nodes", 2, "onError", "output"], {"error", *IN_A_BUNDLE, *UNRECORDED}),
        (["nodes", 2, "reconcile", "output"], {"result", *IN_A_BUNDLE, *UNRECORDED}),
        (["nodes", 2, "undo", "config", "value"], {"nodes.send", *IN_A_BUNDLE, *UNRECORDED}),
        (["nodes", 3, "config", "prompt"], {"nodes.send", *IN_A_BUNDLE}),
        (["nodes", 4, "config", "until"], {"response", "nodes.each", "nodes['read-in']", "secrets.SHOP"}),
        (["nodes", 5, "config", "value"], {"error", "secrets.SHOP"}),
        (["label"], ANY_NODE),
        (["settings", "sequential"], set()),
    ],
)
async def test_each_name_that_is_offered_is_valid_there(client, path, further):
    names = [each["name"] for each in await client.drafts.names(Text(json.dumps(SCOPED)), path)]
    assert {name for name in names if not name.startswith(("run.", "error.", "state"))} == ALWAYS | further
    assert ("error.code" in names, "run.id" in names) == ("error" in further, path[0] != "settings")
    data = part = copy.deepcopy(SCOPED)
    for key in path[:-1]:
        part = part.setdefault(key, {}) if isinstance(part, dict) else part[key]
    part[path[-1]] = f"${{{{ [{', '.join(names)}] }}}}"
    assert (await client.validate(Text(json.dumps(data))))["problems"] == []

    data["nodes"].append({"id": "broken"})
    data["edges"] += [{"from": "ask", "to": "send"}, {"from": "gone", "to": "ask"}]
    despite = [each["name"] for each in await client.drafts.names(Text(json.dumps(data)), path)]
    assert set(despite) - {"nodes.broken"} == set(names)


async def test_no_name_is_offered_where_no_expression_may_stand(client):
    paths = [["vars", "shop"], ["name"], [], ["nodes"], ["nodes", 9, "config", "url"], ["edges", 0, "to"]]
    paths += [["nodes", 2, *keys] for keys in ([], ["retry", "jitter"], ["config"], ["label"], ["found"])]
    paths += [["nodes", 6, "config", "query"], ["nodes", 1, "config", "collect"], ["triggers", 0, "id"]]
    for path in paths:
        assert await client.drafts.names(Text(json.dumps(SCOPED)), path) == [], path
    [only] = await client.drafts.names(Text(json.dumps(SCOPED)), ["triggers", 0, "deliveryId"])
    assert only["name"] == "trigger.payload"


async def test_the_secrets_of_the_server_are_not_listed(client, monkeypatch):
    monkeypatch.setenv("MULLIGAN_SECRET_SHOP", "a-made-up-token")
    names = await client.drafts.names(Text(definition()), ["nodes", 0, "config", "value"])
    assert [each["name"] for each in names if "secret" in each["name"]] == ["secrets"]
