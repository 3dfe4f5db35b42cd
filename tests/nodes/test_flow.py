import pytest

from mulligan.core.attempts import Call, Direct, Emit, Sleep
from mulligan.core.plan import AutoComplete
from mulligan.core.values import Elements, Fields, Inline, Rows, Stored, literal
from mulligan.nodes.catalog import Catalog
from tests.support.nodes import NodeBench, run_node


@pytest.mark.parametrize(
    ("data", "port"),
    [(each, "match") for each in (True, 1, "true", "a@b.example", [0])]
    + [(each, "noMatch") for each in (False, 0, None, "", "false", " FALSE ", [], {})],
)
async def test_check_passes_its_input_to_one_port(data, port):
    result = await run_node("check", {"condition": "${{ input }}"}, data)
    assert (result.port, result.output, result.config) == (port, data, {"condition": port == "match"})


@pytest.mark.parametrize(
    ("condition", "data"), [("${{ input }} > 3", 2), ("${{ input }}", "no"), ("${{ input }}", "0")]
)
async def test_doubtful_text_is_not_taken_for_true(condition, data):
    error = (await run_node("check", {"condition": condition}, data)).error
    assert (error.kind, error.code) == ("data", "BAD_CONDITION")


async def test_an_input_is_passed_on_unread():
    value = Stored("never/read", 10**7)
    assert (await run_node("check", {"condition": True}, value)).outcome == Emit(value, "match")


@pytest.mark.parametrize(("data", "port"), [(None, "empty"), ({"n": 9}, "large"), ({"n": 1}, "default")])
async def test_switch_evaluates_only_up_to_the_first_true_case(data, port):
    cases = {"empty": "${{ input is none }}", "large": "${{ input.n > 5 }}", "also": "${{ input.n > 6 }}"}
    assert (await run_node("switch", {"cases": cases}, data)).port == port


@pytest.mark.parametrize(
    ("slug", "config", "path"),
    [
        ("check", {"condition": "input.n > 1"}, ("condition",)),
        ("switch", {"cases": {"error": True}}, ("cases", "error")),
        ("switch", {"cases": "${{ input }}"}, ("cases",)),
        ("for-each", {"items": "input.rows"}, ("items",)),
    ],
)
def test_mistakes_are_found_before_a_run(slug, config, path):
    assert [finding.path for finding in Catalog().get(slug).check(config)] == [path]


async def test_a_merge_of_large_branches_is_stored():
    result = await run_node("merge", {}, Fields({name: literal(name * 60_000) for name in "ab"}))
    assert isinstance(result.outcome.output, Stored)
    assert result.output == {"a": "a" * 60_000, "b": "b" * 60_000}


async def test_wait_sleeps_for_seconds_or_until_a_time_with_a_zone():
    async with NodeBench(clock=lambda: 1_000_000) as bench:
        assert (await bench.run("wait", {"seconds": 1.5})).outcome == Sleep(2_500_000)
        assert (await bench.run("wait", {"until": "1970-01-01T01:00:05+01:00"})).outcome == Sleep(5_000_000)
        assert "timezone" in (await bench.run("wait", {"until": "2027-01-01T00:00"})).error.message
        assert "either" in (await bench.run("wait", {})).error.message


async def test_a_small_list_stays_in_the_event_and_a_large_one_becomes_rows():
    async with NodeBench() as bench:
        small = await bench.run("for-each", {"items": [1, {"a": 2}], "collect": "push"})
        assert small.outcome.items == Elements((Inline("1"), Inline('{"a":2}')))
        assert small.outcome.wait_for_parked
        large = await bench.run("for-each", {"items": "${{ input }}"}, list(range(30_000)))
        assert isinstance(large.outcome.items, Rows)
        assert (list(large.items), large.outcome.wait_for_parked) == (list(range(30_000)), False)


async def test_a_row_set_is_looped_over_unread():
    rows = Rows("never/read", 0, 10**9)
    result = await run_node("for-each", {"items": "${{ input.rows }}"}, Fields({"rows": rows}))
    assert result.outcome.items == rows


@pytest.mark.parametrize(("data", "words"), [("abc", "text"), (None, "null"), ({"rows": []}, "fields: rows")])
async def test_items_that_are_no_list_are_a_data_failure(data, words):
    error = (await run_node("for-each", {"items": "${{ input }}"}, data)).error
    assert error.kind == "data"
    assert words in error.message


async def test_a_stop_whose_message_cannot_be_made_still_fails_its_run():
    stopped = await run_node("stop-and-error", {"message": "${{ input.missing }}"}, {})
    assert (stopped.error.kind, stopped.outcome.stops_run) == ("data", True)


async def test_throw_fails_its_step_and_stop_and_error_its_run():
    thrown = await run_node("throw", {"message": "bad ${{ input }}", "kind": "server", "code": 42}, 1)
    assert (thrown.error.kind, thrown.error.code, thrown.error.message) == ("server", "42", "bad 1")
    stopped = await run_node("revenexx:stop-and-error", {"message": "no feed"})
    assert (stopped.error.kind, stopped.outcome.stops_run, thrown.outcome.stops_run) == (
        "stopped",
        True,
        False,
    )
    assert thrown.error.effect == stopped.error.effect == "none"


@pytest.mark.parametrize(
    ("slug", "config", "outcome"),
    [
        ("rollback", {}, Direct("rollback")),
        ("commit", {}, Direct("commit")),
        ("ignore", {}, Direct("ignore")),
        ("resume", {}, Direct("resume", Inline("null"))),
        ("resume", {"output": "${{ input }}"}, Direct("resume", Inline("7"))),
        ("break", {}, Direct("break")),
        ("break", {"autoComplete": {}}, Direct("break", None, AutoComplete())),
        ("run-workflow", {"name": "child"}, Call("child", Inline("7"))),
        ("run-workflow", {"name": "child", "input": None}, Call("child", Inline("null"))),
    ],
)
async def test_directives_and_calls_are_left_to_the_core(slug, config, outcome):
    assert (await run_node(slug, config, 7)).outcome == outcome


async def test_a_child_gets_no_more_than_a_run_may():
    assert (
        "10 MB"
        in (await run_node("run-workflow", {"name": "child"}, Stored("a/b", 11 * 2**20))).error.message
    )
