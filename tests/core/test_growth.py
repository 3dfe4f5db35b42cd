"""A run that multiplies is stopped, and told why."""

from unittest.mock import patch

import pytest

from mulligan.core import events as e
from mulligan.core.run import growth
from tests.support.story import Story, definition

SET = {"nodeSlug": "set", "config": {"value": 1}}
LOOP = {"nodeSlug": "for-each", "config": {"items": [1, 2, 3]}}


def diamonds(count, name, join=SET):
    """The nodes and edges from `NAME0` to `NAMEcount`."""
    nodes, edges = {f"{name}0": SET}, []
    for at in range(count):
        nodes |= {f"{name}{at}l": SET, f"{name}{at}r": SET, f"{name}{at + 1}": join}
        edges += [f"{name}{at} > {name}{at}{side} > {name}{at + 1}" for side in "lr"]
    return nodes, ", ".join(edges)


def played(nodes, edges):
    story = Story()
    plan = story.record(definition(nodes, edges))
    with patch.object(growth, "MAX_STEPS_PER_BUNDLE", 100):
        return story.start(plan), story


@pytest.mark.parametrize("on_error", ["fail", "ignore"])
def test_paths_that_never_merge_fail_the_run_before_the_limit_of_steps_have_run(on_error):
    nodes, edges = diamonds(8, "a")
    run, story = played({name: {**node, "onError": on_error} for name, node in nodes.items()}, edges)
    assert (run.status, run.error.code) == ("failed", "TOO_MANY_STEPS")
    assert "`merge`" in run.error.message
    assert len(story.bodies(e.AttemptStarted)) <= 100


def test_the_paths_before_a_loop_multiply_with_those_inside_it():
    (outer, before), (inner, inside) = diamonds(3, "a"), diamonds(3, "b")
    run, _ = played({**outer, "each": LOOP, **inner}, f"{before}, a3 > each, each.item > b0, {inside}")
    assert (run.status, run.error.code) == ("failed", "TOO_MANY_STEPS")


def test_merges_and_bundles_do_not_multiply():
    nodes, edges = diamonds(20, "a", join={"nodeSlug": "merge"})
    run, story = played({"each": LOOP, **nodes}, f"each.item > a0, {edges}")
    assert run.status == "succeeded"
    assert len(story.bodies(e.AttemptStarted)) == 1 + 3 * 61
