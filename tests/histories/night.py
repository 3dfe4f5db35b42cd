"""What a bad night leaves behind, on both back ends, with the tables of the release that wrote it.

    python -m tests.histories.night tests/histories/RELEASE

The Python must be one with that release installed. Each archive's `facts.json` has a checkpoint, and the ids
of these runs:

| Name | Is |
| --- | --- |
| `parked` | an import with one of three rows parked |
| `waiting`, `queued` | a run that waits for a day, and the one in line behind it |
| `failed` | an order that failed at `stock`, as all those below did, so before its once-only `charge` |
| `retried`, `retry` | an order, and its retry, which charged |
| `retriedFromFile`, `retryFromFile` | the same, of a definition that was run without being deployed |
| `retriedInVain`, `vainRetry` | an order, and its retry, which failed too |
| `retrySent`, `sentRetry` | an order, and the run that a command still in the log is to start as its retry |
| `resumeSent` | an order with a resume still in the log |
| `cancelSent` | a second run in line, with a cancel still in the log |
| `sentWebhook` | the run of a webhook still in the log |

An order's payload is `{"body": NAME}`, which it sends to both steps. The schedule has missed three nights.
"""

import asyncio
import json
import os
import secrets
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import AsyncMock, patch

from mulligan.client import Client, Settings
from mulligan.core.clock import after, to_instant
from mulligan.log.clock import wall_clock
from mulligan.schemas.codec import decode_command
from mulligan.web.webhooks import firing
from tests.histories.dumps import dump
from tests.support.http_server import HttpServer, Reply
from tests.support.service import Service
from tests.support.services import shared_services
from tests.support.waiting import eventually

ORDER = """
name: order
triggers: [{id: in, type: webhook, public: true}]
nodes:
  - id: stock
    nodeSlug: http-request
    config: {method: PUT, url: "${{ secrets.SHOP }}/stock", body: {order: "${{ trigger.payload.body }}"}}
  - id: charge
    nodeSlug: http-request
    config: {method: POST, url: "${{ secrets.SHOP }}/charge", body: {order: "${{ trigger.payload.body }}"}}
edges: [{from: stock, to: charge}]
"""
IMPORT = """
name: import
nodes:
  - {id: each, nodeSlug: for-each, config: {items: "${{ input.rows }}"}}
  - id: send
    nodeSlug: http-request
    config: {method: POST, url: "${{ secrets.SHOP }}/rows", body: {sku: "${{ item.sku }}"}}
    onError: break
edges: [{from: each, port: item, to: send}]
"""
LINE = """
name: line
settings: {sequential: true}
nodes: [{id: nap, nodeSlug: wait, config: {seconds: "${{ input }}"}}]
"""
NIGHTLY = """
name: nightly
triggers: [{id: two, type: schedule, cron: "0 2 * * *", catchUp: none}]
nodes: [{id: note, nodeSlug: set, config: {value: "${{ run.scheduledAt }}"}}]
"""
WATCHER = """
name: watcher
triggers: [{id: warned, type: run-ended, status: [warning]}]
nodes: [{id: note, nodeSlug: set, config: {value: "${{ input.run }}"}}]
"""
DAY_SECONDS = 86_400
DEPLOYED_AT = to_instant(datetime(2026, 1, 5, 12, tzinfo=UTC))
LEFT_AT = after(DEPLOYED_AT, 3 * DAY_SECONDS)


def clock_from(instant):
    shift = instant - wall_clock()
    return lambda: wall_clock() + shift


async def _work(client, shop):
    async def ended(started, status):
        run = await client.runs.wait((await started)["id"])
        assert run["status"] == status, run
        return run["id"]

    shop.route("/rows", lambda request: Reply(422 if request.json()["sku"] == "b" else 201))
    shop.route("/stock", Reply(422))
    shop.route("/charge", Reply(201))
    rows = [{"sku": sku, "text": sku * 30_000} for sku in "abc"]  # too large for an event
    runs = {"parked": await ended(client.runs.start("import", {"rows": rows}), "warning")}
    for name in ("failed", "retried", "retriedInVain", "retrySent", "resumeSent"):
        runs[name] = await ended(client.runs.start("order", {"body": name}), "failed")
    from_file = client.runs.start(await client.compile_text(ORDER), {"body": "retriedFromFile"})
    runs["retriedFromFile"] = await ended(from_file, "failed")
    runs["vainRetry"] = await ended(client.runs.retry(runs["retriedInVain"]), "failed")
    shop.route("/stock", Reply(200))
    runs["retry"] = await ended(client.runs.retry(runs["retried"]), "succeeded")
    runs["retryFromFile"] = await ended(client.runs.retry(runs["retriedFromFile"]), "succeeded")
    for name, seconds in {"waiting": DAY_SECONDS, "queued": 0, "cancelSent": 100 * DAY_SECONDS}.items():
        runs[name] = (await client.runs.start("line", seconds))["id"]

    async def settled():
        statuses = [run["status"] for run in (await client.runs.list())["items"]]
        return len(statuses) == len(runs) + 1 and statuses.count("succeeded") == 3

    await eventually(settled)
    return runs


async def _leave_in_the_log(service, call):
    """The command that the call sends, to an engine that has gone since the call looked for one."""
    log = service.store.log
    sent, send = asyncio.Future(), log.send

    async def noting(messages):
        await send(messages)
        sent.set_result(decode_command(messages[0].data))

    with patch.object(log, "served", AsyncMock(return_value=True)), patch.object(log, "send", noting):
        calling = asyncio.ensure_future(call)
        command = await asyncio.wait_for(sent, 60)
        calling.cancel()
        await asyncio.wait([calling])
    return command


async def _live_through(settings, shop):
    async with Service(settings, clock=clock_from(DEPLOYED_AT)) as service:
        texts = (ORDER, IMPORT, LINE, NIGHTLY, WATCHER)
        await service.client.workflows.deploy([await service.client.compile_text(text) for text in texts])
    async with Service(settings, clock=clock_from(LEFT_AT)) as service:
        runs = await _work(service.client.acting_as("operator"), shop)
    async with Service(settings, ["web"]) as service:
        client = service.client.acting_as("operator")
        runs["sentWebhook"] = await firing.fire(service, "order", "in", {"body": "sentWebhook"})
        runs["sentRetry"] = (await _leave_in_the_log(service, client.runs.retry(runs["retrySent"]))).run
        await _leave_in_the_log(service, client.runs.resume(runs["resumeSent"]))
        await _leave_in_the_log(service, client.runs.cancel(runs["cancelSent"]))
    async with Client(settings) as client:
        return {"runs": runs, "checkpoint": (await client.audit.checkpoint())["checkpoint"]}


def settings_for(folder, services=None):
    """Those of a store in the folder or, given services, of a new namespace with its payloads there."""
    if services is None:
        return Settings(home=folder)
    return Settings(
        kafka=services.kafka,
        database=services.database,
        namespace=f"test_{secrets.token_hex(6)}",
        payloads=str(folder / "payloads"),
        partitions=2,
    )


async def _record(stem, services=None):
    with TemporaryDirectory() as name, HttpServer() as shop:
        folder = Path(name)
        os.environ["MULLIGAN_SECRET_SHOP"] = shop.url
        settings = settings_for(folder, services)
        (folder / "facts.json").write_text(json.dumps(await _live_through(settings, shop), indent=1))
        if services:
            await dump(settings, folder)
        shutil.make_archive(stem, "zip", folder)


def main(release):
    asyncio.run(_record(release / "night-embedded"))
    with shared_services() as services:
        asyncio.run(_record(release / "night-kafka", services))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
