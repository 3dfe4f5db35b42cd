"""A draft is parsed in parts, and must be read just as the whole would be."""

import random
from pathlib import Path

from mulligan.compiler import parsing
from mulligan.compiler.problems import DefinitionError, Report
from mulligan.compiler.sketch import read_draft
from mulligan.compiler.workflow import read_workflow

AWKWARD = """\
name: awkward
description: |
  - no entry
  - nor this
vars:
  quoted: "one
   - two"
  list:
  - &first {a: 010}
  - - nested
    - ~
  -
    late: 1
nodes:
  - id: a   # a comment
# another
    config:
      value: |+
        kept

  - <<: *first
    id: b
    text: >
      ${{ folded }}

  - plain
    and more
edges:
- {from: a,
   to: b}
- |
  last
  # line"""
TYPED = [
    "'",
    '"',
    "[",
    "]",
    "{",
    "- ",
    ": ",
    "\n",
    "\n  - ",
    " ",
    "#",
    "\t",
    "|",
    "\r",
    "~",
    "&",
    "\n---\n",
    "",
]


def outcome(read, text):
    try:
        data, report = read(text)
    except DefinitionError as error:
        return [(each, each.path) for each in error.problems]
    return repr(data), report.lines, [(each, each.path) for each in report.problems()]


def whole(text):
    return read_workflow(text, report := Report("w")), report


def test_a_text_in_any_state_of_typing_is_read_as_it_is_whole():
    examples = sorted((Path(__file__).parents[2] / "examples").rglob("*.yaml"))
    chance, readable = random.Random(1), 0
    texts = [path.read_text() for path in examples] + [AWKWARD, AWKWARD.replace("\n", "\r\n")]
    for _ in range(250):
        text = AWKWARD.replace("  - no entry\n  - nor this", "  text").replace("   - two", "   two")
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(TYPED) + text[at + chance.choice((0, 0, 1, 2)) :]
        texts.append(text)
    for text in texts:
        expected = outcome(whole, text)
        assert outcome(lambda text: read_draft(text, "w"), text) == expected, text
        readable += isinstance(expected, tuple)
    assert readable > 60


def test_only_what_has_changed_is_parsed_again(monkeypatch):
    text = "name: w\nnodes:\n" + "".join(f"  - id: n{each}\n    nodeSlug: set\n" for each in range(20))
    read_draft(text, "w")
    parsed, parse = [], parsing.parse
    monkeypatch.setattr(parsing, "parse", lambda text: parsed.append(text) or parse(text))
    data, report = read_draft("# new\n" + text.replace("id: n7", "id: renamed"), "w")
    assert [each for each in parsed if "nodeSlug" in each] == ["  - id: renamed\n    nodeSlug: set\n"]
    assert (data["nodes"][7]["id"], report.lines["nodes", 8, "nodeSlug"]) == ("renamed", 21)


def test_an_entry_of_many_values_is_read_and_not_kept():
    parsing._events_of.cache_clear()
    data, _ = read_draft(f"vars:\n  rows:\n  - {[1] * 600}\n", "w")
    assert (data, parsing._events_of.cache_info().currsize) == ({"vars": {"rows": [[1] * 600]}}, 0)
