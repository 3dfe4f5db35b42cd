"""An embedded store with work still to do on payloads in which release 0.1.0 put a mask and no note.

    python -m tests.histories.masks tests/histories/0.1.0

The Python must be one with that release installed. `runs.json` has the ids of these runs:

| Name | Is |
| --- | --- |
| `failed`, `large` | a webhook's run that failed at its first step; the second has a stored payload |
| `parent` | the same, of a workflow that goes on to hand its payload to a child |
| `alert` | the failed run of an alert about `parent`, whose reason shows a mask |
| `missed` | the run of a webhook that was missed |
| `waiting` | the run of a webhook still in the log |
"""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from mulligan.client import Settings
from mulligan.web.webhooks import firing
from tests.support.http_server import HttpServer, Reply
from tests.support.service import Service
from tests.support.waiting import eventually

HOOK = "triggers: [{id: in, type: webhook, public: true}]"
SEND = """
nodes:
  - id: ask
    nodeSlug: http-request
    config: {url: "${{ secrets.SHOP }}/ask"}
  - id: beside
    nodeSlug: http-request
    config:
      method: PUT
      url: "${{ secrets.SHOP }}/beside"
      body: {name: "${{ trigger.payload.name }}", answer: "${{ input.body }}"}
  - id: send
    nodeSlug: http-request
    config: {method: PUT, url: "${{ secrets.SHOP }}/send", body: {site: "${{ trigger.payload.site }}"}}
edges: [{from: ask, to: beside}, {from: beside, to: send}]
"""
CALL = """
nodes:
  - {id: ask, nodeSlug: http-request, config: {url: "${{ secrets.SHOP }}/ask"}}
  - {id: call, nodeSlug: run-workflow, config: {name: child, input: "${{ trigger.payload }}"}}
edges: [{from: ask, to: call}]
"""
WATCHER = """
name: watcher
triggers: [{id: failed, type: run-ended, status: [failed], workflow: parent}]
nodes:
  - id: tell
    nodeSlug: http-request
    config: {method: PUT, url: "${{ secrets.SHOP }}/tell", body: "${{ input.reason.details.body }}"}
"""
WORKFLOWS = [f"name: {name}\n{HOOK}{SEND}" for name in ("hook", "inactive", "child")]
WORKFLOWS += [f"name: parent\n{HOOK}{CALL}", WATCHER]


def fire(service, workflow, name, **more):
    return firing.fire(service, workflow, "in", {"name": name, "site": "[secret] 2", **more})


async def _live_through(settings):
    async with Service(settings) as service:
        client = service.client
        await client.workflows.deploy([await client.compile_text(text) for text in WORKFLOWS])
        await client.workflows.deactivate("inactive")
        runs = {
            "missed": await fire(service, "inactive", "missed"),
            "failed": await fire(service, "hook", "failed"),
            "large": await fire(service, "hook", "large", text="a" * 100_000),
            "parent": await fire(service, "parent", "parent"),
        }

        async def all_failed():
            failed = {run["id"] for run in (await client.runs.list())["items"] if run["status"] == "failed"}
            return len(failed) == 4 and failed

        [runs["alert"]] = await eventually(all_failed) - set(runs.values())
    async with Service(settings, ["web"]) as service:
        return runs | {"waiting": await fire(service, "hook", "waiting")}


def main(release):
    with TemporaryDirectory() as name, HttpServer() as shop:
        os.environ["MULLIGAN_SECRET_SHOP"] = shop.url
        for path in ("/ask", "/tell"):
            shop.route(path, Reply(422, {"shop": shop.url}))
        runs = asyncio.run(_live_through(Settings(home=Path(name))))
        (Path(name) / "runs.json").write_text(json.dumps(runs, indent=1))
        shutil.make_archive(release / "masks", "zip", name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
