import json
from dataclasses import replace
from itertools import count

import pytest

from mulligan.consumers.projector.rebuild import rebuild
from mulligan.consumers.triggers.alerts import Alerts
from mulligan.core import events as e
from mulligan.core.clock import SECOND
from mulligan.core.errors import UnreachableError
from mulligan.core.ids import FAR_SIDES, NO_WORKFLOW, missed_stream, workflow_stream
from mulligan.core.values import Stored
from mulligan.projections.mapping import Logged
from mulligan.schemas.codec import decode_command
from mulligan.triggers import BY_TYPE
from tests.support.bench import DOWN, START, finished, missed, on_both_back_ends, started


def alert(name, kind, **filters):
    return BY_TYPE[kind](id=name, type=kind, **filters).compiled()


FAILURES = alert("failures", "run-ended", status="failed")


@pytest.fixture
def sent(bench, monkeypatch):
    """The commands that have gone to the log."""
    commands, send = [], bench.log.send

    async def recording(messages):
        await send(messages)
        assert {message.recipient for message in messages} == {"holder"}
        commands.extend(decode_command(message.data) for message in messages)

    monkeypatch.setattr(bench.log, "send", recording)
    return commands


def about(sent):
    return [(fire.trigger, json.loads(fire.payload.json).get("id")) for fire in sent]


def fail(bench, run, workflow="orders", **changes):
    bench.add(run, started(), finished("failed", **{"error": DOWN} | changes), workflow=workflow)


async def test_a_failed_run_fires_the_watcher_with_its_reason_less_the_input(bench, sent):
    bench.deploy("pager", "p1", (FAILURES,))
    large = replace(DOWN, input=Stored("r/1", 10**6))
    fail(bench, "r", error=replace(large, cause=large))
    await bench.project()
    [fire] = sent
    payload = json.loads(fire.payload.json)
    assert (fire.workflow, fire.trigger, fire.alerting) == ("pager", "failures", True)
    assert (payload["run"], payload["workflow"], payload["status"]) == ("r", "orders", "failed")
    assert (payload["reason"]["message"], payload["reason"]["input"]) == (DOWN.message, None)


async def test_an_alert_tells_a_run_with_other_variables_from_a_live_one(bench, sent):
    bench.deploy("pager", "p1", (FAILURES,))
    fail(bench, "live")
    fail(bench, "trial", provenance="other-vars")
    await bench.project()
    payloads = [json.loads(fire.payload.json) for fire in sent]
    assert {each["run"]: each["provenance"] for each in payloads} == {
        "live": "ordinary",
        "trial": "other-vars",
    }


async def test_only_matching_events_of_other_workflows_that_no_alert_caused_fire(bench, sent):
    fail(bench, "too-early")
    stock, gaps = alert("stock", "run-ended", workflow="stock"), alert("gaps", "run-missed")
    bench.deploy("pager", "p1", (FAILURES, stock, gaps, alert("stops", "workflow-deactivated")))
    bench.add("fine", started(), finished())
    bench.add("watched", started(), finished(), workflow="stock")
    fail(bench, "caused", alerting=True)
    fail(bench, "own", "pager")
    bench.add(missed_stream("caused"), missed("caused", alerting=True))
    for workflow in ("orders", "pager"):
        bench.add(missed_stream(workflow), missed(workflow), workflow=workflow)
        bench.add(workflow_stream(workflow), e.WorkflowDeactivated("r", None, None), workflow=workflow)
    await bench.project()
    assert about(sent) == [("stock", "watched"), ("gaps", "orders"), ("stops", None)]


def outage(bench, name, far_side):
    first = e.Caller(far_side, "shop", "orders", "push", "main", False)
    second = replace(first, workflow="stock")
    held = [
        e.NodeJudged(name, e.Standing(each, True, START, START, START), START) for each in (first, second)
    ]
    began = e.OutageBegan(name, far_side, START, first)
    ended = e.OutageEnded(name, far_side, START, START + 90 * SECOND, "recovered")
    bench.add(FAR_SIDES, began, *held, ended, workflow=NO_WORKFLOW, revision=None, pass_=0)


@on_both_back_ends
async def test_an_outage_fires_each_of_its_triggers_once_with_the_same_keys(bench, sent):
    bench.deploy("pager", "p1", (alert("down", "outage-began"), alert("up", "outage-ended")))
    outage(bench, "o1", "https://shop.example")
    await bench.project()
    began, ended = (json.loads(fire.payload.json) for fire in sent)
    assert [(fire.trigger, fire.alerting) for fire in sent] == [("down", True), ("up", True)]
    assert began.keys() == ended.keys()
    assert began["farSide"] == ended["farSide"] == "https://shop.example"
    assert began["beganAt"] == ended["beganAt"]
    assert [began[key] for key in ("workflow", "node", "connection", "endedAt")] == [
        "orders",
        "push",
        "shop",
        None,
    ]
    assert (ended["endedAt"][:19], ended["seconds"], ended["reason"]) == (
        "2026-01-01T00:01:30",
        90,
        "recovered",
    )


async def test_a_far_side_is_watched_however_its_address_is_spelled(bench, sent):
    outage(bench, "too-early", "https://shop.example")
    bench.deploy("pager", "p1", (alert("shop", "outage-began", farSide="HTTPS://Shop.example:443/api"),))
    for name, far_side in (("plain", "http://shop.example"), ("watched", "https://shop.example")):
        outage(bench, name, far_side)
    await bench.project()
    assert about(sent) == [("shop", "watched")]


@on_both_back_ends
async def test_projecting_again_asks_only_for_the_same_runs(bench, sent):
    watcher = next(name for name in "abcdefgh" if bench.log.partition_of(name) == bench.log.partitions - 1)
    watched = next(name for name in "stuvwxyz" if bench.log.partition_of(name) == 0)
    bench.deploy(watcher, "p1", (FAILURES,))
    await bench.project()
    bench.add("green", started(), finished(), workflow=watched)
    fail(bench, "first", watched)
    await bench.project()
    bench.deploy(
        watcher, "p2", (alert("failures", "run-ended"), alert("added", "run-ended", status="failed"))
    )
    await bench.project()
    fail(bench, "second", watched)
    await bench.project()
    assert about(sent) == [("failures", "first"), ("failures", "second"), ("added", "second")]
    first_time = list(sent)
    await rebuild(bench.log, bench.read)
    assert sent == first_time
    # A new process, whose watched partition is refilled before that of the watcher.
    await bench.place.drop()
    await bench.another_projector().catch_up({0: (await bench.log.ends())[0]})
    assert sent == first_time * 2


@on_both_back_ends
@pytest.mark.parametrize("answered_queries", range(3))
async def test_no_alert_is_lost_whenever_the_tables_are_dropped(bench, sent, monkeypatch, answered_queries):
    bench.deploy("pager", "p1", (FAILURES,))
    await bench.project()
    fail(bench, "r")
    events = [Logged(event, 0, 0, record.data) for event, record in bench.unwritten]
    database, queries = bench.read.database, count()
    fetch = database.fetch

    async def drop_and_fetch(query):
        if next(queries) == answered_queries:
            await bench.place.drop()
        return await fetch(query)

    monkeypatch.setattr(database, "fetch", drop_and_fetch)
    await Alerts(bench.log, bench.read, {}).raise_for(events)
    assert about(sent) == [("failures", "r")]


async def test_a_removed_trigger_fires_no_more(bench, sent):
    bench.deploy("pager", "p1", (FAILURES,))
    await bench.project()
    bench.deploy("pager", "p2")
    fail(bench, "while-removed")
    bench.deploy("pager", "p1")
    fail(bench, "restored")
    await bench.project()
    assert about(sent) == [("failures", "restored")]


async def test_an_alert_that_could_not_be_sent_holds_the_checkpoint_back(bench, sent, monkeypatch):
    async def down(messages):
        raise UnreachableError("down")

    bench.deploy("pager", "p1", (FAILURES,))
    fail(bench, "r")
    with monkeypatch.context() as patch:
        patch.setattr(bench.log, "send", down)
        with pytest.raises(UnreachableError):
            await bench.project()
    await bench.project()
    assert about(sent) == [("failures", "r")]
