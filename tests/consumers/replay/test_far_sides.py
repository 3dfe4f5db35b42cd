"""A changed definition against a run that waited for its far side, or asked it."""

import asyncio

from mulligan.consumers.replay.snapshot import snapshot
from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.attempts import Answer
from mulligan.core.values import literal
from mulligan.operations.answers.values import LISTED_BYTES, Values
from mulligan.operations.replay.snapshots import run_then
from tests.consumers.replay.test_trials import OK, kinds, tried
from tests.consumers.replay.weather import BANK, BUSY, GATEWAY, REFUSED, SHOP, UNCLEAR, connect
from tests.support.stored import histories_of, records_of
from tests.support.story import Story, definition

LOOP = "each.item > send"
FOUND = Answer(literal({"ids": [7]}), literal({"ids": [7]}))


def run(nodes, edges="", *outcomes, story=None):
    """Each outcome goes to the next attempt or question, whenever that comes."""
    story = story or Story()
    story.start(story.record(definition(nodes, edges)))
    for outcome in outcomes:
        until_sent(story)
        story.end(*next(iter(story.executing)), outcome)
    return story


def until_sent(story):
    for _ in range(1000):
        if story.executing:
            return
        story.wait(0.5)
    raise AssertionError("nothing is sent")


def feed(**send):
    each = {"nodeSlug": "for-each", "config": {"items": [0, 1, 2, 3]}}
    return {"each": each, "send": {"config": {"at": SHOP}, "onError": "break", **send}}


def feed_through_an_outage():
    """The first row is parked and the second held. The third is started to probe, and then the fourth."""
    story = run(feed(), LOOP, *[GATEWAY] * 6, OK, OK, OK, OK)
    assert [body.actor for body in story.bodies(e.RunResumed)] == ["engine"]
    assert story.states["run"].status == "succeeded"
    return story


def asking(**question):
    reconcile = {"nodeSlug": "test:work", "config": {"at": BANK}, "found": "${{ result.ids | length > 0 }}"}
    return {"pay": {"nodeSlug": "test:once", "config": {"at": BANK}, "reconcile": reconcile | question}}


def steps_after(story, kind):
    event = next(event for event in story.histories["run"] if isinstance(event.body, kind))
    found = asyncio.run(snapshot(histories_of(records_of(story.events)), "run", event.seq))
    return run_then(found, event.seq, Values(story.payloads, LISTED_BYTES))["steps"]


def test_a_change_that_the_outage_does_not_touch_shows_only_itself():
    nodes = feed() | {"note": {"nodeSlug": "set", "config": {"value": 1}}}
    found = tried(feed_through_an_outage(), nodes, f"{LOOP}, each.done > note")
    assert (found["status"], kinds(found)) == ("succeeded", [("added", "note")])
    assert [(each["actor"], each["refusal"]) for each in found["orders"]] == [("engine", None)]


def test_a_step_that_would_not_wait_gets_no_answer_from_after_the_outage():
    stop = tried(feed_through_an_outage(), feed(onOutage="proceed"), LOOP)["stopped"]
    assert (stop["bundle"], f"would not wait for {SHOP}" in stop["why"]) == ([1], True)


def test_a_step_that_now_runs_once_is_not_excused_an_attempt_of_unknown_effect():
    story = Story()
    connect(story)
    nodes = {"send": {"connection": "shop", "retry": {"maxAttempts": 1}}}
    run(nodes, "", GATEWAY, OK, story=story)
    assert tried(story, nodes)["same"]
    found = tried(story, {"send": nodes["send"] | {"repeatable": False}})
    assert (found["status"], found["reason"]["code"]) == ("failed", "HTTP_503")


def test_a_rate_limit_is_excused_only_while_the_step_retries_on_it():
    story = run(feed(retry={"maxAttempts": 1}), LOOP, OK, BUSY, OK, OK, OK)
    assert tried(story, feed(retry={"maxAttempts": 1}), LOOP)["same"]
    found = tried(story, feed(retry={"maxAttempts": 1, "retryOn": ["server"]}), LOOP)
    assert (found["status"], kinds(found)[0]) == ("warning", ("ending", "send", 1))


def test_more_attempts_do_not_help_a_step_that_was_given_up():
    story = Story()
    connect(story, max_hold_seconds=2)
    run({"send": {"connection": "shop", "retry": {"maxAttempts": 1}}}, "", REFUSED, REFUSED, story=story)
    story.wait(2)
    found = tried(story, {"send": {"connection": "shop", "retry": {"maxAttempts": 9}}})
    assert (found["same"], found["reason"]["code"]) == (True, "FAR_SIDE_DOWN")


def test_a_step_that_was_held_until_a_cancel_would_be_sent_to_another_far_side():
    story = Story()
    story.order(c.SetHeld, workflow="", name=SHOP, held=True)
    run({"send": {"config": {"at": SHOP}}}, story=story)
    story.order(c.CancelRun, run="run")
    assert tried(story, {"send": {"config": {"at": SHOP, "page": 2}}})["same"]
    assert tried(story, {"send": {"config": {"at": BANK}}})["stopped"]["request"]["config"] == {"at": BANK}


def test_a_connection_that_was_unknown_is_unknown_again_though_it_is_deployed_now():
    nodes = {"send": {"connection": "shop"}}
    story = run(nodes)
    story.wait(60)
    connect(story)
    found = tried(story, nodes)
    assert (found["same"], found["reason"]["code"]) == (True, "UNKNOWN_CONNECTION")


def test_another_output_and_another_found_read_the_recorded_answer_anew():
    story = run(asking(), "", GATEWAY, FOUND)
    assert tried(story, asking(output="${{ result.ids[0] }}"))["outputs"] == {"pay": 7}
    stop = tried(story, asking(found="${{ 8 in result.ids }}"))["stopped"]
    assert (stop["question"], stop["attempt"]) == (False, 2)
    assert tried(story, asking(found="${{ result.ids }}"))["reason"]["effect"] == "unknown"


def test_a_found_that_reads_a_secret_is_not_guessed():
    story = run(asking(), "", GATEWAY, FOUND)
    assert "masked" in tried(story, asking(found="${{ secrets.ID in result.ids }}"))["stopped"]["why"]


def test_a_changed_question_is_a_changed_request():
    found = tried(run(asking(), "", GATEWAY, FOUND), asking(config={"at": SHOP}))
    [difference] = found["differences"]
    assert (difference["question"], difference["changed"]) == (True, ["config.at"])
    assert (found["stopped"]["question"], found["stopped"]["attempt"]) == (True, 1)


def test_a_new_reconcile_stops_at_its_question_and_one_that_is_gone_leaves_the_doubt():
    plain = {"pay": {"nodeSlug": "test:once", "config": {"at": BANK}}}
    stop = tried(run(plain, "", GATEWAY), asking())["stopped"]
    assert (stop["question"], stop["request"]["config"]) == (True, {"at": BANK})
    assert tried(run(asking(), "", GATEWAY, FOUND), plain)["reason"]["effect"] == "unknown"


def test_a_mended_found_does_not_repeat_the_failure_of_the_old_one():
    story = run(asking(found="${{ result.id }}"), "", GATEWAY, UNCLEAR)
    assert tried(story, asking(found="${{ result.id }}"))["same"]
    assert "was not kept" in tried(story, asking())["stopped"]["why"]


def test_a_snapshot_shows_a_step_that_is_held_and_one_that_asks():
    held = steps_after(feed_through_an_outage(), e.StepHeld)[-1]
    assert (held["status"], held["held"]["farSide"], held["held"]["why"]) == ("held", SHOP, "outage")
    story = run(asking(), "", GATEWAY, FOUND)
    [asks], [found] = steps_after(story, e.QuestionScheduled), steps_after(story, e.QuestionAnswered)
    assert (asks["status"], asks["dueAt"] is not None) == ("asking", True)
    assert (found["status"], found["port"], found["output"]) == ("succeeded", "out", {"ids": [7]})
