"""The embedded store of each release must open, verify and go on with its work."""

import json
import shutil

import pytest

from mulligan.client import Settings
from mulligan.client.filters import IncompleteFilter
from mulligan.core.ids import child_id, firing_id, missed_id
from mulligan.log.clock import wall_clock
from mulligan.web.webhooks import firing
from tests.histories.home import BODY, runs_of
from tests.histories.record import FOLDER
from tests.support.service import Service
from tests.support.waiting import eventually

HOMES = sorted(FOLDER.glob("*/home.zip"))


def test_the_first_release_has_left_a_store():
    assert FOLDER / "0.1.0" / "home.zip" in HOMES


@pytest.mark.parametrize("archive", HOMES, ids=[path.parent.name for path in HOMES])
async def test_a_stored_home_goes_on_with_its_work_and_repeats_none(archive, tmp_path, monkeypatch):
    shutil.unpack_archive(archive, tmp_path)
    facts = json.loads((tmp_path / "facts.json").read_text())
    monkeypatch.setenv("MULLIGAN_SECRET_READY", "at last")
    shift = facts["awakeAt"] - wall_clock()
    async with Service(Settings(home=tmp_path), clock=lambda: wall_clock() + shift) as service:
        client = service.client

        async def naps_are_over():
            statuses = {run["id"]: run["status"] for run in await runs_of(client, "nap")}
            return statuses == {facts["asleep"]: "succeeded", facts["sent"]: "succeeded"}

        await eventually(naps_are_over)
        assert await firing.fire(service, "orders", "in", {"body": "again"}, "order 1") == facts["parked"]
        await client.incomplete.resume(IncompleteFilter(run=facts["parked"]))
        run = await client.runs.wait(facts["parked"])
        assert (run["status"], run["outputs"]["whole"]) == ("succeeded", 2 * len(BODY))
        assert run["outputs"]["each"]["results"] == [len(BODY)] * 2
        assert [len(await runs_of(client, name)) for name in ("orders", "watcher")] == [1, 1]
        assert (await client.audit.verify(against=facts["checkpoint"]))["findings"] == []


def test_derived_ids_stay_as_they_are():
    run = firing_id("orders", "nightly", 1_767_225_600_000_000)
    assert [run, missed_id(run), child_id(run, 3, 1)] == [
        "2812b153ef380ca4f73147cb",
        "15754396fa31a61648a22d7f",
        "0a218367d7ddbf66ebce5772",
    ]
