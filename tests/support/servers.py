import pytest

from tests.support.api import TOKENS, Api
from tests.support.command import Mulligan
from tests.support.installations import kafka_settings


def _served(folder, settings):
    with Mulligan(folder, **settings, **TOKENS) as command:
        yield command, command.serve()


@pytest.fixture(scope="package")
def embedded_server(tmp_path_factory):
    yield from _served(tmp_path_factory.mktemp("serve"), {})


@pytest.fixture(scope="package")
def kafka_server(services, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    yield from _served(folder, kafka_settings(services, folder))


def _api(server):
    command, process = server
    api = Api(process)
    api.command = command
    with api.http:
        yield api
    assert "Traceback" not in process.err


@pytest.fixture
def api(back_end, request):
    """A server that the tests share, on each back end. Its `command` has the same stores."""
    yield from _api(request.getfixturevalue(f"{back_end}_server"))


@pytest.fixture
def any_api(embedded_server):
    """Like `api`, for what never reaches the back end. Its test runs once."""
    yield from _api(embedded_server)


@pytest.fixture
def serve():
    """Starts a server of the test's own for a command, and gives its `Api`."""
    started = []

    def start(command, *arguments, **settings):
        started.append(Api(command.serve(*arguments, **TOKENS | settings), command.name))
        return started[-1]

    yield start
    for each in started:
        each.http.close()


@pytest.fixture
def on_kafka(services, tmp_path):
    """The command with a namespace of its own, and no `serve`."""
    with Mulligan(tmp_path, **kafka_settings(services, tmp_path)) as command:
        yield command
