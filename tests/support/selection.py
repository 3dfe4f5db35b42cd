"""`--without-servers` leaves a test out at the moment that it asks for a server or a browser.

So no list or mark says which tests those are, and none can be out of date.
"""

import pytest

from scripts.services import Kafka, Postgres
from tests.chaos.engines import Engine
from tests.support.command import Mulligan
from tests.support.openssh import OpenSsh

_FIXTURES = ("services", "browser", "editor_tools")
_REASON = "needs a server or a browser"


def leave_out(*_, **__):
    pytest.skip(_REASON)


class WithoutServers:
    def pytest_sessionstart(self, session):
        patch = pytest.MonkeyPatch()
        session.config.add_cleanup(patch.undo)
        for server in (Kafka, Postgres, Engine, OpenSsh):
            patch.setattr(server, "__init__", leave_out)
        patch.setattr(Mulligan, "serve", leave_out)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        if any(name in item.fixturenames for name in _FIXTURES):
            leave_out()

    def pytest_report_teststatus(self, report):
        if report.skipped and _REASON in str(report.longrepr):
            return "left for `make test`", "", "LEFT OUT"
        return None
