import copy
import json
from collections.abc import Sequence

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jinja2.sandbox import ImmutableSandboxedEnvironment

from mulligan.expressions.errors import EvaluationError, ExpressionError, LongEvaluationError
from mulligan.expressions.filters.registers import FILTERS, METHODS, TESTS
from mulligan.expressions.template import compile_string, compile_template

ROWS = [{"sku": "b", "n": 2, "tag": "x"}, {"sku": "A", "n": 5, "tag": "y"}, {"sku": "c", "n": 1, "tag": "x"}]
DATA = {"rows": ROWS, "name": " Ada lovelace ", "n": 7, "none": None, "map": {"b": 1, "a": 2}}


def value(source, data=DATA, quick=False, **names):
    return compile_string("${{ " + source + " }}").evaluate({"input": data, **names}, quick)


def failure(source, data=DATA, **names):
    with pytest.raises(EvaluationError) as caught:
        value(source, data, **names)
    return caught.value


class Million(Sequence):
    def __init__(self, positions=range(1_000_000), reads=None):
        self.positions, self.reads = positions, [] if reads is None else reads

    def __len__(self):
        return len(self.positions)

    def __getitem__(self, index):
        if isinstance(index, slice):
            return Million(self.positions[index], self.reads)
        self.reads.append(self.positions[index])
        return {"n": self.positions[index], "text": "x" * 10_000}


AS_IN_JINJA = r"""
1 + 2 * 3 - 4 / 8
[7 // 2, -7 % 3, 2 ** 10, -input.n, 'ab' * 2, [1] + [2], [0] * 3]
[1 < input.n <= 7, 'a' in 'cat', 2 not in [1], 'a' in input.map, not input.none, input.none or 'x', 1 and 0]
'a' ~ 1 ~ 2.5
'big' if input.n > 5 else 'small'
[input.rows[0].sku, input['rows'][-1]['n'], input.rows.1.n, input.name[1:4], input.rows[::-2]]
[input.missing | default(3), input.none | default(3), input.none | default(3, true), input.missing | d]
[input.n is defined, input.x is undefined, input.none is none, input.n is odd, input.n is divisibleby 7]
[input.n is number, input.name is string, input.map is mapping, input.n is not in [1], true is boolean]
[input.name | trim, input.name | upper, input.name | title, 'aB' | capitalize, input.name | wordcount]
['a-b-c' | replace('-', '+', 1), 'foo bar baz qux' | truncate(9), 'foo bar baz qux' | truncate(9, true)]
['%s is %05.1f%%' | format('x', 2.25), '%03d' % 7, '{}-{:.2f}-{a}'.format(1, 2, a=3), 'a\n\nb' | indent(2)]
input.rows | map(attribute='sku') | map('lower') | join(', ')
input.rows | map(attribute='x', default=0) | list
input.rows | selectattr('n', '>', 1) | rejectattr('tag', 'eq', 'y') | list
[input.rows | selectattr('x', 'defined') | list, [0, 1, 2] | select | list, [1, 2] | reject('odd') | list]
[input.rows | sum(attribute='n'), input.rows | max(attribute='n'), [3, 1] | min, input.rows | length]
[input.rows | sort(attribute='sku'), input.rows | sort(attribute='tag,n', reverse=true)]
['a', 'A', 'b'] | unique(case_sensitive=false) | list
[[1, 2, 3] | batch(2, 0) | list, [1, 2] | reverse | list, 'ab' | reverse]
[input.rows | first, input.rows | last, input.map | list, input.map | dictsort, input.map | items | list]
input.rows | groupby('tag') | map(attribute='list') | list
[2.567 | round(2), 2.5 | round, 2.1 | round(0, 'ceil'), 2.9 | round(0, 'floor'), -3 | abs]
['42' | int, ' 4.7 ' | int, 4.7 | int, 'ff' | int(base=16), '1.5' | float, 'x' | int(0), 'x' | float(1.5)]
['a,b'.split(','), ' a '.strip(), 'ab'.startswith('a'), 'ab'.endswith(('x', 'b')), '7'.zfill(3)]
[input.map.get('z', 0), input.map.keys() | list, input.map.values() | list, '-'.join(['a', 'b'])]
[range(3) | list, range(5, 0, -2) | list, {'a': {'b': 1}}, {'q': 'a b&'} | urlencode]
"""


@pytest.mark.parametrize("source", AS_IN_JINJA.strip().splitlines())
def test_an_expression_means_what_it_means_in_jinja(source):
    expected = ImmutableSandboxedEnvironment().compile_expression(source)(input=DATA)
    assert json.dumps(value(source)) == json.dumps(expected)


def test_one_expression_keeps_its_type_and_inside_text_it_is_json():
    template = compile_template(
        json.dumps({"a": ["${{ input }}"], "b": "is ${{ input }}, ${{ null }}", "c": 1})
    )
    data = {"ok": True, "é": [1]}
    assert template.evaluate({"input": data}) == {"a": [data], "b": 'is {"ok":true,"é":[1]}, null', "c": 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${{ '}}' }}", "}}"),
        ("${{{'a':{'b':1}}}}", {"a": {"b": 1}}),
        ('{"n":${{ 1 }}}', '{"n":1}'),
        ("${{ '${{' }} x }}", "${{ x }}"),
        ("${{ 'it\\'s' }}", "it's"),
        ("${{\n  1 +\n  2\n}}", 3),
        ("a${{ 'b' if false }}", "a"),
        ("${{ 'b' if false }}", None),
        ("${{ ('b' if false) | default('c') }}", "c"),
        ("${{ 1 }}\n", "1\n"),
    ],
)
def test_expressions_are_found_in_text(text, expected):
    assert compile_string(text).evaluate({}) == expected


def test_a_template_knows_what_it_reads():
    template = compile_template(json.dumps(["${{ nodes.a.b ~ nodes['c-d'] }}", {"k": "${{ secrets.KEY }}"}]))
    assert (template.names, template.nodes, template.secrets) == ({"nodes", "secrets"}, {"a", "c-d"}, {"KEY"})
    assert compile_string("${{ nodes[input] }}").nodes is None
    assert compile_string("${{ input.rows }}").reference == ("input", "rows")
    assert compile_string("${{ input.rows }}!").reference is None
    assert compile_template('{"a": ["{{ b }}"]}').constant


def test_a_missing_field_names_itself_and_those_present():
    error = failure("input.rows[0].price")
    assert error.code == "MISSING_FIELD"
    assert (
        str(error) == "in ${{ input.rows[0].price }}: input.rows.0 has no field 'price'; it has sku, n, tag"
    )


@pytest.mark.parametrize(
    "source",
    [
        "[input.x]",
        "input.x or 1",
        "input.none.a",
        "input.rows[3]",
        "[] | first",
        "input.rows | sum('x')",
        "item",
    ],
)
def test_what_is_missing_is_never_a_silent_null(source):
    assert failure(source).code == "MISSING_FIELD"
    assert value(f"({source}) | default('opted in')") == "opted in"


@pytest.mark.parametrize(
    "source", ["'12,50' | float", "'' | int", "null | int", "'nan' | float", "'1_0' | int"]
)
def test_a_failed_conversion_is_an_error_that_default_does_not_hide(source):
    assert failure(source + " | default(0)").code == "BAD_CONVERSION"


@pytest.mark.parametrize(
    "source",
    [
        "1e308 * 10",
        "1 / 0",
        "(-1) ** 0.5",
        "'1e999' | float",
        "'NaN' | fromjson",
        "'12' * 2",
        "'5' > 3",
        "'1' + 1",
    ],
)
def test_arithmetic_gives_a_json_number_or_an_error(source):
    assert source in str(failure(source))


def test_integers_keep_every_digit():
    big = 12345678901234567890123
    assert value("[input + 1, input | string | int, input | round, input | tojson | fromjson]", big) == [
        big + 1,
        *[big] * 3,
    ]


def test_keys_named_like_methods_read_as_data():
    data = {"items": [1], "keys": 2, "values": 3}
    assert value("[input.items, input.keys, input.values, input.keys() | first]", data) == [
        [1],
        2,
        3,
        "items",
    ]
    assert failure("input.items").code == "MISSING_FIELD"


def test_data_is_never_evaluated():
    assert compile_string("a ${{ input }}").evaluate({"input": "${{ 1 + 1 }}"}) == "a ${{ 1 + 1 }}"


@pytest.mark.parametrize("source", ["input.__class__", "''.__class__", "'{0.__class__}'.format(1)"])
def test_python_attributes_are_not_there(source):
    assert failure(source).code == "MISSING_FIELD"


@pytest.mark.parametrize(
    ("text", "message", "suggestion"),
    [
        ("${{ input | lenght }}", "no filter 'lenght'", "length"),
        ("${{ input | map('uper') }}", "no filter 'uper'", "upper"),
        ("${{ input is defind }}", "no test", "defined"),
        ("${{ input.clear() }}", "no method 'clear'", ""),
        ("${{ len(input) }}", "no function", "| length"),
        ("${{ input | round(digits=2) }}", "digits", "precision"),
        ("${{ input && 1 }}", "unexpected", "`and`"),
        ("${{ input + }}", "end of the expression", ""),
        ("${{ input", "not closed", "literal"),
        ("${{ 'a }}", "quote", ""),
        ("${{ }}", "empty", ""),
        ("${{ secrets[input] }}", "named outright", "secrets.NAME"),
        ("${{ 1e999 }}", "too large", ""),
        ("${{ " + "(" * 500 + "1" + ")" * 500 + " }}", "nested", ""),
        ("${{ " + "1+" * 500 + "1 }}", "nested", ""),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_expression_is_refused_when_it_is_compiled(text, message, suggestion):
    with pytest.raises(ExpressionError, match=message) as caught:
        compile_string(text)
    assert suggestion in (caught.value.suggestion or "")


@pytest.mark.parametrize(
    "source",
    [
        "'a' * 10 ** 10",
        "9 ** (9 ** 9)",
        "range(10 ** 30)",
        "[[[0] * 1000] * 1000] * 1000",
        "('a' * 100000) | replace('a', 'b' * 100000)",
        "range(100000) | join('x' * 100000)",
        "'a' | center(10 ** 10)",
        "'{:9999999999}'.format(1)",
        "([0] * 1000) | map('default', 'x' * 1000000, true)",
        "range(100000) | select('in', range(100000))",
        "'a' | regex_search('((a{1000}){1000}){1000}')",
        "('a' * 1000000) | regex_replace('(.+)', '\\\\1' * 1000)",
    ],
)
def test_work_and_memory_are_bounded(source):
    assert failure(source).code == "EXPRESSION_LIMIT"


def test_a_pattern_that_backtracks_is_stopped(monkeypatch):
    monkeypatch.setattr("mulligan.expressions.filters.patterns.TIME_LIMIT_SECONDS", 0.05)
    source = "('a' * 60 ~ '!') is match('(a|aa)+$')"
    with pytest.raises(LongEvaluationError):
        value(source, quick=True)
    assert failure(source).code == "EXPRESSION_LIMIT"


def test_a_quick_evaluation_gives_up_on_long_work_and_on_reading_rows():
    for source, data in (("input | sum | default(0)", [1] * 100_000), ("input[0]", Million())):
        with pytest.raises(LongEvaluationError):
            value(source, data, quick=True)
    assert value("input | sum", [1] * 100_000) == 100_000


def test_a_lazy_list_is_read_only_where_it_must_be():
    rows = Million()
    assert value("{'rows': input | list | default([])}", rows, quick=True)["rows"] is rows
    assert value("[input | length, input[5:-5] | length, input == [], not input]", rows, quick=True) == [
        1_000_000,
        999_990,
        False,
        False,
    ]
    assert value("[(input | first).n, (input | last).n, input[10:][2].n]", rows) == [0, 999_999, 12]
    assert rows.reads == [0, 999_999, 12]


def test_a_lazy_list_too_large_to_hold_is_refused_before_it_is_all_read():
    rows = Million()
    assert failure("input | tojson", rows).code == "EXPRESSION_LIMIT"
    assert len(rows.reads) < 10_000


@pytest.mark.parametrize(
    "source", ["secrets.KEY | upper | int", "secrets.KEY.a", "(secrets.KEY ~ 'x').a", "input[secrets.KEY]"]
)
def test_an_error_never_quotes_a_secret(source):
    assert "hunter" not in str(failure(source, secrets={"KEY": "hunter2" * 20})).lower()


def test_a_missing_field_beside_a_secret_is_still_named():
    assert "no field 'x'; it has rows" in str(failure("secrets.KEY ~ input.x", secrets={"KEY": "hunter2"}))


SAMPLES = [
    "input",
    "input.rows",
    "input.map",
    "input.name",
    "'n'",
    "','",
    "''",
    "'%d'",
    "0",
    "-1",
    "2.5",
    "null",
    "true",
    "[]",
]
SAMPLES += ["'2026-01-31'", "'UTC'", "10 ** 400", "'\\ud800'", "[[1, 2]]"]


@settings(derandomize=True, deadline=None, max_examples=1500)
@given(
    st.sampled_from(
        [f" | {name}" for name in FILTERS]
        + [f".{name}" for name in METHODS]
        + [f" is {name}" for name in TESTS if name.isalpha()]
        + [f" {sign} " for sign in ("+", "*", "%", "**", "//", "in", "<", "~")]
    ),
    st.sampled_from(SAMPLES),
    st.lists(st.sampled_from(SAMPLES), max_size=3),
)
def test_any_operation_on_any_data_gives_json_or_a_clear_error_and_changes_nothing(
    operation, subject, arguments
):
    data = copy.deepcopy(DATA)
    try:
        result = value(f"({subject}){operation}({', '.join(arguments)})", data)
    except (ExpressionError, EvaluationError):
        result = None
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert data == DATA
