import pytest

from mulligan.nodes.expressions import EvaluationError, compile_string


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
    ],
)
def test_a_value_cannot_climb(kind, text, value):
    with pytest.raises(EvaluationError) as caught:
        rendered(kind, text, value)
    assert caught.value.code == "UNSAFE_VALUE"
