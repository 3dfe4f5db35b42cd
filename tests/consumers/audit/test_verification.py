import asyncio
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from mulligan.client import Client, Settings
from mulligan.consumers.audit.tables import STREAM_OF, TableAudit
from mulligan.consumers.audit.verification import verify
from mulligan.core import events as e
from mulligan.core.errors import CorruptLogError, RefusedError
from mulligan.core.values import literal
from mulligan.projections.layout import LAYOUT_TABLE, tables
from mulligan.schemas.codec import decode_chained, decode_event, encode_event
from mulligan.service.store import open_store
from tests.consumers.audit.conftest import HISTORIES, RECORDS, another_run, history_with
from tests.core.test_properties import Operated
from tests.support.properties import UNSHRUNK, examples, run_seeded
from tests.support.stored import append, records_of

OFFSETS = {record.seq: offset for offset, record in enumerate(RECORDS) if record.stream == "run"}
LAST = max(OFFSETS)


def later(record):
    """The same event, said to have happened a moment later."""
    event, previous = decode_chained(record.data)
    return record._replace(data=encode_event(replace(event, at=event.at + 1), previous))


def with_altered(seq):
    return [later(record) if (record.stream, record.seq) == ("run", seq) else record for record in RECORDS]


def rewritten():
    """The history with another actor, and every hash made anew."""
    events = [decode_event(record.data) for record in RECORDS]
    start = events[OFFSETS[1]]
    events[OFFSETS[1]] = replace(start, body=replace(start.body, actor="someone else"))
    return records_of(events)


@pytest.mark.parametrize("title", HISTORIES)
async def test_a_recorded_history_and_its_projections_verify(embedded, title):
    await embedded.fill(HISTORIES[title]["records"], HISTORIES[title]["payloads"])
    assert await embedded.findings() == []


class Audited(Operated):
    def teardown(self):
        """As it stands, so that runs in mid-flight are audited too."""
        if self.story is not None:
            with tempfile.TemporaryDirectory() as folder:
                asyncio.run(self.audit(Settings(home=Path(folder))))

    async def audit(self, where):
        async with open_store(where) as store:
            await append(store.log, records_of(self.story.events))
        async with Client(where) as client:
            assert (await client.audit.verify())["findings"] == []


def test_the_projections_of_random_runs_agree_with_the_core():
    run_seeded(Audited, max_examples=examples(40), stateful_step_count=20, phases=UNSHRUNK)


def test_every_table_is_compared():
    apart = {"events", "endings", "successes"}
    not_made_from_the_log = {"limits", "refusals", "partition_checkpoints", LAYOUT_TABLE}
    assert tables().keys() - STREAM_OF.keys() == apart | not_made_from_the_log


# Forged logs, on both back ends, which the projections have never seen


async def test_an_altered_event_is_named(site):
    await site.fill(with_altered(5), project=False)
    [finding] = await site.findings()
    assert (finding["kind"], finding["run"], finding["seq"]) == ("altered", "run", 5)
    assert (finding["partition"], finding["offset"]) == (site.store.log.partition_of("flow"), OFFSETS[5])


async def test_a_missing_event_is_named(site):
    await site.fill([each for offset, each in enumerate(RECORDS) if offset != OFFSETS[5]], project=False)
    assert await site.first() == ("missing", "run", 5, OFFSETS[5])


async def test_a_reordered_event_is_named(site):
    records = list(RECORDS)
    records[OFFSETS[5]], records[OFFSETS[6]] = records[OFFSETS[6]], records[OFFSETS[5]]
    await site.fill(records, project=False)
    assert await site.first() == ("reordered", "run", 5, OFFSETS[5])


async def test_an_event_that_comes_twice_is_named(open_site):
    site = await open_site("kafka")
    await site.fill([*RECORDS, RECORDS[OFFSETS[3]]], project=False)
    assert await site.first() == ("repeated", "run", 3, len(RECORDS))


@pytest.mark.parametrize("data", [b"not an event", b"\xc3\x01unknown!" + RECORDS[OFFSETS[4]].data[10:]])
async def test_an_undecodable_or_unknown_event_stops_every_reader_at_its_place(site, tmp_path, data):
    records = list(RECORDS)
    records[OFFSETS[4]] = records[OFFSETS[4]]._replace(data=data)
    await site.fill(records, project=False)
    assert await site.first() == ("undecodable", "run", 4, OFFSETS[4])
    audit, analytics, seen = site.client.audit, site.client.analytics, []

    async def drain(events):
        seen.clear()
        async for event in events:
            seen.append(event)

    async def subscribe():
        async with analytics.subscribe("mine") as events:
            await drain(events)

    async def download():
        await drain((await analytics.export_stream("jsonl"))[1])

    place = f"partition {site.store.log.partition_of('flow')} at offset {OFFSETS[4]}"
    for reader in (
        audit.checkpoint,
        audit.rebuild,
        analytics.stats,
        download,
        lambda: analytics.export(tmp_path / "out", "jsonl"),
        lambda: analytics.export(tmp_path / "out", "jsonl"),
        lambda: drain(analytics.tail(types=["RunFinished"], from_start=True)),
        subscribe,
        subscribe,
    ):
        with pytest.raises(CorruptLogError, match=place):
            await reader()
    assert seen == [], "the group had got as far as the damage"
    assert sum(len(path.read_bytes().splitlines()) for path in tmp_path.glob("out/*/*.jsonl")) == OFFSETS[4]


async def test_a_chain_that_no_engine_could_have_written_is_named(embedded):
    events = [decode_event(record.data) for record in RECORDS]
    stray = e.AttemptSucceeded(999, "nowhere", (), "main", 1, 0.0, "out", literal(1), None)
    events[OFFSETS[4]] = replace(events[OFFSETS[4]], body=stray)
    await embedded.fill(records_of(events), project=False)
    assert await embedded.first() == ("impossible", "run", 4, OFFSETS[4])


async def test_the_earliest_of_many_faults_come_first(embedded):
    records = list(RECORDS)
    for number in range(30, 0, -1):
        first, *rest = another_run(f"run-{number:02}")
        records += [later(first), *rest]
    await embedded.fill(records, project=False)
    found = await embedded.client.audit.verify()
    assert [each["run"] for each in found["findings"]] == [f"run-{number}" for number in range(30, 10, -1)]
    assert found["moreFindings"]


# Tampering with a log that has been projected


@pytest.mark.parametrize("seq", [1, 5, LAST])
async def test_a_change_to_any_event_is_caught_also_to_the_last(embedded, seq):
    await embedded.fill([*RECORDS, *another_run("other")])
    embedded.tamper(
        "UPDATE events SET data = ? WHERE position = ?", later(RECORDS[OFFSETS[seq]]).data, OFFSETS[seq]
    )
    assert await embedded.first() == ("altered", "run", seq, OFFSETS[seq])


async def test_a_changed_hash_is_laid_at_the_event_that_carries_it(embedded):
    await embedded.fill(RECORDS)
    forged = encode_event(decode_event(RECORDS[OFFSETS[6]].data), b"\0" * 32)
    embedded.tamper("UPDATE events SET data = ? WHERE position = ?", forged, OFFSETS[6])
    assert await embedded.first() == ("altered", "run", 6, OFFSETS[6])


@pytest.mark.parametrize(
    ("where", "run", "seq"),
    [
        ("stream = 'run' AND seq = 5", "run", 5),
        ("stream = 'run'", "run", 1),
        ("stream = 'other' AND seq > 3", "other", 4),
    ],
)
async def test_a_deleted_event_run_or_tail_is_named(embedded, where, run, seq):
    records = [*RECORDS, *another_run("other")]
    await embedded.fill(records)
    embedded.tamper(f"DELETE FROM events WHERE {where}")
    offset = [record[:2] for record in records].index((run, seq))
    assert await embedded.first() == ("missing", run, seq, offset)


async def test_a_removed_run_leaves_a_gap_that_outlasts_a_rebuild(embedded):
    await embedded.fill([*RECORDS, *another_run("other"), *another_run("third")])
    embedded.tamper("DELETE FROM events WHERE stream = 'other'")
    await embedded.client.audit.rebuild()
    assert await embedded.first() == ("missing", None, None, len(RECORDS))


async def test_records_deleted_from_kafka_are_named(open_site):
    site = await open_site("kafka")
    await site.fill(RECORDS)
    admin = AdminClient({"bootstrap.servers": site.settings.kafka})
    topic = TopicPartition(f"{site.settings.namespace}.events", site.store.log.partition_of("flow"), 3)
    for future in admin.delete_records([topic]).values():
        future.result(30)
    [finding] = await site.findings()
    assert (finding["kind"], finding["stream"], finding["offset"]) == ("missing", RECORDS[0].stream, 0)


async def test_a_forged_topic_is_caught_by_the_projections_of_the_true_one(open_site):
    true, forged = await open_site("kafka"), await open_site("kafka", "b")
    await true.fill(RECORDS)
    await forged.fill(with_altered(LAST), project=False)
    [finding] = (
        await verify(forged.store.log, true.store.payloads, true.store.projections)
    ).findings.listed()
    assert (finding.kind, finding.stream, finding.seq) == ("altered", "run", LAST)


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("UPDATE runs SET status = 'failed'", "status is 'failed', and the log gives"),
        ("UPDATE steps SET attempts = 7 WHERE step = 2", "step 2 in the table steps"),
        ("UPDATE incomplete SET error_message = 'fine'", "error_message is 'fine'"),
        ("DELETE FROM incomplete", "incomplete lacks the row"),
        ("INSERT INTO runs (id, status) VALUES ('ghost', 'succeeded')", "stray row with id 'ghost'"),
        ("UPDATE endings SET attempts = attempts + 1", "miscounts"),
        ("DELETE FROM events WHERE stream = 'run' AND seq = 3", "not in the projections"),
        ("UPDATE events SET error_code = NULL", "error_code is None"),
    ],
)
async def test_a_wrong_row_is_named_and_a_rebuild_mends_it(site, sql, words):
    await site.fill(RECORDS)
    await site.change_projections(sql)
    finding = (await site.findings())[0]
    assert finding["kind"] == "projection"
    assert words in finding["message"]
    assert await site.client.audit.rebuild() == {"events": len(RECORDS)}
    assert await site.findings() == []


@pytest.mark.parametrize("stage", ["events", "rows"])
async def test_tables_that_are_replaced_during_the_comparison_raise_no_alarm(embedded, monkeypatch, stage):
    await embedded.fill(RECORDS)
    compare = getattr(TableAudit, stage)

    async def after_a_swap(*arguments):
        monkeypatch.undo()
        async with embedded.store.projections.database.replacement():
            pass  # tables that are behind the old ones, as a rebuild's are until they have caught up
        await compare(*arguments)

    monkeypatch.setattr(TableAudit, stage, after_a_swap)
    assert await embedded.findings() == []
    assert getattr(TableAudit, stage) is compare


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes() + b" ")])
async def test_every_stored_value_is_checked_the_pages_of_row_sets_too(embedded, harm):
    history = history_with("UndoneKeysInherited")
    await embedded.fill(history["records"], history["payloads"])
    assert (await embedded.client.audit.verify())["payloads"] == len(history["payloads"]) > 2
    for key, content in history["payloads"].items():
        harm(path := embedded.settings.home / "payloads" / key)
        [finding] = await embedded.findings()
        assert (finding["kind"], finding["run"], key in finding["message"]) == ("payload", "run", True)
        path.write_bytes(content)


# Checkpoints


async def test_a_checkpoint_holds_as_the_log_grows(site):
    await site.fill(RECORDS)
    early = await site.client.audit.checkpoint()
    assert early["events"] == len(RECORDS)
    await site.fill(another_run("other"))
    late = (await site.client.audit.checkpoint())["checkpoint"]
    found = await site.client.audit.verify(f'Monday: {early["checkpoint"]}.\r\nTuesday: "{late}"')
    assert (found["ok"], found["checkpoints"], found["checkpoint"]) == (True, 2, late)


@pytest.mark.parametrize(
    ("forgery", "words"),
    [
        (lambda: [*rewritten(), *another_run("other")], "rewritten"),
        (lambda: [*with_altered(LAST), *another_run("other")], "rewritten"),
        (lambda: [*RECORDS, *another_run("other")[:-1]], "removed"),
        (lambda: RECORDS, "removed"),
        (lambda: [*RECORDS, *another_run("third"), *another_run("fourth")], "rewritten"),
    ],
    ids=["rewritten chain", "last event", "cut tail", "removed run", "run replaced by others"],
)
async def test_only_a_checkpoint_catches_a_forgery_that_is_sound_in_itself(
    open_site, back_end, forgery, words
):
    true, forged = await open_site(back_end), await open_site(back_end, "b")
    await true.fill([*RECORDS, *another_run("other")])
    await forged.fill(forgery())
    checkpoint = (await true.client.audit.checkpoint())["checkpoint"]
    assert await forged.findings() == []
    [finding] = await forged.findings(checkpoint)
    assert (finding["kind"], words in finding["message"]) == ("checkpoint", True)


async def test_a_mistyped_checkpoint_is_bad_input_and_no_alarm(embedded):
    await embedded.fill(RECORDS)
    text = (await embedded.client.audit.checkpoint())["checkpoint"]
    for typo in (
        text[:-3],
        text[:30],
        text[:20] + ("A" if text[20] != "A" else "B") + text[21:],
        "",
        "hello",
    ):
        with pytest.raises(RefusedError, match="checkpoint"):
            await embedded.client.audit.verify(typo)


async def test_where_there_is_no_log_an_audit_does_not_pass(embedded, tmp_path):
    await embedded.fill(RECORDS)
    text = (await embedded.client.audit.checkpoint())["checkpoint"]
    async with Client(Settings(home=tmp_path / "elsewhere")) as client:
        with pytest.raises(RefusedError, match="There is no log"):
            await client.audit.verify()
        assert not (await client.audit.verify(text))["ok"]


async def test_a_run_that_goes_on_during_the_audit_raises_no_alarm(site):
    """The log grows, and is projected, between the audit's reading and its comparing."""
    cut = OFFSETS[8]
    await site.fill(RECORDS[:cut])
    store = site.store

    class Growing:
        def __getattr__(self, name):
            return getattr(store.log, name)

        async def read(self, starts, until=None):
            async for batch in store.log.read(starts, until):
                yield batch
                if batch.records and batch.offsets[0] == 0:
                    await site.fill([*RECORDS[cut:], *another_run("other")])

    found = await verify(Growing(), store.payloads, store.projections)
    assert (found.findings.listed(), found.events, found.moved_on) == ([], cut, 2)


async def test_a_plan_that_the_audit_has_let_go_of_is_read_again(embedded, monkeypatch):
    monkeypatch.setattr("mulligan.consumers.audit.streams._PLANS_KEPT", 0)
    await embedded.fill([*RECORDS, *another_run("other")])
    assert await embedded.findings() == []
