"""Questions beside corrections, cancels and `retry`. The transcripts have their plain course."""

from dataclasses import replace

import pytest

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.attempts import Answer, Fail
from mulligan.core.failure import Failure
from mulligan.core.run.tasks import task_for
from mulligan.core.values import NULL, literal
from tests.core.test_traffic import BUSY, DOWN, OK, World
from tests.support.story import Story, definition

NO = Answer(NULL, None)
BAD = Fail(Failure("data", "BAD", "it is wrong", "none"))
CONFIG = {"at": "https://shop", "order": "${{ item }} ${{ input }}"}
QUESTION = {"nodeSlug": "test:work", "config": CONFIG, "found": "${{ result }}"}
CHARGE = {"nodeSlug": "test:once", "config": CONFIG, "reconcile": QUESTION}


def beside_a_record(story):
    each = {"nodeSlug": "for-each", "config": {"items": ["old"]}}
    nodes = {"each": each, "note": {"onError": "break"}, "charge": CHARGE}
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
