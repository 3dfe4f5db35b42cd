"""An embedded store that has been left with work to do, as a user's is before an upgrade."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from mulligan.client import Client, Settings
from mulligan.client.filters import RunFilter
from mulligan.core.clock import after
from mulligan.log.clock import wall_clock
from mulligan.web.webhooks import firing
from tests.support.service import Service
from tests.support.waiting import eventually

# Two steps park for want of a secret. One has a nested value as its input, and the other a row of a row set.
ORDERS = """
name: orders
triggers: [{id: in, type: webhook, public: true}]
nodes:
  - {id: left, nodeSlug: set, config: {value: "${{ input.body }}"}}
  - {id: right, nodeSlug: set, config: {value: "${{ input.body }}"}}
  - {id: both, nodeSlug: merge}
  - id: whole
    nodeSlug: set
    config: {value: "${{ (input.left ~ input.right) | length if secrets.READY else 0 }}"}
    onError: break
  - {id: each, nodeSlug: for-each, config: {items: "${{ [input.left, input.right] }}", collect: part}}
  - {id: part, nodeSlug: set, config: {value: "${{ item | length if secrets.READY else 0 }}"}, onError: break}
edges:
  - {from: left, to: both}
  - {from: right, to: both}
  - {from: both, to: whole}
  - {from: both, to: each}
  - {from: each, port: item, to: part}
"""
NAP = """
name: nap
triggers: [{id: in, type: webhook, public: true}]
nodes: [{id: nap, nodeSlug: wait, config: {seconds: "${{ input.body }}"}}]
"""
WATCHER = """
name: watcher
triggers: [{id: warned, type: run-ended, status: [warning]}]
nodes: [{id: note, nodeSlug: set, config: {value: "${{ input.run }}"}}]
"""
BODY = "x" * 40_000


async def runs_of(client, workflow):
    return (await client.runs.list(RunFilter(workflow=workflow)))["items"]


async def _is_asleep(client, run):
    return any(event["type"] == "WaitStarted" for event in (await client.runs.history(run))["items"])


async def record_home(stem):
    """Writes STEM.zip, with no projections. `facts.json` in it has the ids and a checkpoint."""
    with TemporaryDirectory() as folder:
        home = Path(folder)
        settings = Settings(home=home)
        async with Service(settings) as service:
            client = service.client.acting_as("operator")
            await client.workflows.deploy(
                [await client.compile_text(text) for text in (ORDERS, NAP, WATCHER)]
            )
            facts = {"parked": await firing.fire(service, "orders", "in", {"body": BODY}, "order 1")}
            [alert] = await eventually(lambda: runs_of(client, "watcher"))
            await client.runs.wait(alert["id"])
            facts["asleep"] = await firing.fire(service, "nap", "in", {"body": 86_400})
            await eventually(lambda: _is_asleep(client, facts["asleep"]))
            facts["awakeAt"] = after(wall_clock(), 86_400)
        async with Service(settings, ["web"]) as service:
            facts["sent"] = await firing.fire(service, "nap", "in", {"body": 0})
        async with Client(settings) as client:
            facts["checkpoint"] = (await client.audit.checkpoint())["checkpoint"]
        (home / "facts.json").write_text(json.dumps(facts))
        for path in home.glob("projections.*"):
            path.unlink()
        shutil.make_archive(stem, "zip", home)
