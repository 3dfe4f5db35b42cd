import pytest

from mulligan.expressions.errors import EvaluationError
from mulligan.expressions.template import compile_string
from tests.support.http_server import closed_port
from tests.support.nodes import run_node


def rendered(kind, text, value):
    names = {"input": value, "vars": {"base": "http://shop.example:81/v1", "folder": "../in"}}
    return getattr(compile_string(text), kind)(names)


@pytest.mark.parametrize(
    ("kind", "text", "value", "expected"),
    [
        (
            "url",
            "${{ vars.base }}/a/${{ input }}",
            "x/../y?z#é",
            "http://shop.example:81/v1/a/x%2F..%2Fy%3Fz%23%C3%A9",
        ),
        ("url", "http://h/?q=${{ input }}&n=1", "a&b=c %", "http://h/?q=a%26b%3Dc%20%25&n=1"),
        ("url", "http://h/?q=/${{ input }}", "..", "http://h/?q=/.."),
        ("url", "http://h/${{ input }}.json", ".", "http://h/..json"),
        ("url", "${{ input }}", "http://h/a?b=c", "http://h/a?b=c"),
        ("path", "${{ vars.folder }}/${{ input }}", "2026/a..b #1.csv", "../in/2026/a..b #1.csv"),
        ("path", "in/${{ input }}", "/etc/hosts", "in//etc/hosts"),
        ("path", "in/${{ input }}/../b", "a", "in/a/../b"),
        ("path", "sftp://u:${{ input }}@h/${{ input }}", "p/@:", "sftp://u:p%2F%40%3A@h/p/@:"),
        ("path", "${{ '../in/' ~ input }}", "a", "../in/a"),
        ("path", "${{ '../in/' ~ input | replace('..', '') }}", "a..b", "../in/ab"),
        ("path", "${{ [vars.folder, input] | join('/') | upper }}", "a", "../IN/A"),
        ("path", "${{ '%s/%s' | format(vars[input], input) }}", "folder", "../in/folder"),
        ("path", "${{ input or vars.folder }}/a", "", "../in/a"),
        ("path", "out/${{ vars.folder }}/${{ '..' }}/${{ input }}", "a", "out/../in/../a"),
        ("path", "${{ input }}/../a", "in", "in/../a"),
        ("path", "${{ 'in/' ~ input }}", "%2e%2e/..%2Fa", "in/%2e%2e/..%2Fa"),
        ("url", "${{ vars.base ~ '/../v2/' ~ input }}", "a", "http://shop.example:81/v1/../v2/a"),
        ("url", "${{ 'http://h/' ~ input | urlencode }}", "../a", "http://h/..%2Fa"),
        ("url", "${{ 'http://h/' ~ input }}", "%2E%2E/a?b=/../", "http://h/%2E%2E/a?b=/../"),
        ("link", "${{ input | default(null) }}", "../v2/b", "../v2/b"),
        ("path", "sftp://u@${{ input }}/a", "h:22", "sftp://u@h:22/a"),
    ],
)
def test_a_value_stays_text_where_it_lands(kind, text, value, expected):
    assert rendered(kind, text, value) == expected


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("url", "http://h/a/${{ input }}/b", ".."),
        ("url", "http://h/a/${{ input }}?b", "."),
        ("url", "http://h/a/${{ input }}${{ input }}", "."),
        ("path", "in/${{ input }}", "../a"),
        ("path", "in/report-${{ input }}.csv", "/../../a"),
        ("path", "in/.${{ input }}/a", "."),
        ("path", "in/${{ input }}", "..\\a"),
        ("path", "in/${{ input }}", "a\0"),
        ("path", "${{ vars.folder }}/${{ input }}", ".."),
        ("path", "s3://bucket/in/${{ input }}", "a/../../b"),
        ("path", "${{ 'inbox/' ~ input }}", "../a"),
        ("path", "${{ 's3://bucket/in/' + input }}", "../a"),
        ("path", "${{ 'sftp://u@h/in/%s' % input }}", "../a"),
        ("path", "${{ input }}", "../a"),
        ("path", "${{ input }}/a", ".."),
        ("path", "${{ '../in/' ~ input }}", "../a"),
        ("path", "${{ vars.folder ~ '/' ~ input }}", "../in"),
        ("path", "${{ input or vars.folder }}", "../in"),
        ("path", "${{ 'in/' ~ input | urldecode }}", "%2e%2e/a"),
        ("path", "${{ 'in/.' ~ input }}", "./a"),
        ("path", "${{ 'in/' ~ input | replace('../', '') }}", "....//a"),
        ("path", "${{ (input.startswith('..') and input) or '~~/a' }}", "../a"),
        ("url", "${{ vars.base ~ '/users/' ~ input }}", "../admin"),
        ("url", "${{ vars.base ~ '/users/' ~ input }}", ".. "),
        ("url", "${{ vars.base ~ '/users/' ~ input }}", "..\\admin"),
        ("url", "${{ vars.base ~ '/users/' ~ input | urlencode }}", ".."),
        ("url", "${{ input }}", "http://h/a/../b"),
        ("link", "${{ '/pages/' ~ input }}", "../admin"),
    ],
)
def test_a_value_cannot_climb(kind, text, value):
    with pytest.raises(EvaluationError) as caught:
        rendered(kind, text, value)
    assert caught.value.code == "UNSAFE_VALUE"


@pytest.mark.parametrize(
    "files", ["${{ {'f': 'inbox/' ~ input} }}", {"f": "${{ {'path': 'inbox/' ~ input} }}"}]
)
async def test_a_path_inside_a_larger_value_cannot_climb(files):
    config = {"method": "POST", "url": f"http://127.0.0.1:{closed_port()}", "files": files}
    assert (await run_node("http-request", config, "../a")).error.code == "UNSAFE_VALUE"


async def test_a_listed_file_can_be_read_though_its_folder_was_named_with_dots(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "a.txt").write_text("text")
    [file] = (await run_node("list-files", {"path": f"{tmp_path}/work/.."})).output["files"]
    assert (await run_node("read-file", {"path": "${{ input.path }}"}, file)).output["size"] == 4
