"""Replays each run of a story under its own definition."""

from mulligan.consumers.replay.connections import Connections
from mulligan.consumers.replay.recording import Recording
from mulligan.consumers.replay.sandbox import Overlay
from mulligan.consumers.replay.snapshot import snapshot
from mulligan.consumers.replay.trial import try_definition
from mulligan.core import events as e
from mulligan.core.ids import is_run
from tests.support.stored import histories_of, records_of
from tests.support.story import CATALOG


async def check_replays(story):
    histories = histories_of(records_of(story.events))
    for run in filter(is_run, list(story.histories)):
        events = story.histories[run]
        if not events:
            continue
        for event in events[:: len(events) // 20 + 1]:
            assert (await snapshot(histories, run, event.seq)).event == event
        last = await snapshot(histories, run, len(events))
        assert (last.run.status, last.counts.total()) == (story.states[run].status, len(last.steps))
        if not last.run.finished or len({event.revision for event in events}) > 1:
            continue
        recording = await Recording.of(histories, run, Connections(story.events))
        verdict = await try_definition(recording, last.run.plan, CATALOG, Overlay(story.payloads))
        assert (verdict.unanswered, verdict.differences) == (None, []), run
        assert [order.refusal for order in verdict.orders if order.refusal] == [], run
        assert verdict.statuses == [body.status for body in story.bodies(e.RunFinished, run)], run
