"""Questions beside corrections, cancels and `retry`. The transcripts have their plain course."""

import json
from dataclasses import replace

import pytest

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.attempts import Answer, Emit, Fail
from mulligan.core.clock import after
from mulligan.core.failure import Failure
from mulligan.core.run.tasks import task_for
from mulligan.core.values import NULL, literal
from tests.core.test_traffic import BUSY, DOWN, OK, World
from tests.support.story import Story, definition

NO = Answer(NULL, None)
BAD = Fail(Failure("data", "BAD", "it is wrong", "none"))
CONFIG = {"at": "https://shop", "order": "${{ input }}"}
QUESTION = {"nodeSlug": "test:work", "config": CONFIG, "found": "${{ result }}"}
CHARGE = {"nodeSlug": "test:once", "config": CONFIG, "reconcile": QUESTION}


def beside_a_record(story):
    each = {"nodeSlug": "for-each", "config": {"items": ["old"]}}
    config = {**CONFIG, "order": "${{ item }} ${{ input }}"}
    charge = {**CHARGE, "config": config, "reconcile": {**QUESTION, "config": config}}
    nodes = {"each": each, "note": {"onError": "break"}, "charge": charge}
    return story.start(story.record(definition(nodes, "each.item > note, each.item > charge")))


def correct_the_item(story, run):
    records = tuple(map(c.Seen, run.records))
    assert not story.order(c.ResumeRecords, run=run.id, records=records, item=literal("new"), seen=run.seq)


@pytest.mark.parametrize("in_flight", [True, False])
def test_a_question_is_about_what_was_sent_though_the_item_has_been_corrected(in_flight):
    story = Story()
    run = beside_a_record(story)
    note, charge = sorted(story.executing)
    story.end(*note, BAD)
    if in_flight:
        correct_the_item(story, run)
    story.end(*charge, DOWN)
    if not in_flight:
        correct_the_item(story, run)
    story.wait(30)
    story.end(*charge, NO)
    story.wait(2)
    requests = [
        (type(event.body), '"old old"' in event.body.config.json)
        for event in story.histories[run.id]
        if isinstance(event.body, e.AttemptStarted | e.QuestionAsked) and event.body.node == "charge"
    ]
    assert requests == [(e.AttemptStarted, True), (e.QuestionAsked, True), (e.AttemptStarted, False)]


def test_a_step_that_was_got_ready_with_the_old_item_is_got_ready_anew():
    world = World(lambda now, step: BAD if step.node.id == "note" and now < 1 else OK)
    world.order(c.SetHeld, workflow="", name="https://shop", held=True)
    run = beside_a_record(world)
    world.wait(2)
    [charge] = [step for step in run.open.values() if step.held]
    ticket = charge.ticket
    correct_the_item(world, run)
    assert (charge.ticket > ticket, task_for(run, charge).item) == (True, literal("new"))
    world.order(c.SetHeld, workflow="", name="https://shop", held=False)
    world.wait(2)
    assert run.status == "succeeded"


@pytest.mark.parametrize("cancel_seconds", [10, 40])
@pytest.mark.parametrize(("wait_seconds", "questions"), [(20, 3), (86_400, 1)])
def test_a_run_that_stops_does_not_wait_long_to_ask_once_more(cancel_seconds, wait_seconds, questions):
    world = World(lambda now, step: replace(BUSY, retry_after_seconds=wait_seconds) if step.asks else DOWN)
    run = world.feed(1, **CHARGE)
    world.wait(cancel_seconds)
    world.order(c.CancelRun, run=run.id)
    world.wait(80)
    assert (run.status, len(world.bodies(e.QuestionAsked))) == ("cancelled", questions)
    world.order(c.ResumeRun, run=run.id, seen_pass=1)
    world.wait(80)
    assert len(world.times(DOWN)) == 1


@pytest.mark.parametrize(
    ("keys", "attempts"),
    [({}, 3), ({"retry": {"maxAttempts": 5}}, 5), ({"retry": {"retryOn": ["server"]}}, 1)],
)
def test_a_write_that_did_not_happen_is_tried_again_unless_retry_leaves_out_its_kind(keys, attempts):
    in_doubt = Fail(replace(BAD.error, effect="unknown"))
    world = World(lambda now, step: NO if step.asks else in_doubt)
    world.feed(1, **CHARGE, **keys)
    world.wait(1000)
    assert len(world.times(in_doubt)) == attempts


UNASKED = {"nodeSlug": "test:once", "config": CONFIG}
YES = Answer(NULL, literal("found"))


def left_in_doubt(node, on_error, answer, **keys):
    """Until the hundredth second its question fails. The plan to resume on has a question."""
    world = World(lambda now, step: (BAD if now < 100 else answer) if step.asks else DOWN if now < 1 else OK)
    run = world.start(world.record(definition({"charge": {**node, "onError": on_error}}, **keys)))
    world.wait(100)
    assert run.finished
    return world, run, world.record(definition({"charge": {**CHARGE, "onError": on_error}}, **keys))


def writes(world):
    return len(world.bodies(e.AttemptStarted, "run"))


@pytest.mark.parametrize("node", [CHARGE, UNASKED])
@pytest.mark.parametrize("on_error", ["fail", "break"])
@pytest.mark.parametrize(("answer", "sent"), [(YES, 1), (NO, 2)])
def test_a_resume_asks_first_and_takes_no_force(node, on_error, answer, sent):
    world, run, plan = left_in_doubt(node, on_error, answer)
    assert not world.order(c.ResumeRun, run=run.id, seen_pass=1, revision=plan.revision)
    world.wait(10)
    assert (run.status, writes(world), len(world.bodies(e.QuestionAnswered))) == ("succeeded", sent, 1)


@pytest.mark.parametrize("on_error", ["fail", "break"])
@pytest.mark.parametrize(("keys", "sent"), [({"force": True}, 2), ({"output": NULL}, 1)])
def test_force_and_a_supplied_output_ask_nothing(on_error, keys, sent):
    world, run, _ = left_in_doubt(CHARGE, on_error, YES)
    assert not world.order(c.ResumeRun, run=run.id, seen_pass=1, **keys)
    world.wait(10)
    assert (run.status, writes(world), world.bodies(e.QuestionAnswered)) == ("succeeded", sent, [])


@pytest.mark.parametrize("on_error", ["fail", "break"])
def test_an_edit_or_a_revision_with_no_question_takes_force(on_error):
    world, run, _ = left_in_doubt(CHARGE, on_error, YES)
    unasked = world.record(definition({"charge": UNASKED}))
    for keys in ({"input": literal("new")}, {"revision": unasked.revision}):
        assert world.order(c.ResumeRun, run=run.id, seen_pass=1, **keys).code == "needs-force"


def test_a_question_that_is_added_later_waits_for_a_request_that_got_no_answer():
    story = Story()
    run = story.start(story.record(definition({"charge": {**UNASKED, "timeoutSeconds": 60}})))
    story.crash()
    plan = story.record(definition({"charge": CHARGE}))
    story.order(c.ResumeRun, run=run.id, seen_pass=1, revision=plan.revision)
    assert [body.due_at for body in story.bodies(e.QuestionScheduled)] == [after(run.started_at, 90)]


def test_a_question_that_waited_in_line_for_its_run_is_no_licence_to_send():
    world, run, plan = left_in_doubt(CHARGE, "fail", YES, settings={"sequential": True})
    world.answer_seconds = 20
    world.start(plan, run="ahead")
    world.order(c.ResumeRun, run=run.id, seen_pass=1)
    assert run.status == "queued"
    world.order(c.CancelRun, run=run.id)
    world.wait(100)
    assert run.status == "cancelled"
    unasked = world.record(definition({"charge": UNASKED}, settings={"sequential": True}))
    world.order(c.ResumeRun, run=run.id, seen_pass=2, revision=unasked.revision)
    world.wait(100)
    assert [stream for _, stream, _, outcome in world.requests if outcome in (OK, DOWN)] == ["run", "ahead"]


def beside_another_branch(story):
    config = {**CONFIG, "order": "${{ nodes.alias | default('plain') }}"}
    charge = {**CHARGE, "config": config, "reconcile": {**QUESTION, "config": config}}
    nodes = {"start": {"nodeSlug": "set", "config": {"value": 1}}, "alias": {}, "charge": charge}
    return story.start(story.record(definition(nodes, "start > alias, start > charge")))


def orders(story):
    requests = story.bodies(e.AttemptStarted | e.QuestionAsked)
    return [json.loads(body.config.json)["order"] for body in requests if body.node == "charge"]


def test_a_question_is_about_what_was_sent_though_another_branch_has_moved_on():
    story = Story()
    beside_another_branch(story)
    alias, charge = sorted(story.executing)
    story.end(*charge, DOWN)
    story.end(*alias, Emit(literal("alias")))
    story.wait(30)
    story.end(*charge, NO)
    story.wait(2)
    assert orders(story) == ["plain", "plain", "alias"]


def test_an_attempt_is_got_ready_anew_if_another_branch_moves_on_before_it_starts():
    class Slow(Story):
        def start_attempt(self, run, step, prepared, **how):
            if step.node.id == "charge" and "alias" not in run.root.outputs:
                super(Story, self).end(*min(self.executing), Emit(literal("alias")))
            super().start_attempt(run, step, prepared, **how)

    story = Slow()
    beside_another_branch(story)
    story.end(*min(story.executing), DOWN)
    story.wait(30)
    assert orders(story) == ["alias", "alias"]


@pytest.mark.parametrize("on_error", ["fail", "break"])
@pytest.mark.parametrize("second", [BAD, DOWN])
def test_a_no_about_an_edited_write_leaves_the_doubt_about_the_first(on_error, second):
    world, run, _ = left_in_doubt({**CHARGE, "retry": {"maxAttempts": 1}}, on_error, NO)
    world.answer = lambda now, step: NO if step.asks else second
    assert not world.order(c.ResumeRun, run=run.id, seen_pass=1, force=True, input=literal("new"))
    world.wait(100)
    assert (run.finished, len(world.bodies(e.QuestionAnswered))) == (True, second is DOWN)
    for keys in ({}, {"input": NULL}):
        assert world.order(c.ResumeRun, run=run.id, seen_pass=2, **keys).code == "needs-force"


def test_a_no_about_a_write_that_was_forced_unchanged_takes_all_doubt_away():
    world, run, _ = left_in_doubt({**CHARGE, "retry": {"maxAttempts": 1}}, "fail", NO)
    world.answer = lambda now, step: NO if step.asks else DOWN
    world.order(c.ResumeRun, run=run.id, seen_pass=1, force=True)
    world.wait(100)
    assert (run.status, run.error.effect) == ("failed", "none")


def test_after_a_rollback_the_refusal_says_why_nothing_is_asked():
    world = World(lambda now, step: BAD if step.asks else DOWN if step.node.id == "charge" else OK)
    nodes = {
        "reserve": {"config": CONFIG, "undo": {"nodeSlug": "test:work", "config": CONFIG}},
        "charge": CHARGE,
    }
    run = world.start(world.record(definition(nodes, "reserve > charge")))
    world.wait(100)
    refusal = world.order(c.ResumeRun, run=run.id, seen_pass=1)
    assert "start over, so its `reconcile` cannot settle that" in refusal.message
