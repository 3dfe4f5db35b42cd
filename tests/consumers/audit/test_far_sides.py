"""The stream of the far sides, which is of no workflow, in audits, exports and subscriptions."""

import asyncio
import json
import subprocess
import sys
from dataclasses import replace

import duckdb
import pytest

from mulligan.consumers.audit.tables import TableAudit
from mulligan.core import events as e
from mulligan.core.ids import FAR_SIDES, NO_WORKFLOW
from mulligan.schemas.codec import decode_chained, encode_event
from tests.histories import far_side_stories as stories
from tests.support.command import ROOT
from tests.support.stored import append, records_of
from tests.support.story import START, Story

SHOP = stories.SHOP


def successes(*runs):
    """Each run has one, a second after the run before."""
    story = Story()
    for run in runs:
        story.wait(1)
        stories.feed(story, 1, 1, run)
        story.end(*next(iter(story.executing)), stories.DONE)
    return story


@pytest.mark.parametrize("tell", stories.FAR_SIDE_STORIES)
async def test_what_far_sides_leave_in_the_log_verifies_also_after_a_rebuild(site, tell):
    await site.tell(tell)
    assert await site.findings() == []
    await site.client.audit.rebuild()
    assert await site.findings() == []


@pytest.mark.parametrize("kind", ["OutageBegan", "FarSidesSummarized", "OutageEnded"])
async def test_a_change_is_caught_before_in_and_after_a_summary(embedded, kind):
    records = records_of(await embedded.tell(stories.a_summary))
    offset = [record.type for record in records].index(kind)
    event, previous = decode_chained(records[offset].data)
    forged = encode_event(replace(event, at=event.at + 1), previous)
    embedded.tamper("UPDATE events SET data = ? WHERE position = ?", forged, offset)
    finding = (await embedded.findings())[0]
    assert (finding["kind"], finding["stream"], finding["run"]) == ("altered", FAR_SIDES, None)
    assert (finding["seq"], finding["offset"]) == (event.seq, offset)


async def test_a_summary_does_not_stand_in_for_a_missing_event(site, summarized):
    records = [record for record in records_of(summarized) if record.seq != 3]
    await append(site.store.log, records, site.store.log.partition_of(NO_WORKFLOW))
    [finding] = await site.findings()
    assert (finding["kind"], finding["stream"], finding["seq"]) == ("missing", FAR_SIDES, 3)


async def test_an_outage_that_ends_without_having_begun_is_impossible(site):
    ending = e.OutageEnded("made-up", SHOP, START, START, "recovered")
    records = records_of([e.Event(FAR_SIDES, 1, START, NO_WORKFLOW, None, 0, ending)])
    await append(site.store.log, records, site.store.log.partition_of(NO_WORKFLOW))
    assert [(each["kind"], each["stream"]) for each in await site.findings()] == [("impossible", FAR_SIDES)]


@pytest.fixture(scope="module")
def summarized():
    return [event for event in stories.a_summary().events if event.stream == FAR_SIDES]


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("UPDATE successes SET at = at + 1", "in the table successes is wrong"),
        ("UPDATE held_steps SET why = 'outage'", "why is 'outage', and the log gives None"),
        ("DELETE FROM outage_steps", "outage_steps lacks the row"),
        ("UPDATE outages SET ended = NULL", "in the table outages is wrong"),
        ("UPDATE outage_nodes SET held = TRUE", "in the table outage_nodes is wrong"),
        ("UPDATE connections SET far_side = 'https://other.example'", "in the table connections is wrong"),
        ("UPDATE connection_revisions SET actor = 'other'", "actor is 'other'"),
        ("UPDATE paces SET per_second = 99", "in the table paces is wrong"),
        ("UPDATE operator_holds SET placed_seq = 5", "in the table operator_holds is wrong"),
        ("DELETE FROM successes", "successes lacks the row"),
        ("INSERT INTO successes VALUES ('https://other.example', 0, 1)", "successes has a stray row"),
    ],
)
async def test_a_wrong_row_about_a_far_side_is_named_and_a_rebuild_mends_it(site, sql, words):
    await site.tell(stories.a_summary)
    await site.change_projections(sql)
    finding = (await site.findings())[0]
    assert finding["kind"] == "projection"
    assert words in finding["message"]
    await site.client.audit.rebuild()
    assert await site.findings() == []


async def test_the_book_of_limits_is_not_compared(site):
    await site.tell(stories.a_rate_limit)
    await site.change_projections("INSERT INTO limits VALUES ('shop', '1')")
    assert await site.findings() == []


async def test_the_last_success_is_that_of_the_log_whichever_run_is_audited_last(site):
    await site.tell(lambda: successes("c", "a", "b"))
    assert await site.findings() == []


@pytest.mark.parametrize(("change", "kinds"), [("at", []), ("at + 60000000", ["projection"])])
async def test_a_success_during_the_audit_raises_no_alarm_and_hides_no_wrong_row(
    site, monkeypatch, change, kinds
):
    records = await asyncio.to_thread(lambda: records_of(successes("early", "late").events))
    late = [record for record in records if record.stream == "late"]
    await site.fill([record for record in records if record not in late])
    compare = TableAudit.rows

    async def after_a_success(tables):
        monkeypatch.undo()
        await site.fill(late)
        await site.change_projections(f"UPDATE successes SET at = {change}")
        await compare(tables)

    monkeypatch.setattr(TableAudit, "rows", after_a_success)
    assert [finding["kind"] for finding in await site.findings()] == kinds


async def test_an_export_has_the_holds_and_the_outage_in_typed_columns(site, tmp_path):
    events = await site.tell(stories.an_outage)
    for format in ("parquet", "jsonl"):
        assert (await site.client.analytics.export(tmp_path / "out", format))["events"] == len(events)

    def rows(columns, kind):
        return duckdb.sql(
            f"SELECT {columns} FROM '{tmp_path}/out/*/*.parquet' WHERE type = '{kind}'"
        ).fetchall()

    held = [event.body.held_seconds for event in events if isinstance(event.body, e.StepReleased)]
    query = (ROOT / "docs/guides/analytics.md").read_text().partition("```sql")[2].partition("```")[0]
    assert duckdb.sql(query.replace("'events/", f"'{tmp_path}/out/")).fetchall() == [
        (SHOP, len(held), max(held))
    ]
    assert rows("count(*) FILTER (probe)", "AttemptStarted") == [(4,)]
    assert rows("count(*) FILTER (excuse = 'outage')", "RetryScheduled") == [(4,)]
    ended = rows("stream, run, workflow, epoch(endedAt) - epoch(beganAt)", "OutageEnded")
    assert ended == [(FAR_SIDES, None, "", 75)]
    [(caller,)] = rows("caller", "OutageBegan")
    lines = [
        json.loads(line) for path in tmp_path.glob("out/*/*.jsonl") for line in path.read_text().splitlines()
    ]
    assert [line["caller"] for line in lines if line["type"] == "OutageBegan"] == [json.loads(caller)]
    assert json.loads(caller)["workflow"] == "flow"


async def test_an_export_has_question_and_answer(site, tmp_path):
    await site.tell(stories.questions)
    await site.client.analytics.export(tmp_path / "out")
    query = f"""SELECT type, config, result, found, errorCode FROM '{tmp_path}/out/*/*.parquet'
        WHERE type IN ('QuestionAsked', 'QuestionAnswered', 'QuestionFailed') AND bundle <> [1]
        ORDER BY step, seq"""
    assert duckdb.sql(query).fetchall() == [
        ("QuestionAsked", f'{{"at":"{SHOP}","order":"order-0"}}', None, None, None),
        ("QuestionAnswered", None, '[{"id":7}]', True, None),
        ("QuestionAsked", f'{{"at":"{SHOP}","order":"order-2"}}', None, None, None),
        ("QuestionFailed", None, None, None, "HTTP_403"),
    ]


async def test_a_subscriber_and_a_tail_get_the_events_of_no_workflow(site):
    events, analytics, heard = await site.tell(stories.maintenance), site.client.analytics, []
    async with analytics.subscribe("pager") as subscribed:
        while len(heard) < len(events):
            heard.append((await anext(subscribed)).event)
    own = [event for event in events if event.stream == FAR_SIDES]
    assert [event for event in heard if event.stream == FAR_SIDES] == own
    tail = analytics.tail(types=["HoldPlaced", "HoldLifted"], from_start=True, follow=False)
    assert [(each["name"], each["run"], each["actor"]) async for each in tail] == [("shop", None, "ops")] * 2


@pytest.mark.parametrize(
    ("tell", "counts"),
    [(stories.an_outage, (20, 12, 8, 8)), (stories.questions, (4, 1, 3, 1))],
)
async def test_stats_and_the_example_consumer_count_every_attempt_and_no_question(site, tell, counts):
    await site.tell(tell)
    found = [(await site.client.analytics.stats())["nodes"]]
    if not site.settings.embedded:
        arguments = site.settings.kafka, f"{site.settings.namespace}.events", ROOT / "schemas"
        command = [sys.executable, ROOT / "examples/consumer/count_attempts.py", *arguments]
        printed = await asyncio.to_thread(subprocess.check_output, command, timeout=90)
        found.append(list(map(json.loads, printed.splitlines())))
    for each, push in found:
        assert (each["node"], push["node"]) == ("each", "push")
        assert tuple(push[name] for name in ("attempts", "succeeded", "failed", "retries")) == counts
