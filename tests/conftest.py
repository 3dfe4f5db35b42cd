import os
import secrets

import pytest

from tests.support.services import shared_services


def pytest_configure():
    # A developer's own settings must never point a test at real data.
    for name in list(os.environ):
        if name.startswith("MULLIGAN_") and not name.startswith("MULLIGAN_TEST_"):
            del os.environ[name]


@pytest.fixture(scope="session")
def services():
    with shared_services() as running:
        yield running


@pytest.fixture
def namespace():
    """A prefix for topics, and a name for a schema, that no other test uses."""
    return f"test_{secrets.token_hex(6)}"
