"""Stories of far sides that are down, busy or on hold, and of writes that are asked about."""

import json

from mulligan.compiler.definition import compile_definition
from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.attempts import Answer, Emit, Fail
from mulligan.core.failure import Failure
from mulligan.core.ids import NO_WORKFLOW
from mulligan.core.values import literal
from tests.support.story import CATALOG, Story, definition

SHOP = "https://shop.example"
DOWN = Fail(Failure("server", "HTTP_503", "closed", "unknown", 503, unavailable=True))
BUSY = Fail(Failure("rate-limit", "HTTP_429", "slow down", "none", 429), retry_after_seconds=2)
DONE = Emit(literal("done"))
RECONCILE = {
    "nodeSlug": "test:work",
    "config": {"at": SHOP, "order": "order-${{ item }}"},
    "found": "${{ result | length > 0 }}",
    "output": "${{ result[0] }}",
}
YES, NO = Answer(literal([{"id": 7}]), literal({"id": 7})), Answer(literal([]), None)


def feed(story, rows, concurrency, run="run", **push):
    nodes = {
        "each": {"nodeSlug": "for-each", "config": {"items": "${{ input }}", "concurrency": concurrency}},
        "push": {"config": {"at": SHOP}, "onError": "break", **push},
    }
    story.start(story.record(definition(nodes, "each.item > push")), list(range(rows)), run)


def _answer(story, outcome, seconds):
    """For so long, the far side gives that to all that reaches it."""
    for _ in range(seconds):
        while story.executing:
            story.end(*next(iter(story.executing)), outcome)
        story.wait(1)


def _connect(story, **settings):
    source = json.dumps({"connections": {"shop": {"url": SHOP, **settings}}})
    connections = compile_definition(source, "connections.json", CATALOG).connections
    assert not story.order(c.DeployConnections, workflow=NO_WORKFLOW, connections=connections, actor="ops")


def _set_held(story, held):
    order = {"name": "shop", "held": held, "actor": "ops", "reason": "new till"}
    assert not story.order(c.SetHeld, workflow=NO_WORKFLOW, **order)


def an_outage():
    """Steps are held and probe until their far side is back, and then the outage ends."""
    story = Story()
    feed(story, 12, 5)
    _answer(story, DOWN, 10)
    _answer(story, DONE, 90)
    return story


def an_outage_that_lasts_too_long():
    """Held steps give up, and their records are resumed when the far side is back."""
    story = Story()
    _connect(story, maxHoldSeconds=5)
    feed(story, 6, 5, connection="shop")
    _answer(story, DOWN, 10)
    story.wait(70)
    feed(story, 1, 1, "later", connection="shop")
    _answer(story, DONE, 90)
    return story


def a_cancel_during_an_outage():
    """A cancel drops the held steps, and the outage ends for want of traffic."""
    story = Story()
    feed(story, 6, 5)
    _answer(story, DOWN, 2)
    story.order(c.CancelRun, run="run")
    _answer(story, DOWN, 1)
    story.wait(3700)
    return story


def a_rate_limit():
    """A far side that has let one step through turns others away, which costs them no attempt."""
    story = Story()
    feed(story, 3, 3, retry={"maxAttempts": 1})
    story.end(*next(iter(story.executing)), DONE)
    _answer(story, BUSY, 1)
    _answer(story, DONE, 10)
    return story


def maintenance():
    """An operator holds a connection, which gets a new revision before it is released."""
    story = Story()
    _connect(story)
    _set_held(story, True)
    feed(story, 2, 2, connection="shop")
    story.wait(600)
    _connect(story, concurrency=1, rateLimit={"perSecond": 5})
    _set_held(story, False)
    _answer(story, DONE, 10)
    return story


def a_summary():
    """The stream of the far sides is summarized while it has something of every kind, and goes on."""
    story = a_rate_limit()
    feed(story, 5, 5, "down")
    _answer(story, DOWN, 2)
    _connect(story)
    while not story.bodies(e.FarSidesSummarized):
        _set_held(story, False)
        _set_held(story, True)
    _set_held(story, False)
    _answer(story, DONE, 90)
    story.drop_answers()
    return story


def questions():
    """Of three writes in doubt one has happened, one has not, and of one nobody can tell."""
    story = Story()
    feed(story, 3, 3, nodeSlug="test:once", reconcile=RECONCILE)
    _answer(story, DOWN, 1)
    story.wait(30)
    refused = Fail(Failure("auth", "HTTP_403", "not yours to see", "none", 403))
    for key, outcome in zip(sorted(story.executing), (YES, NO, refused), strict=True):
        story.end(*key, outcome)
    _answer(story, DONE, 10)
    return story


FAR_SIDE_STORIES = (
    an_outage,
    an_outage_that_lasts_too_long,
    a_cancel_during_an_outage,
    a_rate_limit,
    maintenance,
    a_summary,
    questions,
)
