"""A server's place in the groups of engines and projectors."""

import asyncio
from dataclasses import replace

import pytest

from mulligan.core.errors import RefusedError
from mulligan.log.kafka import group
from tests.support.operating import echo, finished
from tests.support.relay import Relay
from tests.support.service import Service
from tests.support.waiting import eventually


@pytest.fixture
def works(define):
    async def check(service):
        await eventually(lambda: service._engine.engine.ready and service.store.projector._following)
        assert (await finished(service.client, define(echo(7))))["outputs"] == {"echo": 7}
        assert service.store.projector.trouble is None

    return check


async def test_a_server_that_cannot_reach_kafka_to_join_waits_and_then_works(kafka, works, caplog):
    async with Relay(f"kafka://{kafka.kafka}") as relay:
        await relay.open()
        async with Service(replace(kafka, kafka=relay.address)) as service:
            relay.shut()
            watch = asyncio.create_task(service.watch())
            joins = ("be one of the engines", "be one of the projectors")
            await eventually(lambda: watch.done() or all(join in caplog.text for join in joins))
            assert not watch.done(), watch.exception()
            troubles = await service.readiness()
            assert troubles["engine"]
            assert "nothing is listening" in troubles["projector"]
            await relay.open()
            await works(service)
            assert watch.cancel()


async def test_a_member_that_misses_a_deadline_as_after_a_pause_joins_again(
    kafka, works, monkeypatch, caplog
):
    look, hurried = group._raise_group_errors, set()

    async def hurried_once(cluster, name, consumer):
        if name not in hurried:
            hurried.add(name)
            async with cluster.call(f"stay in the group {name}", 0.01):
                await asyncio.sleep(1)
        await look(cluster, name, consumer)

    monkeypatch.setattr(group, "_raise_group_errors", hurried_once)
    caplog.set_level("INFO", "mulligan")
    async with Service(kafka) as service:
        watch = asyncio.create_task(service.watch())
        await eventually(lambda: watch.done() or caplog.text.count("Cannot stay in the group") == 2)
        await eventually(lambda: watch.done() or caplog.text.count("partitions assigned") > 1)
        assert not watch.done(), watch.exception()
        await works(service)
        assert watch.cancel()


async def test_a_broker_that_will_not_have_the_member_ends_the_server(kafka, monkeypatch):
    monkeypatch.setattr(group, "_SESSION_TIMEOUT_MS", 2000)
    async with Service(kafka) as service:
        with pytest.raises(RefusedError, match=r"does not admit .*InvalidSessionTimeout"):
            await service.watch()
