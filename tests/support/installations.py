"""Every fixture here that gives a `Mulligan` runs its test twice: embedded, and on Kafka and Postgres."""

import secrets

import pytest

from tests.support.command import ROOT, Mulligan
from tests.support.http_server import HttpServer
from tests.support.smtp_server import SmtpServer

SECRET = "hunter2/Zq8+pW?x=9f3k"
_EVERYWHERE = {"MULLIGAN_SECRET_API_KEY": SECRET}
OWN_NODES = {"MULLIGAN_NODES": "tests.support.own_nodes", "PYTHONPATH": str(ROOT)}


def kafka_settings(services, folder):
    return {
        "MULLIGAN_KAFKA": services.kafka,
        "MULLIGAN_DATABASE": services.database,
        "MULLIGAN_NAMESPACE": f"test_{secrets.token_hex(6)}",
        "MULLIGAN_PAYLOADS": str(folder / "payloads"),
        "MULLIGAN_PARTITIONS": "2",
        **_EVERYWHERE,
    }


@pytest.fixture(params=["embedded", "kafka"])
def back_end(request):
    return request.param


@pytest.fixture(scope="session")
def shared_namespace(services, tmp_path_factory):
    """The settings of a namespace that one `serve` looks after for the whole session."""
    folder = tmp_path_factory.mktemp("serve")
    with Mulligan(folder, **kafka_settings(services, folder)) as command:
        command.serve(**OWN_NODES)
        yield command.settings


@pytest.fixture
def mulligan(back_end, request, tmp_path):
    """Ready to run workflows. On Kafka it shares its namespace, and `serve` has another working folder."""
    settings = request.getfixturevalue("shared_namespace") if back_end == "kafka" else _EVERYWHERE
    with Mulligan(tmp_path, **settings) as command:
        yield command


@pytest.fixture
def served(mulligan):
    """Like `mulligan`, with a `serve` on the embedded back end too."""
    if not mulligan.on_kafka:
        mulligan.serve()
    return mulligan


@pytest.fixture
def isolated(back_end, request, tmp_path):
    """With stores of its own and no `serve`, for a test that starts and kills its own."""
    on_kafka = back_end == "kafka"
    settings = kafka_settings(request.getfixturevalue("services"), tmp_path) if on_kafka else _EVERYWHERE
    with Mulligan(tmp_path, **settings) as command:
        yield command


@pytest.fixture
def shop():
    """The far side."""
    with HttpServer() as server:
        yield server


@pytest.fixture
def mailbox():
    with SmtpServer() as server:
        yield server


@pytest.fixture
def plain(tmp_path):
    """The command with no settings, for what does not depend on the back end. Its test runs once."""
    with Mulligan(tmp_path) as command:
        yield command
