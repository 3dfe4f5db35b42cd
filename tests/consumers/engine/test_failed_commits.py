"""An engine that outlives a failed commit knows what it sent and what came back."""

import asyncio
from collections import Counter
from threading import Event

import pytest

from mulligan.log.embedded.lease import EmbeddedLease
from mulligan.log.interface import CommitUnknownError
from mulligan.log.kafka.lease import KafkaLease
from tests.support.http_server import Reply
from tests.support.operating import each, post
from tests.support.waiting import eventually


def fail_a_commit(monkeypatch, event_type, written):
    """The next one that holds such an event. Gives the list of the leases that commit afterwards."""
    failed, later = [], []
    for kind in (EmbeddedLease, KafkaLease):

        async def commit(lease, pending, real=kind.commit):
            if not failed and any(record.type == event_type for record in pending.records):
                failed.append(lease)
                if written:
                    await real(lease, pending)
                raise CommitUnknownError("no answer came")
            if failed and lease.partition == failed[0].partition:
                later.append(lease)
            return await real(lease, pending)

        monkeypatch.setattr(kind, "commit", commit)
    return later


async def endings(client, run):
    history = await client.runs.history(run, node="push", limit=1000)
    return Counter(event["type"] for event in history["items"] if event["type"].startswith("Attempt"))


@pytest.mark.parametrize("written", [False, True], ids=["failed", "only seemed to"])
async def test_answers_that_came_before_during_and_after_are_recorded(
    service, define, server, monkeypatch, written
):
    gates = [Event() for _ in range(3)]
    statuses = [201, 201, 422, 201, 201, 201]
    url = server.route("/charge", lambda r: Reply(statuses[r.json()[0]], gate=gates[r.json()[0] // 2]))
    path = define(each(concurrency=6), post(url, ["${{ item }}"], onError="ignore"))
    run = (await service.client.runs.start(path, list(range(6))))["id"]
    await asyncio.to_thread(server.wait_for, count=6)

    later = fail_a_commit(monkeypatch, "AttemptSucceeded", written)
    lease = service.store.log.lease

    async def lease_again(*arguments, **options):
        gates[1].set()
        await asyncio.sleep(0.2)  # for the answers to come first, though either order must work
        return await lease(*arguments, **options)

    monkeypatch.setattr(service.store.log, "lease", lease_again)
    gates[0].set()
    await eventually(lambda: later)
    assert gates[1].is_set()
    gates[2].set()

    assert (await service.client.runs.wait(run))["handledErrors"] == 1
    assert await endings(service.client, run) == {
        "AttemptStarted": 6,
        "AttemptSucceeded": 5,
        "AttemptFailed": 1,
    }
    assert len(server.requests()) == 6


async def test_an_attempt_whose_start_only_seemed_to_fail_is_sent_once(service, define, server, monkeypatch):
    later = fail_a_commit(monkeypatch, "AttemptStarted", written=True)
    run = (await service.client.runs.start(define(post(server.route("/charge", Reply(201))))))["id"]

    assert (await service.client.runs.wait(run))["status"] == "succeeded"
    assert later
    assert await endings(service.client, run) == {"AttemptStarted": 1, "AttemptSucceeded": 1}
    assert len(server.requests()) == 1
