from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.api import TOKENS
from tests.support.command import Mulligan, Process
from tests.support.http_server import HttpServer, Reply
from tests.support.installations import kafka_settings

FEED = """
nodes:
  - {id: each, nodeSlug: for-each, config: {items: "${{ input }}"}}
  - id: push
    nodeSlug: http-request
    config: {url: "${{ vars.shop }}/${{ item }}", auth: {bearer: "${{ secrets.API_KEY }}"}}
    retry: {maxAttempts: 2, backoffSeconds: 0.05}
    timeoutSeconds: 4
edges:
  - {from: each, port: item, to: push}
"""


@dataclass
class Week:
    """A served store with a run that a retry saved, one that met a 404, and one that timed out."""

    mulligan: Mulligan
    serve: Process
    shop: HttpServer
    feed: Path
    saved: str
    refused: str
    slow: str

    def changed(self, old, new):
        path = self.feed.with_name("changed.yaml")
        path.write_text(self.feed.read_text().replace(old, new))
        return path


@pytest.fixture(params=["embedded", "kafka"])
def week(request):
    return request.getfixturevalue("week_on_kafka" if request.param == "kafka" else "embedded_week")


@pytest.fixture(scope="package")
def embedded_week(tmp_path_factory):
    yield from _week(tmp_path_factory.mktemp("week"), {})


@pytest.fixture(scope="package")
def week_on_kafka(services, tmp_path_factory):
    folder = tmp_path_factory.mktemp("week")
    yield from _week(folder, kafka_settings(services, folder))


def _week(folder, settings):
    settings.pop("MULLIGAN_SECRET_API_KEY", None)
    with Mulligan(folder, **settings) as mulligan, HttpServer() as shop:
        serve = mulligan.serve(**TOKENS, MULLIGAN_SECRET_API_KEY="only-serve-has-this")
        shop.route("/fine", Reply(200, {"id": 1}))
        shop.route("/flaky", Reply(503), Reply(200, {"text": "x" * 100_000}))
        shop.route("/slow", Reply(200, delay_seconds=6), Reply(500))
        feed = mulligan.workflow(FEED, shop=shop.route("/gone", Reply(404)).removesuffix("/gone"))
        runs = [
            mulligan.json("run", feed, "--input", items, exits=status)["id"]
            for items, status in (('["fine", "flaky"]', 0), ('["gone", "fine"]', 1), ('["slow"]', 1))
        ]
        yield Week(mulligan, serve, shop, feed, *runs)
