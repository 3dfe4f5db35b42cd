import json

from mulligan.compiler.problems import Report
from mulligan.compiler.source import read_mapping

_BUNDLED = "build/print-edits.js"
_SEED = "1"


def test_the_compiler_reads_an_edited_text_as_the_editor_meant_it(editor_tools):
    editor_tools(
        *("node_modules/.bin/esbuild", "tests/support/print-edits.ts", f"--outfile={_BUNDLED}"),
        *("--bundle", "--packages=external", "--platform=node", "--format=esm"),
    )
    cases = json.loads(editor_tools("node", _BUNDLED, _SEED))
    assert len(cases) > 1000
    for case in cases:
        report = Report(f"{case['what']} gave:\n{case['text']}")
        assert read_mapping(case["text"], report) == case["expected"], report.file
        assert not report.errors, report.problems()
