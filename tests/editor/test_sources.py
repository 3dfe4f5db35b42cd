import re
from hashlib import sha256
from pathlib import Path

from mulligan.web import console


def test_the_editor_is_typed_and_formatted(editor_tools):
    editor_tools("npm", "run", "lint")  # which asserts that the command succeeds


def test_the_editors_own_tests_pass(editor_tools):
    assert re.search(r"pass [1-9]", editor_tools("npm", "test"))


def test_the_committed_script_is_what_make_editor_builds(editor_tools, tmp_path):
    def contents(folder):
        return {file.name: sha256(file.read_bytes()).hexdigest() for file in folder.iterdir()}

    editor_tools("node", "build.js", tmp_path)
    assert contents(tmp_path) == contents(Path(console.__file__).with_name("static") / "editor")
