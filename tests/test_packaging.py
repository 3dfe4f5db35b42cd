"""An editable install finds every file, so only these checks notice one that a wheel would lack."""

import tomllib
from fnmatch import fnmatch

from tests.support.command import ROOT

SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
FILES = [
    path.relative_to(ROOT)
    for folder in SETUPTOOLS["package-dir"].values()
    for path in (ROOT / folder).rglob("*")
    if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    # Of the examples, only the workflows that the editor offers are installed.
    if folder != "examples" or path.suffix == ".yaml" or path.name == "__init__.py"
]


def test_every_folder_of_code_is_a_listed_package():
    folders = {".".join(("mulligan", *path.parent.parts)) for path in FILES if path.suffix == ".py"}
    assert folders == set(SETUPTOOLS["packages"])


def test_every_other_file_is_package_data():
    patterns = [
        pattern.rpartition("/")[2] for each in SETUPTOOLS["package-data"].values() for pattern in each
    ]
    others = [path for path in FILES if path.suffix != ".py"]
    assert others
    assert [path for path in others if not any(fnmatch(path.name, pattern) for pattern in patterns)] == []


def test_the_image_is_built_from_every_folder_of_the_package():
    let_in = set((ROOT / ".dockerignore").read_text().splitlines())
    assert {f"!{folder}" for folder in SETUPTOOLS["package-dir"].values()} <= let_in
