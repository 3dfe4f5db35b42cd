from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core import machine
from mulligan.core.attempts import Emit
from mulligan.core.values import literal
from tests.support.story import Story, definition

STREAM = "workflow:flow"


def test_a_long_line_is_summarized_now_and_then_and_recovered_from_that():
    story = Story()
    story.deploy(definition({"a": None}, settings={"sequential": "${{ input }}"}))
    for number in range(1200):
        story.order(c.Fire, run=f"behind{number}", payload=literal("stuck"))
    [first] = story.executing
    before = len(story.bodies(e.WorkflowSummarized))
    for number in range(800):
        story.order(c.Fire, run=f"other{number}", payload=literal(number))
        story.end(f"other{number}", 1, Emit(literal(None)))
    summaries = [event for event in story.histories[STREAM] if isinstance(event.body, e.WorkflowSummarized)]
    assert 1 <= len(summaries) - before <= 2

    live, story.states[STREAM] = story.states[STREAM], None
    for event in story.histories[STREAM][summaries[-1].seq - 1 :]:
        story.states[STREAM] = machine.fold(story.states[STREAM], event, story.plans)
    assert story.states[STREAM].seats == live.seats
    story.end(*first, Emit(literal(None)))
    assert list(story.executing) == [("behind1", 1)]
