"""Under its own definition, any run must replay to no difference, whatever happened to it."""

import asyncio
from collections import Counter

import pytest

from mulligan.consumers.replay.connections import Connections
from mulligan.consumers.replay.recording import Recording
from mulligan.consumers.replay.sandbox import Overlay
from mulligan.consumers.replay.snapshot import snapshot
from mulligan.consumers.replay.trial import try_definition
from mulligan.core import events as e
from mulligan.core.ids import is_run
from tests.consumers.replay.weather import happenings, weathered
from tests.core.test_properties import Operated
from tests.histories.stories import stories
from tests.support.properties import UNSHRUNK, examples, run_seeded
from tests.support.stored import histories_of, records_of
from tests.support.story import CATALOG

STORIES = {title: story for _, title, story in stories()}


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
        assert (verdict.unanswered, verdict.differences) == (None, [])
        assert [order.refusal for order in verdict.orders if order.refusal] == []
        assert verdict.statuses == [body.status for body in story.bodies(e.RunFinished, run)]


@pytest.mark.parametrize("title", STORIES)
async def test_a_told_story_replays_as_it_happened(title):
    await check_replays(STORIES[title])


class Replayed(Operated):
    def teardown(self):
        super().teardown()
        if self.story is not None:
            asyncio.run(check_replays(self.story))


def test_random_runs_with_crashes_and_operators_replay_as_they_happened():
    run_seeded(Replayed, max_examples=examples(100), stateful_step_count=20, phases=UNSHRUNK)


async def test_random_runs_with_outages_rate_limits_and_questions_replay_as_they_happened():
    reached = Counter()
    for seed in range(examples(60)):
        story = weathered(seed)
        reached.update(happenings(story))
        try:
            await check_replays(story)
        except AssertionError as error:
            raise AssertionError(f"with the seed {seed}") from error
    held = {"outage", "maintenance", "probe", "widened", "gave-up", "dropped", "resumed by the engine"}
    excused = {"excused for outage", "excused for rate-limit", "excused for not-sent"}
    assert {*held, *excused, "found", "not found", "question failed", "on a connection"} <= set(reached)
