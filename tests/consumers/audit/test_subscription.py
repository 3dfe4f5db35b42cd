import asyncio

import pytest

from mulligan.client import Client, Settings
from mulligan.core.errors import RefusedError
from mulligan.schemas.codec import decode_event
from tests.consumers.audit.conftest import RECORDS, another_run

EVENTS = [decode_event(record.data) for record in RECORDS]


async def take(client, group, count):
    taken = []
    async with asyncio.timeout(60), client.analytics.subscribe(group) as events:
        async for received in events:
            taken.append(received.event)
            if len(taken) == count:
                break
    return taken


async def test_a_group_goes_on_from_the_event_that_it_had_not_finished(site):
    await site.fill(RECORDS)
    assert await take(site.client, "mine", 5) == EVENTS[:5]
    assert await take(site.client, "mine", 3) == EVENTS[4:7]
    assert await take(site.client, "theirs", 2) == EVENTS[:2]


async def test_an_event_whose_handler_fails_comes_again(site):
    await site.fill(RECORDS)

    async def handle():
        async with site.client.analytics.subscribe("mine") as events:
            async for received in events:
                assert received.offset < 3

    with pytest.raises(AssertionError):
        await handle()
    assert await take(site.client, "mine", 1) == [EVENTS[3]]


async def test_two_members_together_get_every_event_also_when_one_leaves(site):
    await site.fill(RECORDS)
    later = another_run("other")
    wanted, seen = {record[:2] for record in (*RECORDS, *later)}, set()

    async def member():
        async with site.client.analytics.subscribe("pair") as events:
            async for received in events:
                seen.add((received.event.stream, received.event.seq))
                if seen == wanted:
                    return

    async with asyncio.timeout(60):
        leaving = asyncio.create_task(member())
        while not seen:
            await asyncio.sleep(0.05)
        staying = asyncio.create_task(member())
        await asyncio.sleep(0.3)
        leaving.cancel()
        await asyncio.wait([leaving])
        await site.fill(later)
        await staying
    assert seen == wanted


async def test_a_subscriber_waits_for_an_embedded_store_that_is_yet_to_be_made(open_site, tmp_path):
    async with Client(Settings(home=tmp_path / "a")) as early:
        taking = asyncio.create_task(take(early, "mine", 2))
        await asyncio.sleep(0.1)
        await (await open_site("embedded")).fill(RECORDS)
        assert await taking == EVENTS[:2]


async def test_a_name_that_is_a_path_is_refused(embedded):
    with pytest.raises(RefusedError, match="group's name"):
        await take(embedded.client, "../log", 1)
