import gc
import os
import secrets
import sys
from pathlib import Path

import pytest

from tests.support import forks
from tests.support.once import Once
from tests.support.s3_server import away_from_amazon
from tests.support.selection import WithoutServers, leave_out
from tests.support.services import shared_services

pytest_plugins = [
    f"tests.support.{name}" for name in ("benches", "clients", "installations", "servers", "topics")
]


def pytest_addoption(parser):
    parser.addoption(
        "--without-servers", action="store_true", help="leave out what needs a server or browser"
    )
    parser.addoption("--fork-commands", action="store_true", help="spare each command its imports")
    parser.addoption("--once", type=Path, help="a file of tests that have passed, to leave out and add to")


def pytest_configure(config):
    if config.option.without_servers:
        config.pluginmanager.register(WithoutServers())
    if config.option.once:
        config.pluginmanager.register(Once(config.option.once))
    if config.option.fork_commands:
        forks.enable()
    # With Python's own thresholds a tenth of the time goes on collecting.
    gc.set_threshold(50_000, 20, 20)
    # Compiling every module again would take most of the time of each process that a test starts.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # A developer's own settings must never point a test at real data.
    for name in list(os.environ):
        if name.startswith(("MULLIGAN_", "AWS_")) and not name.startswith("MULLIGAN_TEST_"):
            del os.environ[name]
    os.environ.update(away_from_amazon())


def pytest_collection_modifyitems(items):
    """The simulator's is the longest computation. Begun late, it would end alone."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/simulation/"))


def pytest_xdist_auto_num_workers(config):
    """With servers, tests wait for half of their time. More than eight would crowd the shared Postgres."""
    return min(8, os.cpu_count() + 1 if config.option.without_servers else 2 * os.cpu_count())


@pytest.fixture(scope="session")
def services(pytestconfig):
    if pytestconfig.option.without_servers:
        leave_out()
    with shared_services() as running:
        yield running


@pytest.fixture
def namespace():
    """A prefix for topics, and a name for a schema, that no other test uses."""
    return f"test_{secrets.token_hex(6)}"
