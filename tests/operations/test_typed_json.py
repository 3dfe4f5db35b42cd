import pytest

from mulligan.cli.options import json_value
from mulligan.core.errors import RefusedError
from mulligan.web.console.payloads import parsed

CLEAN = '{\n  "zip": "01234",\n  "lines": [{"sku": "ä"}, {"sku": "b"}]\n}\n'


@pytest.fixture(params=["file", "console"])
def read(request, tmp_path):
    def from_file(text):
        (tmp_path / "fix.json").write_text(text)
        return json_value("--item", f"@{tmp_path / 'fix.json'}")

    return from_file if request.param == "file" else lambda text: parsed(text, "item")


@pytest.mark.parametrize("text", [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n")])
def test_a_correction_is_read_however_it_was_saved(read, text):
    assert read(text) == {"zip": "01234", "lines": [{"sku": "ä"}, {"sku": "b"}]}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace('"b"', '"b", "sku": "c"'), "the key 'sku' is there twice"),
        (" \n", "it is empty"),
        (f"```json\n{CLEAN}```", "Markdown fence"),
        (f"// mended\n{CLEAN}", "no comments"),
        (CLEAN.replace("]", "],"), "remove the comma"),
        (CLEAN.replace('"', "'"), "line 2, column 3 (text goes between straight double quotes"),
        (CLEAN.replace('"b"', "\u201cb\u201d"), "straight double quotes"),
        (CLEAN.replace(": ", ":\u00a0"), "no-break space"),
        (CLEAN.replace('"01234"', "01234"), "cannot begin with 0"),
        (CLEAN.replace('"b"', "None"), "null"),
        (CLEAN.replace("ä", "C:\\data"), "backslash"),
    ],
    ids=lambda text: ascii(text[-20:]),
)
def test_a_slip_in_a_correction_is_named(read, text, words):
    with pytest.raises(RefusedError) as refusal:
        read(text)
    assert words in str(refusal.value)


def test_a_file_in_an_old_encoding_says_how_to_save_it(tmp_path):
    (tmp_path / "fix.json").write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(RefusedError, match="save it as UTF-8"):
        json_value("--item", f"@{tmp_path / 'fix.json'}")
