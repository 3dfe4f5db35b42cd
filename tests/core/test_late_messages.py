"""The messages between streams may be lost, repeated, or overtaken by later ones."""

from dataclasses import replace
from random import Random
from unittest.mock import patch

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core import machine
from mulligan.core.attempts import Emit, Fail
from mulligan.core.failure import Failure
from mulligan.core.values import NULL
from tests.core.crowd import Posted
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
    story.give(c.Admit(workflow="flow", run="first", last_succeeded_at=None, asked_seq=1))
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


def sent(story, kind):
    """Those that are on their way, which now get lost."""
    found = [each for box in story.post.values() for each in box if isinstance(each, kind)]
    story.post.clear()
    return found


def arrive(story, *commands):
    for command in commands:
        story.post[command.stream].append(command)
        story.hand_over(Random(0))


def test_an_admission_for_an_earlier_turn_gives_no_place_to_a_run_that_has_rested_since():
    story = Posted()
    nodes = {"pause": {"nodeSlug": "wait", "config": {"seconds": 1}}, "book": {}}
    run = story.start(story.record(definition(nodes, "pause > book", settings={"concurrency": 1})))
    arrive(story, *sent(story, c.Enlist))
    [admit] = sent(story, c.Admit)
    arrive(story, admit)
    story.wait(1)
    arrive(story, admit)
    assert (run.status, story.executing) == ("queued", {})


def test_a_late_grant_does_not_make_a_key_ignore_the_release_that_its_run_waits_for():
    story = Posted()
    nodes = {name: {"nodeSlug": "skip-seen", "config": {"key": "a"}} for name in ("one", "two")}
    story.deploy(definition(nodes | {"book": {}}, "one.new > two.new > book"))
    story.order(c.Fire, run="run")
    grants = []
    for _ in nodes:
        arrive(story, *sent(story, c.ChangeClaim))
        grants += sent(story, c.AnswerClaim)
        arrive(story, grants[-1])
    story.order(c.CancelRun, run="run")
    releases = sent(story, c.ChangeClaim)
    arrive(story, grants[0])
    arrive(story, *sent(story, c.ChangeClaim), *releases)
    arrive(story, *sent(story, c.AnswerClaim))
    assert story.states["run"].status == "cancelled"
