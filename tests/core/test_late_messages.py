"""The messages between streams may be lost, repeated, or overtaken by later ones."""

from dataclasses import replace
from unittest.mock import patch

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core import machine
from mulligan.core.attempts import Emit, Fail
from mulligan.core.failure import Failure
from mulligan.core.values import NULL
from tests.support.story import Story, definition


def parent_and_child(child_nodes, **call):
    story = Story()
    story.deploy(definition(child_nodes, name="child"))
    nodes = {"call": {"nodeSlug": "run-workflow", "config": {"name": "child"}, **call}}
    story.start(story.record(definition(nodes)))
    [requested] = story.bodies(e.ChildRequested)
    return story, story.states[requested.child]


def message(child, attempt, **wishes):
    parent = replace(child.start.parent, attempt=attempt)
    return c.CallChild(workflow="child", run=child.id, parent=parent, payload=NULL, **wishes)


def test_a_late_cancel_for_an_earlier_attempt_leaves_the_continued_child_alone():
    story, child = parent_and_child({"fetch": {}}, timeoutSeconds=5, retry={"backoffSeconds": 0})
    story.wait(5)
    assert (child.status, child.passes) == ("running", 2)
    story.give(message(child, attempt=1, cancel=True))
    assert (child.status, child.passes) == ("running", 2)
    assert len(story.bodies(e.CancelRequested)) == 1


def test_a_late_admission_lets_no_resumed_run_jump_the_line():
    story = Story()
    plan = story.deploy(definition({"fetch": {}}, settings={"sequential": True}))
    first, second = story.start(plan, run="first"), story.start(plan, run="second")
    story.order(c.CancelRun, run="first")
    story.order(c.ResumeRun, run="first", seen_pass=1)
    story.give(c.Admit(workflow="flow", run="first", last_succeeded_at=None))
    assert (first.status, second.status) == ("queued", "running")
    story.end("second", 1, Emit(NULL))
    assert first.status == "running"


def test_calling_afresh_takes_force_while_the_last_child_may_yet_run_a_once_only_step():
    story = Story()
    story.deploy(definition({"post": {"nodeSlug": "test:once", "onError": "break"}}, name="child"))
    nodes = {"call": {"nodeSlug": "run-workflow", "config": {"name": "child"}}, "end": {"nodeSlug": "throw"}}
    story.start(story.record(definition(nodes, "call > end")))
    [requested] = story.bodies(e.ChildRequested)
    story.end(requested.child, 1, Fail(Failure("connection", "REFUSED", "nobody listens", "none")))
    assert story.states[requested.child].status == "warning"
    refusal = story.order(c.ResumeRun, run="run", seen_pass=1, from_node="call")
    assert refusal.code == "needs-force"


def times_asked(story, seconds, all_calls=0):
    """How often the parent repeats its call in so long, beside so many calls of other runs."""
    asked, real = [], machine.decide

    def decide(state, request, moment):
        if isinstance(request, c.CallChild):
            asked.append(request)
        return real(state, request, replace(moment, all_calls=all_calls))

    with patch.object(machine, "decide", decide):
        story.wait(seconds)
    return len(asked)


def test_a_parent_asks_less_often_the_longer_its_child_takes():
    story, _ = parent_and_child({"fetch": {}})
    assert times_asked(story, 100) == 5
    story.wait(86_400)
    assert times_asked(story, 6000) == 10


def test_many_parents_of_one_child_each_ask_200_times_a_second_between_them():
    story, _ = parent_and_child({"fetch": {}})
    assert times_asked(story, 1020, all_calls=40_000) * 40_000 == 200 * 1200
