import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_import_check_sees_a_relative_import_against_the_order(tmp_path):
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for package in settings["tool"]["importlinter"]["root_packages"]:
        folder = tmp_path.joinpath(*package.split("."))
        folder.mkdir(parents=True)
        (folder / "__init__.py").touch()
    for module in ("log/store", "service/store", "web/metrics", "web/far_side_metrics"):
        (tmp_path / f"mulligan/{module}.py").touch()
    (tmp_path / "mulligan/web/console.py").write_text("from ..log.store import get\n")
    (tmp_path / "mulligan/core/rule.py").write_text("import time\nfrom ..log.store import put\n")
    result = subprocess.run(
        [Path(sys.executable).with_name("lint-imports")],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "mulligan.core.rule -> mulligan.log.store" in result.stdout
    assert "mulligan.core.rule -> time" in result.stdout
    assert "mulligan.web.console -> mulligan.log.store" in result.stdout
