"""A replay has no secrets, and so does not know what the masks in a run's data stand for."""

import pytest

from mulligan.consumers.replay.recording import Recording
from mulligan.consumers.replay.sandbox import Overlay
from mulligan.consumers.replay.trial import try_definition
from tests.support.masks import FETCH, RUN, World, pure, send
from tests.support.stored import histories_of, records_of

SITES = [{"site": "warehouse 2", "n": 12345678}, {"site": "shop", "n": 1}]
EDGES = "fetch > each, each.item > made > check, check.match > call > send, each.done > all"
NODES = {
    "each": pure("for-each", items="${{ input }}", collect="made"),
    "made": pure("set", value={"site": "${{ item.site }}", "next": "${{ item.n + 1 }}"}),
    "check": pure("check", condition="${{ input.site[0] == 'w' }}"),
    "call": pure("run-workflow", name="child"),
    "send": send("${{ item.site | upper }}", idempotencyKey="${{ item.site | sha256 }}"),
    "all": send("${{ input.results }}"),
}


async def replayed(changes, rotates=False, **rest):
    world = World(SITES, PIN="12345678")
    world.deploy("child", {"copy": pure("set", value="${{ input }}")})
    if rotates:
        world.after_fetch = lambda: world.environment.update(MULLIGAN_SECRET_DB="depot-9")
    fetch = FETCH | {"config": {"value": ["${{ secrets.DB }}", "${{ secrets.PIN }}"]}}
    run = await world.run({"fetch": fetch} | NODES, EDGES)
    assert run.status == ("failed" if rotates else "succeeded")
    recording = await Recording.of(histories_of(records_of(world.driver.events)), RUN)
    plan = world.plan({"fetch": fetch} | NODES | changes, EDGES, **rest)
    return await try_definition(recording, plan, world.catalog, Overlay(world.driver.payloads))


@pytest.mark.parametrize("rotates", [False, True])
async def test_an_unchanged_definition_shows_no_difference(rotates):
    verdict = await replayed({}, rotates)
    assert (verdict.unanswered, verdict.differences) == (None, [])
    assert verdict.statuses == ["failed" if rotates else "succeeded"]


async def test_a_changed_step_that_only_passes_masks_on_is_evaluated():
    verdict = await replayed({"all": send("${{ input['results'] }}")})
    assert (verdict.unanswered, verdict.differences, verdict.statuses) == (None, [], ["succeeded"])


async def test_a_changed_condition_on_masked_data_is_not_guessed():
    verdict = await replayed({"check": pure("check", condition="${{ input.site[1] == 'a' }}")})
    assert verdict.unanswered.place.node == "check"
    assert "masked" in verdict.unanswered.why
