import json
from itertools import pairwise

import pytest

from mulligan.client import Client, Settings
from tests.support.far_sides import server
from tests.support.service import Service
from tests.support.waiting import eventually

__all__ = ["server"]


@pytest.fixture
def embedded(tmp_path):
    return Settings(home=tmp_path / "home")


@pytest.fixture
def kafka(services, namespace, tmp_path):
    return Settings(
        kafka=services.kafka,
        database=services.database,
        namespace=namespace,
        partitions=2,
        payloads=str(tmp_path / "payloads"),
    )


@pytest.fixture(params=["embedded", "kafka"])
def settings(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def service(settings):
    async with Service(settings, drain_seconds=1) as running:

        async def ready():
            return not any((await running.readiness()).values())

        await eventually(ready)
        yield running


@pytest.fixture
async def client(settings):
    """Embedded it brings its own engine. On Kafka a service runs beside it."""
    if settings.embedded:
        async with Client(settings, "ada") as own:
            yield own
    else:
        async with Service(settings, drain_seconds=1), Client(settings, "ada") as own:
            yield own


@pytest.fixture
def define(tmp_path):
    """Writes a workflow whose nodes follow one another, and gives its path."""

    def write(*nodes, name="orders", **rest):
        edges = [
            {"from": before["id"], "to": after["id"]} | ({"port": "item"} if before["id"] == "each" else {})
            for before, after in pairwise(nodes)
        ]
        path = tmp_path / f"{name}-{len(list(tmp_path.glob('*.json')))}.json"
        path.write_text(json.dumps({"name": name, "nodes": nodes, "edges": edges, **rest}))
        return path

    return write
