"""A mask of which release 0.1.0 kept no note is not sent on by a run that begins after the upgrade."""

import json
import shutil

import pytest

from mulligan.client import Settings
from mulligan.client.filters import MissedFilter
from tests.histories.masks import fire
from tests.histories.record import FOLDER
from tests.support.http_server import HttpServer, Reply
from tests.support.service import Service
from tests.support.waiting import eventually

ANSWER = {"text": "[secret] is only a word here"}


@pytest.fixture
def shop(monkeypatch):
    with HttpServer() as server:
        for path in ("/ask", "/beside", "/send", "/tell"):
            server.route(path, Reply(200, ANSWER))
        monkeypatch.setenv("MULLIGAN_SECRET_SHOP", server.url)
        yield server


@pytest.fixture
def runs(tmp_path):
    shutil.unpack_archive(FOLDER / "0.1.0" / "masks.zip", tmp_path)
    return json.loads((tmp_path / "runs.json").read_text())


@pytest.fixture
async def service(runs, shop, tmp_path):
    async with Service(Settings(home=tmp_path)) as service:
        yield service


def sent(shop, path):
    return [request.json() for request in shop.requests(path)]


@pytest.mark.parametrize("name", ["failed", "large", "missed", "waiting", "parent"])
async def test_a_new_run_reads_the_fields_beside_an_old_mask_and_fails_at_it(service, runs, shop, name):
    client, run = service.client, runs[name]
    if name == "missed":
        await client.missed.start(MissedFilter(workflow="inactive"))
    elif name == "parent":
        await client.runs.resume(run)
    elif name != "waiting":
        run = (await client.runs.retry(run))["id"]
    await eventually(lambda: {"name": name, "answer": ANSWER} in sent(shop, "/beside"))
    ended = await client.runs.wait(run)
    assert sent(shop, "/send") == []
    assert ended["reason"]["code"] == "SECRET_NOT_KEPT"
    assert ended["reason"]["message"].startswith("trigger.payload.site was masked for a secret that release")


async def test_a_retry_of_such_a_retry_fails_too(service, runs):
    run = runs["failed"]
    for _ in range(2):
        run = (await service.client.runs.retry(run))["id"]
        assert (await service.client.runs.wait(run))["reason"]["code"] == "SECRET_NOT_KEPT"


async def test_the_retry_of_an_old_alert_reports_with_its_masks(service, runs, shop):
    retry = await service.client.runs.retry(runs["alert"])
    assert (await service.client.runs.wait(retry["id"]))["status"] == "succeeded"
    assert sent(shop, "/tell") == [{"shop": "[secret]"}]


async def test_a_payload_of_this_release_stays_text_in_a_missed_run_a_retry_and_a_child(service, shop):
    client = service.client
    await client.missed.discard(MissedFilter(workflow="inactive"))
    missed = await fire(service, "inactive", "new")
    await client.missed.start(MissedFilter(workflow="inactive"))
    await client.runs.wait(missed)
    await client.runs.wait((await client.runs.retry(missed))["id"])
    await client.runs.wait(await fire(service, "parent", "new"))
    assert sent(shop, "/send") == [{"site": "[secret] 2"}] * 3
