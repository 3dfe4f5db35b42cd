from dataclasses import replace

from mulligan.client import Client
from mulligan.runtime import runner
from tests.support.operating import each, finished, node


async def test_a_step_waits_for_a_worker_before_its_attempt_starts(embedded, define, monkeypatch):
    monkeypatch.setattr(runner, "MAX_WORKERS", 1)
    work = node("work", "test:work", {"value": "${{ item }}"}, onError="ignore")
    path = define(each(concurrency=4), work)

    async with Client(replace(embedded, nodes=("tests.runtime.sample_nodes",))) as client:
        run = await finished(client, path, ["crash", "nap", "nap", "nap"])
        history = await client.runs.history(run["id"], node="work")

    attempts = [event["type"] for event in history["items"] if event["type"].startswith("Attempt")]
    assert attempts == ["AttemptStarted", "AttemptFailed", *["AttemptStarted", "AttemptSucceeded"] * 3]
