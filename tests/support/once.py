"""`--once FILE` leaves out the tests that the file lists, and adds to it those that pass.

A test that was skipped, failed or never reached is not listed, so a later run still has it.
"""

import pytest


class Once:
    def __init__(self, path):
        self._path = path
        self._earlier = set(path.read_text("utf-8").splitlines()) if path.exists() else set()
        self._passed, self._unsound = set(), set()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in self._earlier])
        items[:] = [item for item in items if item.nodeid not in self._earlier]

    def pytest_runtest_logreport(self, report):
        if not report.passed:
            self._unsound.add(report.nodeid)
        elif report.when == "call":
            self._passed.add(report.nodeid)

    def pytest_sessionfinish(self, session):
        """Only now, and not by a worker, since all workers must collect the same tests."""
        if not hasattr(session.config, "workerinput"):
            listed = sorted(self._earlier | (self._passed - self._unsound))
            self._path.write_text("".join(f"{each}\n" for each in listed), "utf-8")
