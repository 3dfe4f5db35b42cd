import json
import shutil
from dataclasses import dataclass

import pytest

from mulligan.client import Settings
from mulligan.core.clock import after
from tests.histories.dumps import restore
from tests.histories.night import DAY_SECONDS, LEFT_AT, clock_from, settings_for
from tests.histories.record import FOLDER
from tests.support.http_server import HttpServer, Reply
from tests.support.service import Service

_NIGHTS = sorted(FOLDER.glob("*/night-*.zip"))


@dataclass
class Night:
    settings: Settings
    runs: dict[str, str]  # by the names in night.py
    checkpoint: str
    shop: HttpServer  # mended, and with nothing in its ledger

    def service(self):
        """A day and an hour later, so the wait is over and one more night has been missed."""
        return Service(self.settings, clock=clock_from(after(LEFT_AT, DAY_SECONDS + 3600)))

    def charges(self):
        """The names of the orders that have been charged since."""
        return sorted(request.json()["order"] for request in self.shop.requests("/charge"))


@pytest.fixture(params=_NIGHTS, ids=lambda path: f"{path.parent.name}-{path.stem.removeprefix('night-')}")
def archive(request):
    return request.param


@pytest.fixture
def night_settings(archive, request, tmp_path):
    on_kafka = archive.stem == "night-kafka"
    return settings_for(tmp_path, request.getfixturevalue("services") if on_kafka else None)


@pytest.fixture
async def night(archive, night_settings, tmp_path, monkeypatch):
    """A copy of what a release left behind, which no later one has opened yet."""
    shutil.unpack_archive(archive, tmp_path)
    if not night_settings.embedded:
        await restore(tmp_path, night_settings)
    with HttpServer() as shop:
        for path in ("/stock", "/charge", "/rows"):
            shop.route(path, Reply(200))
        monkeypatch.setenv("MULLIGAN_SECRET_SHOP", shop.url)
        yield Night(night_settings, shop=shop, **json.loads((tmp_path / "facts.json").read_text()))
