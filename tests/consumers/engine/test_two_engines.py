"""Two engines may decide the very same start, at the same time by their clocks. Only one of them wrote it."""

import asyncio
from threading import Event

from mulligan.client import Client
from mulligan.log.clock import wall_clock
from mulligan.log.embedded.lease import EmbeddedLease
from mulligan.log.interface import CommitUnknownError
from mulligan.nodes.catalog import Catalog
from mulligan.service.engine import RunningEngine
from mulligan.service.store import open_store
from tests.support.http_server import Reply
from tests.support.operating import post
from tests.support.waiting import eventually


async def test_a_start_that_another_engine_wrote_is_not_sent_again(embedded, define, server, monkeypatch):
    now, failed, other_is_gone = wall_clock(), asyncio.Event(), asyncio.Event()
    charge = server.route("/charge", Reply(201, gate=Event()), Reply(201))

    async def commit(lease, pending, real=EmbeddedLease.commit):
        if not failed.is_set() and any(record.type == "AttemptStarted" for record in pending.records):
            failed.set()
            raise CommitUnknownError("no answer came")
        return await real(lease, pending)

    def engine_on(store):
        return RunningEngine(
            embedded, store, Catalog(), serving=True, on_commit=lambda *_: None, clock=lambda: now
        )

    monkeypatch.setattr(EmbeddedLease, "commit", commit)
    async with open_store(embedded) as store, open_store(embedded) as other_store, Client(embedded) as client:

        async def lease(partition, *, serving, real=store.log.lease):
            if failed.is_set():
                await other_is_gone.wait()
            return await real(partition, serving=serving)

        monkeypatch.setattr(store.log, "lease", lease)
        first = engine_on(store)
        try:
            await eventually(store.log.served)
            run = (await client.runs.start(define(post(charge))))["id"]
            await failed.wait()
            other = engine_on(other_store)
            await asyncio.to_thread(server.wait_for, count=1)
            await other.close(0)
            other_is_gone.set()

            async def ended():
                return (found := await client.runs.show(run))["finishedAt"] and found

            found = await eventually(ended)
        finally:
            await first.close(0)
    assert len(server.requests()) == 1
    assert (found["status"], found["reason"]["kind"]) == ("failed", "lost")
