from dataclasses import replace

import pytest

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.clock import SECOND
from mulligan.core.machine import fold
from mulligan.core.values import literal
from tests.support.story import START, Story, definition

BEGINNING = e.Bookmark("in", "orders", "cluster", "first", (5, 0))


def reading(topic="orders", value=1):
    trigger = {"id": "in", "type": "kafka", "topic": topic}
    return definition({"a": {"nodeSlug": "set", "config": {"value": value}}}, triggers=[trigger])


def deploy(story, source, *bookmarks):
    assert story.order(c.Deploy, revision=story.record(source).revision, bookmarks=bookmarks) is None


def workflow(story):
    return story.states["workflow:flow"]


def take(story, before, offsets, *places, missed=None, **changes):
    taken = tuple(c.Taken(*place, literal(place), missed) for place in places)
    after = replace(before, offsets=offsets, **changes)
    revision = workflow(story).plan.revision
    return story.order(c.TakeRecords, revision=revision, before=before, after=after, taken=taken)


def started(story):
    return [body.payload.json for body in story.bodies(e.RunStarted)]


@pytest.fixture
def story():
    story = Story()
    deploy(story, reading(), BEGINNING)
    return story


def a_topic_is_read():
    """A trigger reads a topic, misses a record, and is held up for a while."""
    story = Story()
    deploy(story, reading(), BEGINNING)
    take(story, BEGINNING, (7, 0), (0, 5), (0, 6))
    take(story, replace(BEGINNING, offsets=(7, 0)), (7, 1), (1, 0), missed="undecodable")
    for trouble in ("The cluster is down.", None):
        story.order(c.ReportTopic, revision=workflow(story).plan.revision, trigger="in", trouble=trouble)
    return story


def test_records_are_taken_once_and_only_from_where_the_trigger_stands(story):
    assert take(story, BEGINNING, (7, 1), (0, 5), (1, 0), (0, 6)) is None
    story.crash()
    assert take(story, BEGINNING, (8, 1), (0, 5), (0, 6), (0, 7)).code == "stale"
    assert take(story, replace(BEGINNING, offsets=(9, 1)), (10, 1), (0, 9)).code == "stale"
    assert take(story, replace(BEGINNING, offsets=(7, 1)), (8, 1, 1), (0, 7), (2, 0)) is None
    assert started(story) == ["[0,5]", "[1,0]", "[0,6]", "[0,7]", "[2,0]"]


@pytest.mark.parametrize(
    ("offsets", "places"),
    [
        ((6, 0), [(0, 4)]),
        ((6, 0), [(0, 6)]),
        ((7, 0), [(0, 6), (0, 5)]),
        ((6, 0), [(0, 5)] * 2),
        ((4, 0), []),
    ],
)
def test_a_batch_that_could_repeat_a_record_is_refused(story, offsets, places):
    assert "between the two bookmarks" in take(story, BEGINNING, offsets, *places).message
    assert (started(story), workflow(story).reading.bookmarks) == ([], (BEGINNING,))


def test_an_inactive_workflow_takes_nothing_and_misses_nothing(story):
    story.order(c.SetActive, active=False)
    assert take(story, BEGINNING, (6, 0), (0, 5)).code == "stale"
    story.order(c.SetActive, active=True)
    assert take(story, BEGINNING, (6, 0), (0, 5)) is None
    assert (started(story), story.bodies(e.RunMissed)) == (["[0,5]"], [])


def test_a_batch_that_was_decoded_for_an_earlier_revision_is_refused(story):
    earlier = workflow(story).plan.revision
    deploy(story, reading(value=2))
    assert story.order(c.TakeRecords, revision=earlier, before=BEGINNING, after=BEGINNING).code == "stale"


def test_only_a_topic_that_is_new_to_the_trigger_begins_at_a_deployment(story):
    later, other = replace(BEGINNING, offsets=(50, 50)), replace(BEGINNING, topic="refunds")
    deploy(story, reading(value=2), later)
    deploy(story, reading("refunds"), other)
    deploy(story, reading(), later)
    assert workflow(story).reading.bookmarks == (BEGINNING, other)


def test_a_trigger_that_could_not_begin_at_its_deployment_is_owed_the_records_since_then():
    story = Story()
    deploy(story, reading())
    story.wait(60)
    deploy(story, reading(value=2), BEGINNING)
    assert workflow(story).reading == e.Reading(since={"in": START})
    deploy(story, reading("refunds"))
    assert workflow(story).reading.since == {"in": START + 60 * SECOND}


def test_an_offset_of_a_new_generation_is_another_run(story):
    take(story, BEGINNING, (6, 0), (0, 5))
    take(story, replace(BEGINNING, offsets=(6, 0)), (0, 0), generation=1)
    take(story, replace(BEGINNING, offsets=(0, 0), generation=1), (6, 0), (0, 5))
    assert len({event.stream for event in story.events if isinstance(event.body, e.RunStarted)}) == 2


def test_a_missed_record_can_be_started_unless_it_is_gone(story):
    take(story, BEGINNING, (6, 0), (0, 5), missed="undecodable")
    take(story, replace(BEGINNING, offsets=(6, 0)), (9, 0), (0, 6), missed="gone")
    undecodable, gone = (body.missed for body in story.bodies(e.RunMissed))
    assert story.order(c.StartMissed, missed=undecodable) is None
    assert "can only be discarded" in story.order(c.StartMissed, missed=gone).message
    assert story.order(c.DiscardMissed, missed=gone) is None
    assert started(story) == ["[0,5]"]


def test_a_summary_holds_the_bookmarks_and_the_troubles(story):
    for _ in range(2):
        story.order(c.ReportTopic, revision=workflow(story).plan.revision, trigger="in", trouble="Down.")
    assert len(story.bodies(e.TopicTroubled)) == 1
    while not story.bodies(e.WorkflowSummarized):
        story.order(c.SetActive, active=not workflow(story).active)
    recovered = fold(None, story.histories["workflow:flow"][-1], story.plans)
    assert recovered.reading == e.Reading((BEGINNING,), {"in": START}, {"in": "Down."})
