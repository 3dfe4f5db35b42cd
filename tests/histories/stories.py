"""The stories that are recorded: every transcript of the core, and what a service does over time."""

import re

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.attempts import Emit, Fail, FanOut
from mulligan.core.erasure import Erased
from mulligan.core.failure import Failure
from mulligan.core.values import Elements, literal
from tests.core.test_topics import a_topic_is_read
from tests.core.test_transcripts import SCENARIOS, Player
from tests.histories.far_side_stories import FAR_SIDE_STORIES
from tests.support.story import Story, definition


def stories():
    """Each as its topic, its title and the story."""
    for path, text in SCENARIOS:
        opening, *commands = re.split(r"(?m)^> ", text)
        title, _, header = opening.partition("\n")
        player = Player(header)
        for command in commands:
            player.play(command.split("\n")[0])
        yield path.stem, title.removeprefix("=== "), player.story
    for tell in (
        schedules_and_missed_runs,
        a_line_of_runs,
        pages,
        a_retry_with_large_values,
        a_topic_is_read,
        erasures,
    ):
        yield "service", tell.__doc__.rstrip("."), tell()
    for tell in FAR_SIDE_STORIES:
        yield "far_side_stories", tell.__doc__.rstrip("."), tell()


def _end(story, outcome):
    story.end(*next(iter(story.executing)), outcome)


def erasures():
    """A run whose key is gone is recorded as erased, and so is a workflow's state."""
    story = Story()
    story.deploy(definition({"a": None}))
    story.order(c.SetState, values={"cursor": literal(1)})
    story.order(c.Fire, run="run")
    _end(story, Emit(literal("done")))
    story.states["run"] = Erased([event for event in story.events if event.stream == "run"][-1])
    story.order(c.EraseRun, run="run", actor="ops", reason="request 2041")
    story.order(c.EraseState, actor="ops")
    return story


def schedules_and_missed_runs():
    """Firings are started, missed and made up for, and failures deactivate the workflow."""
    story = Story()
    tick = {"id": "tick", "type": "schedule", "cron": "* * * * *", "timezone": "Europe/Berlin"}
    story.deploy(definition({"a": None}, triggers=[tick], settings={"maxConsecutiveErrors": 2}))
    story.wait(150)
    _end(story, Emit(literal("done")))
    story.crash(down_seconds=30 * 86_400)
    longest = max(story.bodies(e.RunMissed), key=lambda body: body.count)
    for _ in range(2):
        story.order(c.StartMissed, missed=longest.missed)
        _end(story, Fail(Failure("auth", "HTTP_401", "who are you", "none", 401)))
    story.order(c.DiscardMissed, missed=story.bodies(e.RunMissed)[0].missed, actor="ops", reason="too late")
    story.wait(60)
    story.order(c.SetActive, active=True, actor="ops")
    plan = story.states["workflow:flow"].plan
    while not story.bodies(e.WorkflowSummarized):
        story.order(c.SetActive, active=not story.states["workflow:flow"].active)
    story.order(c.Undeploy, actor="ops", reason="the season is over")
    story.order(c.Deploy, revision=plan.revision)
    story.order(c.Deploy, revision=plan.revision, source="# The same in other words")
    story.drop_answers()
    return story


def a_line_of_runs():
    """A sequential workflow holds later runs while a record is open."""
    story = Story()
    story.deploy(definition({"a": {"onError": "break"}}, settings={"sequential": True}))
    for run in ("first", "second", "third"):
        story.order(c.Fire, run=run, payload=literal(run))
    _end(story, Fail(Failure("data", "BAD", "no price", "none")))
    story.order(c.CancelRun, run="third")
    story.order(c.ResumeRun, run="first", seen_pass=1, input=literal("mended"), actor="ops", reason="priced")
    _end(story, Emit(literal(1)))
    return story


def pages():
    """A loop asks for page after page, and one request fails on the way."""
    story = Story()
    listing = {"nodeSlug": "paginate", "config": {"url": "https://shop.example/orders", "next": None}}
    nodes = {"list": listing, "note": {"nodeSlug": "set", "config": {"value": "${{ item }}"}}}
    story.start(story.record(definition(nodes, "list.item > note")))
    _end(story, FanOut(Elements((literal("first"),)), memo=literal({"page": 2})))
    _end(story, Fail(Failure("server", "HTTP_503", "down", "unknown", 503)))
    story.wait(2)
    _end(story, FanOut(Elements((literal("second"),))))
    return story


def a_retry_with_large_values():
    """A retry takes over undone keys, and large values go to the payload store."""
    story = Story()
    nodes = {
        "rows": {"nodeSlug": "set", "config": {"value": "${{ ['x' * 40000, 'y' * 40000] }}"}},
        "each": {"nodeSlug": "for-each", "config": {"items": "${{ input }}", "collect": "post"}},
        "post": {"nodeSlug": "test:once", "idempotencyKey": "row-${{ index }}"},
    }
    plan = story.record(definition(nodes, "rows > each, each.item > post"))
    story.start(plan, retry_of="earlier", undone_keys=(e.UndoneKey("post", "main", "row-0"),))
    for _ in range(2):
        _end(story, Emit(literal("posted")))
    return story
