"""The core is told facts. It reads no expression, status or type of node, and speaks for no front end."""

import re
from pathlib import Path

import pytest

from mulligan import core
from mulligan.nodes.catalog import BUILT_IN

# The slugs of one word are also the core's own nouns, as `merge` and `rollback` are.
SLUGS = "|".join(slug for slug in BUILT_IN if "-" in slug)
FOREIGN = {
    "the syntax of expressions": (r"\$\{\{", 'if "${{" in output:'),
    "a status of HTTP": (r"(error|failure)\.status\b|\b(40\d|42\d|50[1-4])\b", "in (502, 503)"),
    "a type of node": (rf"\b({SLUGS})\b|slug (==|!=|in|not in) [\"'(]", 'slug == "sql"'),
    "a flag": (r"(?<![\w-])--[a-z]", "use --force"),
    "a command": (r"\bmulligan [a-z]", "see `mulligan runs`"),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_the_core_does_not_know_of(kind):
    pattern, example = FOREIGN[kind]
    assert re.search(pattern, example)
    files = sorted(Path(core.__file__).parent.rglob("*.py"))
    lines = [(path.name, line) for path in files for line in path.read_text().splitlines()]
    assert lines
    assert [(name, line) for name, line in lines if re.search(pattern, line)] == []
