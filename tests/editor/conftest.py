import fcntl
import shutil
import subprocess
from pathlib import Path

import pytest

from scripts.servers.machine import Package, cache_folder, require

EDITOR = Path(__file__).parents[2] / "editor"


@pytest.fixture(scope="session")
def editor_tools():
    """Runs a command in `editor/`, whose packages are installed, and gives what it prints."""

    def run(*command):
        result = subprocess.run(command, cwd=EDITOR, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    npm = require(Package("Node and npm", "npm", "npm", "node"), lambda: shutil.which("npm"))
    installed, wanted = EDITOR / "node_modules" / ".package-lock.json", EDITOR / "package-lock.json"
    with (cache_folder() / "editor.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run side by side
        if not installed.exists() or installed.stat().st_mtime < wanted.stat().st_mtime:
            run(npm, "ci")
    return run
