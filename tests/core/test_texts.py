from dataclasses import replace

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core import machine
from mulligan.core.workflow.texts import same_text
from tests.core.test_topics import BEGINNING, deploy, reading, take, workflow
from tests.core.test_triggers import HOOK, INSTANT, finish, missed, scheduled, started
from tests.support.story import Story, definition

WORDS = "# Ask Ada before you change this"


def reword(story, source=WORDS, **fields):
    return story.order(c.Deploy, revision=workflow(story).plan.revision, source=source, **fields)


def assert_only_the_text_changes(story):
    before = replace(workflow(story), cursors=dict(workflow(story).cursors))
    assert reword(story) is None
    after = workflow(story)
    seqs = dict.fromkeys(("seq", "changed_seq", "deployed_seq"), before.seq + 1)
    assert after == replace(before, **seqs, text_digest=after.text_digest)
    assert story.histories["workflow:flow"][-1].body.source == WORDS
    assert WORDS not in repr(after)


def test_a_schedule_keeps_its_beat_and_its_backlog_across_a_new_text():
    story = Story()
    story.deploy(scheduled(INSTANT))
    story.wait(90)
    assert_only_the_text_changes(story)
    story.wait(40)
    assert (started(story), missed(story)) == ([1, 2], [])
    idle = Story(serving=False)
    idle.deploy(scheduled(INSTANT, catchUp="all"))
    idle.wait(130)
    assert_only_the_text_changes(idle)


def test_a_reader_goes_on_from_its_bookmark_across_a_new_text():
    story = Story()
    deploy(story, reading(), BEGINNING)
    story.wait(10)
    assert_only_the_text_changes(story)
    assert take(story, BEGINNING, (6, 0), (0, 5)) is None


def test_errors_stay_counted_and_an_inactive_workflow_inactive():
    story = Story()
    story.deploy(definition({"a": None}, triggers=HOOK, settings={"maxConsecutiveErrors": 1}))
    story.order(c.Fire, run="a", trigger="hook")
    finish(story, "auth")
    assert (workflow(story).active, workflow(story).consecutive_errors) == (False, 1)
    assert_only_the_text_changes(story)


def test_each_change_of_text_is_one_deployment_and_only_deployments_make_one_stale():
    story = Story()
    story.deploy(definition(INSTANT))
    seen = workflow(story).seq
    story.order(c.SetActive, active=False)
    assert reword(story, f"{WORDS}\n#\n", seen=seen) is None
    assert reword(story, f"{WORDS}\r\n#\r\n", seen=seen) is None
    assert reword(story, None, seen=seen).code == "stale"
    assert [reword(story, None), reword(story, None)] == [None, None]
    assert [each.source for each in story.bodies(e.WorkflowDeployed)] == [None, f"{WORDS}\n#\n", None]


def test_a_summary_keeps_which_text_is_deployed_and_since_when():
    story = Story()
    story.deploy(definition(INSTANT))
    reword(story)
    while not story.bodies(e.WorkflowSummarized):
        story.order(c.SetActive, active=not workflow(story).active)
    recovered = machine.fold(None, story.histories["workflow:flow"][-1], story.plans)
    assert (recovered.deployed_seq, recovered.text_digest) == (2, workflow(story).text_digest)


def test_texts_are_the_same_whatever_system_saved_them():
    assert same_text("a\nb\n", "\ufeffa\r\nb")
    assert same_text("# \ud800", "# \\ud800")  # as the log gives it back
    assert not any(same_text("a\nb", other) for other in ("a\n\nb", "a \nb", "a\u2028b", "ab"))
