from mulligan.core import commands as c
from mulligan.core.attempts import Emit
from mulligan.core.run.holds import waits_out_outages
from mulligan.core.values import NULL
from tests.support.story import Story, definition


def test_once_the_caller_has_its_response_steps_wait_out_outages():
    story = Story()
    nodes = {"before": None, "answer": {"nodeSlug": "respond"}, "after": None}
    story.deploy(definition(nodes, "before > answer > after"))
    story.order(c.Fire, run="run", awaited=True)
    waits = []
    while story.executing:
        [(name, step)] = story.executing
        waits.append(waits_out_outages(story.states[name], story.states[name].steps[step]))
        story.end(name, step, Emit(NULL))
    assert waits == [False, True]
