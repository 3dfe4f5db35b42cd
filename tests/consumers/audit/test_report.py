import asyncio
from html.parser import HTMLParser

from mulligan.core import commands as c
from mulligan.core.attempts import Emit, Fail
from mulligan.core.failure import Failure
from mulligan.core.values import literal
from tests.consumers.audit.conftest import HISTORIES
from tests.support.stored import records_of
from tests.support.story import Story, definition

MARKUP = '"><script>alert(1)</script><img src=//far.example/x>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self._text = set(), [], []
        self.feed(html)
        self.text = " ".join("".join(self._text).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self._text.append(data)


async def report_of(site, tell):
    story = await asyncio.to_thread(tell)
    await site.fill(records_of(story.events), story.payloads.contents)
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
    rest = page.text
    for words in (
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
    ):
        assert words in rest
        rest = rest.partition(words)[2]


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
