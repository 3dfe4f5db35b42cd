"""A changed definition against recorded answers."""

import asyncio
from unittest.mock import patch

from mulligan.compiler.workflow import compile_source
from mulligan.consumers.replay.connections import Connections
from mulligan.consumers.replay.recording import Recording
from mulligan.consumers.replay.sandbox import Overlay
from mulligan.consumers.replay.snapshot import LISTED_STEPS, snapshot
from mulligan.consumers.replay.trial import try_definition
from mulligan.core import commands as c
from mulligan.core.attempts import Emit, Fail, TimedOut
from mulligan.core.failure import Failure
from mulligan.core.far_sides.sharing import Book
from mulligan.core.values import literal
from mulligan.operations.answers.values import LISTED_BYTES, Values
from mulligan.operations.replay.snapshots import run_then
from mulligan.operations.replay.trials import shown_trial
from mulligan.runtime.secrets.sources import Secrets
from tests.support.stored import histories_of, records_of
from tests.support.story import CATALOG, Story, definition

DOWN = Fail(Failure("server", "HTTP_503", "down", "unknown", 503))
BAD = Fail(Failure("data", "HTTP_422", "no price", "none", 422))
OK = Emit(literal({"id": 1}))
ONCE = {"maxAttempts": 1}


def run(nodes, edges="", *outcomes, payload=None, story=None):
    story = story or Story()
    story.start(story.record(definition(nodes, edges)), payload)
    answer(story, *outcomes)
    return story


def answer(story, *outcomes):
    """Each attempt takes five seconds."""
    for outcome in outcomes:
        story.wait(5)
        story.end(*next(iter(story.executing)), outcome)
        while story.timers and not story.executing and not story.states["run"].finished:
            story.wait(1)


def tried(story, nodes, edges="", **options):
    async def work():
        plan = compile_source(definition(nodes, edges), "flow.json", CATALOG).plan
        recording, overlay = (
            await Recording.of(histories_of(records_of(story.events)), "run", Connections(story.events)),
            Overlay(story.payloads),
        )
        verdict = await try_definition(recording, plan, CATALOG, overlay, **options)
        return shown_trial(recording, verdict, Values(overlay, LISTED_BYTES))

    stored = dict(story.payloads.contents)
    found = asyncio.run(work())
    assert story.payloads.contents == stored
    return found


def kinds(found):
    return [(each["kind"], each["node"], *each["bundle"]) for each in found["differences"]]


def setting(value):
    return {"nodeSlug": "set", "config": {"value": value}}


def test_another_directive_gives_another_status_and_further_steps():
    story = run({"a": None, "b": setting("${{ input }}")}, "a > b", BAD)
    policy = {"onError": {"directive": "resume", "output": "stand-in"}}
    found = tried(story, {"a": policy, "b": setting("${{ input }}")}, "a > b")
    assert (found["recordedStatus"], found["status"], found["outputs"]) == (
        "failed",
        "succeeded",
        {"b": "stand-in"},
    )
    assert kinds(found) == [("ending", "a"), ("added", "b")]


def test_a_step_that_is_gone_is_listed():
    story = run({"a": None, "b": None}, "a > b", OK, OK)
    assert kinds(tried(story, {"a": None})) == [("removed", "b")]


def test_a_request_that_was_never_sent_stops_the_trial():
    story = run({"a": None}, "", OK)
    found = tried(story, {"a": None, "b": {"config": {"id": "${{ input.id }}"}}}, "a > b")
    assert (found["status"], found["same"], found["differences"]) == (None, False, [])
    assert (found["stopped"]["node"], found["stopped"]["request"]["config"]) == ("b", {"id": 1})
    assert [found["stopped"][key] for key in ("status", "stopping", "reason")] == ["running", None, None]


def test_a_trial_that_stops_in_a_rollback_says_that_the_run_is_failing():
    story = run({"a": None, "b": None}, "a > b", OK, BAD)
    undo = {"nodeSlug": "http-request", "config": {"method": "DELETE", "url": "https://shop.example/a"}}
    stop = tried(story, {"a": {"undo": undo}, "b": None}, "a > b")["stopped"]
    assert (stop["node"], stop["phase"], stop["status"]) == ("a", "undo", "running")
    assert (stop["stopping"], stop["reason"]["code"]) == ("failed", "HTTP_422")


def test_a_changed_request_gets_the_old_answer_only_if_that_is_assumed():
    story = run({"a": {"config": {"path": "/v1", "page": 1}}}, "", BAD)
    changed = {"a": {"config": {"page": 1, "path": "/v2"}}}
    stopped, assumed = tried(story, changed), tried(story, changed, assume_same_answers=True)
    assert (stopped["status"], stopped["assumedAnswers"], stopped["stopped"]["node"]) == (None, 0, "a")
    assert (assumed["status"], assumed["assumedAnswers"], assumed["stopped"]) == ("failed", 1, None)
    assert stopped["differences"][0]["changed"] == assumed["differences"][0]["changed"] == ["config.path"]


def test_the_order_of_keys_is_no_change():
    story = run({"a": {"config": {"x": 1, "y": 2}}}, "", OK)
    assert tried(story, {"a": {"config": {"y": 2, "x": 1}}})["same"]


def test_a_node_that_may_read_its_input_makes_another_request_with_another_input():
    story = run({"a": setting(1), "b": None}, "a > b", OK)
    found = tried(story, {"a": setting(2), "b": None}, "a > b")
    assert (kinds(found), found["differences"][1]["changed"]) == (
        [("ending", "a"), ("request", "b")],
        ["input"],
    )


def test_more_attempts_than_were_recorded_are_not_answered_from_after_a_resume():
    story = run({"a": {"retry": {"maxAttempts": 2}}}, "", DOWN, DOWN)
    story.order(c.ResumeRun, run="run", seen_pass=1)
    answer(story, OK)
    found = tried(story, {"a": {"retry": {"maxAttempts": 5}}})
    assert (found["status"], found["stopped"]["attempt"]) == (None, 3)


def test_after_fewer_attempts_a_resume_gets_the_answer_that_the_resume_got():
    story = run({"a": None}, "", DOWN, DOWN, DOWN)
    story.order(c.ResumeRun, run="run", seen_pass=1)
    answer(story, OK)
    assert tried(story, {"a": {"retry": ONCE}})["passes"] == ["failed", "succeeded"]


def test_a_fix_makes_a_recorded_resume_needless():
    nodes = {"a": setting("${{ input.price }}"), "b": None}
    story = run(nodes, "a > b", payload={"cost": 3})
    story.order(c.ResumeRun, run="run", seen_pass=1, input=literal({"price": 3}), actor="ops")
    answer(story, OK)
    found = tried(story, nodes | {"a": setting("${{ input.cost }}")}, "a > b")
    assert (found["recordedPasses"], found["passes"]) == (["failed", "succeeded"], ["succeeded"])
    assert "nothing to resume" in found["orders"][0]["refusal"]


def test_a_shorter_timeout_is_known_to_expire_and_a_longer_one_is_not_known_to_help():
    slow = run({"a": {"retry": ONCE}}, "", OK)
    assert tried(slow, {"a": {"retry": ONCE, "timeoutSeconds": 6}})["same"]
    assert tried(slow, {"a": {"retry": ONCE, "timeoutSeconds": 4}})["reason"]["kind"] == "timeout"
    expired = run({"a": {"retry": ONCE, "timeoutSeconds": 5}}, "", TimedOut())
    assert (
        "given up after 5 s" in tried(expired, {"a": {"retry": ONCE, "timeoutSeconds": 9}})["stopped"]["why"]
    )


def test_an_attempt_that_was_cancelled_has_no_answer():
    story = run({"a": None, "b": None}, "", BAD)
    found = tried(story, {"a": {"onError": "ignore"}, "b": None})
    assert (found["stopped"]["node"], "cancelled" in found["stopped"]["why"]) == ("b", True)


def test_bundles_that_change_places_find_their_answers():
    def nodes(items):
        return {"each": {"nodeSlug": "for-each", "config": {"items": items}}, "a": {"onError": "ignore"}}

    story = run(nodes(["bad", "good"]), "each.item > a", BAD, OK)
    found = tried(story, nodes(["good"]), "each.item > a")
    assert (found["status"], found["handledErrors"]) == ("succeeded", 0)


def test_a_child_is_answered_from_the_record_unless_it_would_be_called_otherwise():
    story = Story()
    story.deploy(definition({"work": None}, name="child"))

    def nodes(given, **more):
        return {"call": {"nodeSlug": "run-workflow", "config": {"name": "child", "input": given}, **more}}

    run(nodes(1), "", BAD, story=story)
    assert tried(story, nodes(1, onError="ignore"))["status"] == "succeeded"
    assert kinds(tried(story, nodes(2))) == [("request", "call")]


def test_a_new_rate_limit_delays_steps_and_an_unchanged_one_leaves_them_their_recorded_times():
    def nodes(per_second):
        each = {"nodeSlug": "for-each", "config": {"items": [1, 2, 3], "concurrency": 3}}
        return {"each": each, "push": {"rateLimit": {"perSecond": per_second}}, "rest": {}}

    # The limit did not space these, as after a change of engines. They were done when the cancel came.
    edges, done = "each.item > push, each.done > rest", Emit(literal("done"))
    with patch.object(Book, "apply", lambda book, entry, now: ("0", [now] * book.turns)):
        story = run(nodes(0.1), edges, done, done, done)
    story.order(c.CancelRun, run="run")
    assert kinds(tried(story, nodes(0.1), edges)) == []
    assert ("removed", "push", 2) in kinds(tried(story, nodes(0.01), edges))


def with_secrets(**secrets):
    environment = {f"MULLIGAN_SECRET_{name}": secret for name, secret in secrets.items()}
    return Story(secrets=Secrets(environment=environment))


def test_secrets_are_not_needed_and_a_change_of_secret_is_a_changed_request():
    def nodes(name):
        sql = {"database": "${{ secrets.DB }}", "query": "SELECT 1"}
        return {
            "gate": {"nodeSlug": "check", "config": {"condition": "${{ secrets.KEY | length < 12 }}"}},
            "a": {"config": {"header": "Bearer ${{ secrets." + name + " }}"}},
            "b": {"nodeSlug": "sql", "config": sql},
        }

    story = with_secrets(KEY="hunter2-abc", DB="postgresql://me:pass1234@db.example/shop")
    run(nodes("KEY"), "gate.match > a > b", OK, OK, story=story)
    assert tried(story, nodes("KEY"), "gate.match > a > b")["same"]
    assert tried(story, nodes("OTHER"), "gate.match > a > b")["differences"][0]["changed"] == ["credentials"]


def test_a_secret_that_was_missing_is_missing_again():
    nodes = {"a": {"config": {"header": "${{ secrets.KEY }}"}}}
    found = tried(run(nodes, story=with_secrets()), nodes)
    assert (found["same"], found["reason"]["code"]) == (True, "SECRET_MISSING")


def test_large_values_of_a_trial_stay_out_of_the_payload_store():
    story = run({"a": setting("small")})
    assert len(tried(story, {"a": setting("${{ 'x' * 100000 }}")})["outputs"]["a"]) == 100_000


def test_a_snapshot_counts_every_bundle_and_lists_few():
    loop = {"nodeSlug": "for-each", "config": {"items": "${{ input }}"}}
    story = run(
        {"each": loop, "a": setting("${{ 1 / item }}") | {"onError": "ignore"}},
        "each.item > a",
        payload=list(range(1500)),
    )
    histories, last = histories_of(records_of(story.events)), len(story.histories["run"])
    values = Values(story.payloads, LISTED_BYTES)
    early, late = (run_then(asyncio.run(snapshot(histories, "run", seq)), last, values) for seq in (5, last))
    assert [(step["node"], step["status"]) for step in early["steps"]] == [
        ("each", "running"),
        ("a", "ready"),
    ]
    assert {(each["node"], each["state"]): each["steps"] for each in late["nodes"]} == {
        ("each", "succeeded"): 1,
        ("a", "ignored"): 1,
        ("a", "succeeded"): 1499,
    }
    assert late["bundles"] == [{"node": "each", "total": 1500, "succeeded": 1499, "failed": 1, "parked": 0}]
    assert (len(late["steps"]), late["stepsLeftOut"]) == (LISTED_STEPS + 1, 1500 - LISTED_STEPS)


def test_what_a_secret_decides_is_repeated_and_never_guessed():
    live = "${{ secrets.MODE == 'production' }}"
    nodes = {"a": setting(live), "b": {"config": {"live": live}}}
    story = run(nodes, "a > b", OK, story=with_secrets(MODE="production"))
    assert tried(story, nodes, "a > b")["same"]
    for name, changed in (("a", setting([live])), ("b", {"config": {"live": live.replace("==", "!=")}})):
        stop = tried(story, nodes | {name: changed}, "a > b")["stopped"]
        assert (stop["node"], stop["why"][:16]) == (name, "a secret decides")


def test_other_state_is_a_difference_and_so_is_true_for_1():
    def remembering(value):
        return {"a": {"nodeSlug": "set-state", "config": {"values": {"cursor": [value]}}}}

    story = run(remembering(1))
    assert tried(story, remembering(1))["same"]
    assert [each["changed"] for each in tried(story, remembering(True))["differences"]] == [["output.cursor"]]


def test_nobody_knows_whether_a_signal_would_come_in_a_longer_wait():
    def waiting(seconds):
        return {"a": {"nodeSlug": "wait-for-signal", "config": {"name": "yes", "maxWaitSeconds": seconds}}}

    story = run(waiting(60))
    story.wait(60)
    assert [tried(story, waiting(seconds))["same"] for seconds in (30, 60)] == [True, True]
    assert "did not wait so long" in tried(story, waiting(600))["stopped"]["why"]
    story = run(waiting(60))
    story.wait(10)
    story.order(c.SendSignal, run="run", signal="yes")
    assert tried(story, waiting(600))["same"]


def test_a_renamed_node_is_told_why_it_has_no_answer():
    stop = tried(run({"a": {}}, "", OK), {"b": {}})["stopped"]
    assert stop["why"] == "this request was sent by 'a', and a node is known by its id"
