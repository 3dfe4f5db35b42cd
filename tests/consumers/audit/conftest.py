"""A real log on each back end, filled with chosen records, and a client of it."""

import asyncio
import sqlite3
from contextlib import AsyncExitStack, closing
from dataclasses import replace

import pytest

from mulligan.client import Client, Settings
from mulligan.core.clock import after
from mulligan.core.ids import record_id
from mulligan.projections.statements import Statement
from mulligan.schemas.codec import decode_event
from mulligan.service.store import open_store
from tests.histories.record import recorded
from tests.support.stored import append, records_of

HISTORIES = {history["title"]: history for history in recorded()}


def history_with(*types):
    return next(
        each for each in HISTORIES.values() if {record.type for record in each["records"]} >= {*types}
    )


RECORDS = history_with("StepParked", "IncompleteResolved", "LoopFinished")["records"]


def another_run(name, later_seconds=0):
    """The run of `RECORDS` under another id."""
    events = []
    for event in (decode_event(each.data) for each in RECORDS if each.stream == "run"):
        body = event.body
        if getattr(body, "record", None):
            body = replace(body, record=record_id(name, body.step))
        events.append(replace(event, stream=name, body=body, at=after(event.at, later_seconds)))
    return records_of(events)


class Site:
    def __init__(self, settings, stack):
        self.settings, self._stack = settings, stack

    async def open(self):
        self.store = await self._stack.enter_async_context(open_store(self.settings))
        self.client = await self._stack.enter_async_context(Client(self.settings))
        return self

    async def fill(self, records, payloads=None, *, project=True):
        for key, content in (payloads or {}).items():
            self.store.payloads.put(key, content)
        await append(self.store.log, records, self.store.log.partition_of("flow"))
        if project:
            await self.store.projector.catch_up()

    async def tell(self, tell):
        """Fill the log with a story, each stream on the partition of its workflow, and give its events."""
        story, log = await asyncio.to_thread(tell), self.store.log
        for key, content in story.payloads.contents.items():
            self.store.payloads.put(key, content)
        placed = list(zip(story.events, records_of(story.events), strict=True))
        for partition in range(log.partitions):
            own = [record for event, record in placed if log.partition_of(event.workflow) == partition]
            await append(log, own, partition)
        await self.store.projector.catch_up()
        return story.events

    def tamper(self, sql, *parameters):
        """Change the embedded log behind Mulligan's back."""
        with closing(sqlite3.connect(self.settings.home / "log.sqlite")) as connection, connection:
            assert connection.execute(sql, parameters).rowcount

    async def change_projections(self, sql):
        await self.store.projections.database.write([], [Statement(sql, {})])

    async def findings(self, against=None):
        found = await self.client.audit.verify(against)
        assert found["ok"] == (not found["findings"]) == (found["checkpoint"] is not None)
        return found["findings"]

    async def first(self, against=None):
        finding = (await self.findings(against))[0]
        return finding["kind"], finding["run"], finding["seq"], finding["offset"]


@pytest.fixture
async def open_site(request, tmp_path, namespace):
    """Opens a site of its own for each name."""

    async def opened(back_end, name="a"):
        settings = Settings(home=tmp_path / name)
        if back_end == "kafka":
            services = request.getfixturevalue("services")
            settings = Settings(
                kafka=services.kafka,
                database=services.database,
                namespace=f"{namespace}_{name}",
                partitions=2,
                payloads=str(tmp_path / name / "payloads"),
            )
        return await Site(settings, stack).open()

    async with AsyncExitStack() as stack:
        yield opened


@pytest.fixture(params=["embedded", "kafka"])
def back_end(request):
    return request.param


@pytest.fixture
async def site(open_site, back_end):
    return await open_site(back_end)


@pytest.fixture
async def embedded(open_site):
    return await open_site("embedded")
