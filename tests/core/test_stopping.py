"""A run that stops has more steps to halt than fit in one decision."""

from mulligan.core import commands as c
from mulligan.core.attempts import Emit, Fail
from mulligan.core.failure import Failure
from mulligan.core.run.decider import EVENT_BUDGET
from mulligan.core.values import literal
from tests.support.story import Story, definition

REFUSED = Fail(Failure("data", "BOOM", "it broke", "none"))


def test_an_order_between_two_decisions_does_not_end_the_run_with_records_left_running():
    story = Story()
    nodes = {
        "each": {"nodeSlug": "for-each", "config": {"items": list(range(3 * EVENT_BUDGET))}},
        "hold": {"undo": {"nodeSlug": "test:work"}},
        "ship": {"onError": "break"},
    }
    run = story.start(story.record(definition(nodes=nodes, edges="each.item > hold > ship")))
    while story.executing:
        _, step = next(iter(story.executing))
        story.end("run", step, Emit(literal(step)) if run.steps[step].node.id == "hold" else REFUSED)
    first, second, *rest = map(c.Seen, run.records)
    assert not story.order(c.DiscardRecords, run="run", records=(first,), choice="rollback")
    assert not story.order(c.ResumeRecords, run="run", records=tuple(rest))
    story.end(*next(iter(story.executing)), REFUSED)  # the undo

    assert not story.order(c.DiscardRecords, run="run", records=(second,))
    story.wait(1)

    assert run.status == "failed"
    assert {step.parked for step in run.records.values()} == {True}
