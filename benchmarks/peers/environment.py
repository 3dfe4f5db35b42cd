"""Installs the peers, and the profiler, apart from Mulligan's own environment."""

import os
import shutil
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness.bench import BUILD, say
from scripts.servers.machine import Package, require, run

RESTATE_VERSION = "1.8.1"

_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_NPM = Package("npm", "npm", "npm", "node")


class Tools(NamedTuple):
    python: Path
    py_spy: Path


@cache
def tools() -> Tools:
    folder = BUILD / "peers"
    python, installed = folder / "bin" / "python", folder / _REQUIREMENTS.name
    if not installed.exists() or installed.read_text() != _REQUIREMENTS.read_text():
        say(f"Installing the peers in {folder}")
        run(sys.executable, "-m", "venv", folder)
        run(python, "-m", "pip", "install", "--requirement", _REQUIREMENTS)
        shutil.copy(_REQUIREMENTS, installed)
    return Tools(python, python.with_name("py-spy"))


def restate_server() -> Path:
    folder = BUILD / f"restate-{RESTATE_VERSION}"
    binary = "node_modules/@restatedev/restate-server-*/bin/restate-server"
    if not any(folder.glob(binary)):
        say(f"Installing Restate in {folder}")
        # The package's install script only reports the installation to its makers.
        run(
            *(require(_NPM, lambda: shutil.which("npm")), "install", "--ignore-scripts", "--no-audit"),
            *("--prefix", folder, f"@restatedev/restate-server@{RESTATE_VERSION}"),
            env={**os.environ, "npm_config_update_notifier": "false"},
        )
    return next(folder.glob(binary))
