"""An unchanged file keeps its revision, or an upgrade would redeploy it. Change a pin only with its file."""

from pathlib import Path

import pytest

from mulligan.compiler.workflow import compile_file
from tests.compiler.definitions import CATALOG

ROOT = Path(__file__).parents[2]
REVISIONS = {
    "examples/catalog-import.yaml": "ef2e98d07b0ab167e063b908",
    "examples/failed-folder.yaml": "1306e10aecba9e8eb95ff431",
    "examples/retry.yaml": "9c381a0983ff30b06489e37b",
    "examples/saga.yaml": "9bebcc691f56156cd5fd2217",
    "examples/supplier-feed.yaml": "227405721eec2300eb450aa1",
    "examples/triage.yaml": "2aed13f2e84b9d78819f145c",
    "tests/compiler/revisions/every-key.yaml": "8a67233995fb9eb685d13919",
    "tests/compiler/revisions/every-trigger.yaml": "b428857a60ccd6b882f01176",
    "tests/compiler/revisions/least.yaml": "d6942643ff4dbb1423f4d361",
    "tests/compiler/revisions/one-of-each-trigger.yaml": "23eed3ea159734dcec710c01",
    "tests/compiler/revisions/paged-sync.yaml": "7909a8233b5dcb9ec8a9756b",
    # 0.1.0 dropped these digits, and had no `keep`.
    "tests/compiler/revisions/exact-numbers.yaml": "87204eae0f0683393970a293",
    "tests/compiler/revisions/kept-names.yaml": "85595a5afde50b46bddae6fe",
}


@pytest.mark.parametrize("file", REVISIONS)
def test_an_unchanged_file_keeps_its_revision(file):
    assert compile_file(ROOT / file, CATALOG).plan.revision == REVISIONS[file]
