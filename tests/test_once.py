"""CI's two runs have each test once between them."""

import subprocess
import sys

from tests.support.command import ROOT

SUITE = """
import pytest
from tests.chaos.engines import Engine

def note(request):
    with open(request.path.with_name("ran"), "a") as file:
        print(request.node.name, file=file)

@pytest.mark.parametrize("word", ["one", "two words"])
def test_plain(request, word):
    note(request)

def test_served(request):
    if request.config.option.without_servers:
        Engine()
    note(request)
"""


def test_the_second_run_takes_just_what_the_first_left_out(tmp_path):
    (suite := tmp_path / "test_suite.py").write_text(SUITE)

    def ran(*options):
        (tmp_path / "ran").write_text("")
        command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", f"--once={tmp_path / 'passed'}"]
        done = subprocess.run([*command, suite, *options], cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return sorted((tmp_path / "ran").read_text().splitlines())

    assert ran("--without-servers", "--numprocesses=1") == ["test_plain[one]", "test_plain[two words]"]
    assert ran() == ["test_served"]
