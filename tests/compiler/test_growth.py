import pytest

from tests.compiler.definitions import definition, problems_of, step

CHECK = ("check", {"condition": "${{ input }}"})
SWITCH = ("switch", {"cases": {"one": "${{ input }}"}})


def diamonds(count, top=("set",), ports=("", ""), bottom=None, name="d"):
    """Nodes and edges from NAME0 to NAME<count>."""
    nodes, edges = [step(f"{name}{count}")], ""
    for at in range(count):
        here, then = f"{name}{at}", f"{name}{at + 1}"
        nodes += [step(here, *top), step(f"{here}l"), step(f"{here}r")]
        if bottom:
            nodes.append(step(f"{here}m", *bottom))
            edges, then = f"{edges} {here}m>{then}", f"{here}m"
        edges += f" {here}{ports[0]}>{here}l {here}{ports[1]}>{here}r {here}l>{then} {here}r>{then}"
    return nodes, edges


def problems(graph, *more, edges=""):
    return problems_of(definition(*graph[0], *more, edges=f"{graph[1]} {edges}"))


def test_thirty_diamonds_with_no_merge_are_refused_with_the_cause():
    [problem] = problems(diamonds(30))
    assert problem.severity == "error"
    assert "node 'd0'" in problem.message
    assert "4,294,967,293 steps, past the limit of 10,000" in problem.message
    assert "merge, beginning before 'd1'" in problem.suggestion


@pytest.mark.parametrize(
    "graph",
    [
        diamonds(11),
        diamonds(30, bottom=("merge", {})),
        diamonds(30, CHECK, (".match", ".noMatch")),
        diamonds(30, SWITCH, (".one", ".default")),
    ],
)
def test_merges_and_exclusive_ports_do_not_multiply(graph):
    assert not problems(graph)


@pytest.mark.parametrize(
    ("before", "port"),
    [
        (step("a", *CHECK), "match"),
        (step("a", "for-each", {"items": [1]}), "item"),
        (step("a", onError="route"), "error"),
    ],
)
def test_diamonds_are_refused_wherever_they_stand(before, port):
    assert [each.severity for each in problems(diamonds(30), before, edges=f"a.{port}>d0")] == ["error"]


@pytest.mark.parametrize(
    ("count", "between", "port"),
    [(8, step("a", "for-each", {"items": [1]}), "item"), (11, step("a", "merge", {}), "out")],
)
def test_steps_multiply_into_a_loop_and_add_up_after_a_merge(count, between, port):
    nodes, edges = diamonds(count, name="e")
    found = problems(diamonds(count), between, *nodes, edges=f"{edges} d{count}>a a.{port}>e0")
    assert [each.severity for each in found if "10,000" in each.message] == ["error"]


def test_growth_that_depends_on_conditions_is_a_warning():
    [problem] = problems(diamonds(30, CHECK, (".match", ".match")))
    assert (problem.severity, "can multiply" in problem.message) == ("warning", True)


def call(name="call", workflow="w"):
    return step(name, "run-workflow", {"name": workflow})


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [
        ([call(), call("again")], ""),
        ([step(), call(workflow="${{ run.workflow }}")], "a>call"),
        ([step("a", *CHECK), call(), call("again")], "a.match>call a.noMatch>again"),
        ([step("a", "for-each", {"items": []}), step("b"), call()], "a.item>b a.done>call"),
    ],
)
def test_a_workflow_that_always_calls_itself_is_refused(nodes, edges):
    [problem] = problems_of(definition(*nodes, edges=edges))
    assert (problem.severity, "node 'call' calls this workflow itself" in problem.message) == ("error", True)


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [
        ([call(workflow="other")], ""),
        ([step("a", *CHECK), call()], "a.match>call"),
        ([step("a", "for-each", {"items": "${{ input }}"}), call()], "a.item>call"),
        ([step(onError="ignore"), call()], "a>call"),
        ([step(onError="route"), call()], "a.error>call"),
    ],
)
def test_a_workflow_may_call_itself_where_that_can_end(nodes, edges):
    assert not problems_of(definition(*nodes, edges=edges))


def test_a_sequential_workflow_that_calls_itself_cannot_grow_and_is_warned_of():
    [problem] = problems_of(definition(call(), settings={"sequential": True}))
    assert (problem.severity, "the step will fail" in problem.message) == ("warning", True)
