from html.parser import HTMLParser
from itertools import takewhile

from mulligan.core import commands as c
from mulligan.core import events as e
from mulligan.core.attempts import Answer, Emit, Fail
from mulligan.core.failure import Failure
from mulligan.core.values import literal
from tests.consumers.audit.conftest import HISTORIES
from tests.histories import far_side_stories as stories
from tests.support.story import Story, definition

MARKUP = '"><script>alert(1)</script><img src=//far.example/x>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self._text = set(), [], []
        self.feed(html)
        self.text = " ".join("".join(self._text).split())

    def says_in_turn(self, *phrases):
        rest = self.text
        for words in phrases:
            assert words in rest
            rest = rest.partition(words)[2]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self._text.append(data)


async def report_of(site, tell):
    await site.tell(tell)
    return await site.client.audit.report("run")


def outage_and_resume():
    story = Story()
    push = {"config": {"path": "/v1", "note": "${{ input }}"}, "retry": {"maxAttempts": 2, "jitter": 0}}
    story.start(story.record(definition({"push": push}, label="${{ input }}")), MARKUP, actor=MARKUP)
    for _ in range(2):
        story.end("run", 1, Fail(Failure("server", "HTTP_503", f"down\0\ud800 {MARKUP}", "unknown", 503)))
        story.wait(1)
    mended = story.record(definition({"push": push | {"config": {"path": "/v2", "password": "written-out"}}}))
    order = {"revision": mended.revision, "input": literal("edited"), "actor": "ops", "reason": "moved"}
    story.order(c.ResumeRun, run="run", seen_pass=1, **order)
    story.end("run", 1, Emit(literal("taken")))
    return story


async def test_a_report_tells_each_attempt_and_who_changed_what_as_text(site):
    html = await report_of(site, outage_and_resume)
    page = Page(html)
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert all(link.startswith("#") for link in page.links)
    assert "url(" not in html
    assert "written-out" not in html
    page.says_in_turn(
        f"started by {MARKUP}",
        "by ops: moved",
        "node push: config.path, config.note, config.password",
        '"edited"',
        "Attempt 1",
        '"path": "/v1"',
        f"{MARKUP} server · HTTP_503",
        "waits 1 s before attempt 2",
        "same config as attempt 1",
        "not retried: all 2 attempts are used up",
        "Attempt 3",
        '"path": "/v2"',
        '"taken"',
    )


async def test_a_report_sums_up_the_holds_and_tells_each_with_its_probes(site):
    Page(await report_of(site, stories.an_outage)).says_in_turn(
        "Failures not counted4 Probes4",
        "Held for far sides",
        f"{stories.SHOP} outage",
        "9, for up to 15.",
        "push[0] is held",
        "push[0] was held for 13.9 s",
        f"a probe, to see if {stories.SHOP} is back",
        "does not count against its attempts",
    )


async def test_a_report_says_how_many_steps_gave_up_or_are_still_held(open_site):
    def in_maintenance():
        story = stories.maintenance()
        story.events = list(takewhile(lambda each: type(each.body) is not e.HoldLifted, story.events))
        return story

    page = Page(await report_of(await open_site("embedded", "a"), in_maintenance))
    page.says_in_turn(f"connection shop ({stories.SHOP}) maintenance", "2 still held")
    page = Page(await report_of(await open_site("embedded", "b"), stories.an_outage_that_lasts_too_long))
    page.says_in_turn("by the engine", "6 gave up")


async def test_a_report_shows_each_question_and_its_answer(site):
    Page(await report_of(site, stories.questions)).says_in_turn(
        "Questions3: 1 yes, 1 no, 1 failed",
        "2 succeeded",
        "push[0]succeeded",
        '"order": "order-0"',
        'so the step has succeeded Answer[{"id": 7}] Output{"id": 7}',
        "push[1]succeeded",
        '"order": "order-1"',
        "no doubt is left Answer[]",
        "Attempt 2",
        "push[2]parked",
        "still in doubt: not yours to see",
    )


async def test_the_report_of_a_large_run_has_the_step_that_a_question_settled(embedded):
    def tell():
        story = Story()
        stories.feed(story, 250, 1, nodeSlug="test:once", reconcile=stories.RECONCILE)
        for outcome in [stories.DONE] * 249 + [stories.DOWN]:
            story.end(*next(iter(story.executing)), outcome)
        story.wait(30)
        story.end(*next(iter(story.executing)), Answer(literal([MARKUP]), literal(1)))
        return story

    page = Page(await report_of(embedded, tell))
    page.says_in_turn("push[249]succeeded", '"order": "order-249"', "<script>alert(1)")
    assert "script" not in page.tags


async def test_a_report_names_a_changed_connection_question_or_choice_to_hold(embedded):
    def tell():
        story, push = Story(), {"nodeSlug": "test:once"}
        story.start(story.record(definition({"push": push})))
        story.end("run", 1, Fail(Failure("data", "BAD", "no price", "none")))
        asking = {"nodeSlug": "test:work", "found": "${{ result }}"}
        push |= {"connection": "shop", "reconcile": asking, "onOutage": "proceed"}
        story.order(
            c.ResumeRun, run="run", seen_pass=1, revision=story.record(definition({"push": push})).revision
        )
        return story

    Page(await report_of(embedded, tell)).says_in_turn("node push: retry, connection, reconcile, onOutage")


async def test_the_report_of_a_large_run_is_small_and_has_its_one_failure(embedded):
    def tell():
        story = Story()
        nodes = {
            "each": {"nodeSlug": "for-each", "config": {"items": "${{ input }}"}},
            "a": {"nodeSlug": "set", "config": {"value": "${{ 1 / (item - 2900) }}"}, "onError": "break"},
        }
        story.start(story.record(definition(nodes, "each.item > a")), list(range(3000)))
        return story

    html = await report_of(embedded, tell)
    assert len(html) < 400_000
    for words in ("a[2900] is parked", "2,999 succeeded", "2,800 more are only counted"):
        assert words in Page(html).text


async def test_every_recorded_run_has_a_report(open_site):
    for number, history in enumerate(HISTORIES.values()):
        site = await open_site("embedded", f"site{number}")
        await site.fill(history["records"], history["payloads"])
        for run in (await site.client.runs.list())["items"]:
            assert (
                f"{run['workflow']} {run['status']}" in Page(await site.client.audit.report(run["id"])).text
            )
