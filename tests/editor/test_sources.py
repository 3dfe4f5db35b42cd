import re


def test_the_editor_is_typed_and_formatted(editor_tools):
    editor_tools("npm", "run", "lint")  # which asserts that the command succeeds


def test_the_editors_own_tests_pass(editor_tools):
    assert re.search(r"pass [1-9]", editor_tools("npm", "test"))
