"""An expression gives the right value or, where the data could mean two things, says what to write."""

import hashlib
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mulligan.expressions.data import as_text
from mulligan.nodes.jsontext import decode
from tests.expressions.test_evaluation import failure, value
from tests.support.nodes import run_node

DATA = decode('{"long": 12345678901234567.89, "tiny": 0.00000012, "price": 19.90, "qty": "0"}')
BERLIN = "'Europe/Berlin'"


def cases(table):
    return [line.split(" => ") for line in table.strip().splitlines()]


RIGHT = f"""
[input.long, input.tiny, input.price, 0.12345678901234567891] => [12345678901234567.89,0.00000012,19.90,0.12345678901234567891]
input.tiny ~ ' ' ~ input.long => 0.00000012 12345678901234567.89
[input.tiny] | join ~ {{'q': input.tiny}} | urlencode => 0.00000012q=0.00000012
'%s %.2f' % [input.tiny, input.long] => 0.00000012 12345678901234567.89
'{{}} {{:>11}} {{:,.1f}}'.format(input.tiny, input.tiny, input.long) => 0.00000012  0.00000012 12,345,678,901,234,567.9
input.long | tojson(2) | fromjson => 12345678901234567.89
[input.long + 0.01, -input.long, (-input.long) | abs] => [12345678901234567.9,-12345678901234567.89,12345678901234567.89]
[input.long | int, input.long | round(1), input.long | float] => [12345678901234567,12345678901234567.9,12345678901234567.89]
input.long | format_number => 12345678901234567.89
['12345678901234567.89' | float, '12.345.678.901.234.567,89' | parse_number(',')] | unique => [12345678901234567.89]
[input.long == 12345678901234567.88, input.long > 12345678901234567.88, input.price == 19.9] => [false,true,true]
[(19.99 * 100) | int, 0.1 + 0.2, [0.1, 0.2] | sum, 1.1 ** 2, 0.3 / 0.1] => [1999,0.3,0.3,1.21,3.0]
[0.3 // 0.1, 0.3 is divisibleby 0.1, -7.5 % 2, 2.675 | round(2)] => [3.0,true,0.5,2.68]
[1 / 3 * 3, 1 / 3, 12345678901234567891 / 10] => [1.0,0.3333333333333333,1234567890123456789.1]
['9', '10', '2'] | max(by='number') => 10
['9', '10', '2'] | max(by='text') => 9
['9', '10', '2'] | min(by='number') => 2
['9', 10, '2'] | sort(by='number') => ["2","9",10]
[9, 10, 2] | sort(true, by='text') => [9,2,10]
[['3', '1', '2'] | sort, ['9', '10', 'x'] | sort, ['09', '10'] | max] => [["1","2","3"],["10","9","x"],"10"]
[['b', '10'], ['b', '9'], ['a', '11']] | sort(attribute='0,1', by='number') => [["a","11"],["b","9"],["b","10"]]
['1.0' == '1', '007' in ['7'], 'n/a' == 0, '' == 0, '1' < '2', '9' < 'a'] => [false,false,false,false,true,true]
[input.qty | int == 0, input.qty in [0, '0'], 200 in {{'200': 1}}, [1, 'a'] == ['1', 'b']] => [true,true,true,false]
['aB3x', 'Ab3X'] | unique => ["aB3x","Ab3X"]
[1, true, 1.0, '1', [1], [1.0], [true]] | unique => [1,true,"1",[1],[true]]
[['a'], ['B'], ['A'], ['a']] | groupby(0) | map(attribute='grouper') => ["a","A","B"]
[['a'], ['A']] | groupby(0, case_sensitive=false) | length => 1
['false' or 'none', '0' if input.qty, '123' | list | join(',')] => ["false","0","1,2,3"]
'a\\r\\n\\r\\nb\\x0cc' | indent(1) | tojson => "a\\r\\n\\r\\n b\\fc"
['x' | int(0), '12,50' | float(null)] => [0,null]
(('1701011200123' | int) / 1000) | parse_date => 2023-11-26T15:06:40.123000Z
['20260131' | parse_date, 253402300799 | parse_date] => ["2026-01-31T00:00:00Z","9999-12-31T23:59:59Z"]
'Wed, 1 Jul 2026 12:00:00 GMT' | parse_date('%a, %d %b %Y %H:%M:%S %Z', {BERLIN}) => 2026-07-01T14:00:00+02:00
'Wed, 1 Jul 2026 12:00:00 GMT' | parse_date('%a, %d %b %Y %H:%M:%S GMT', {BERLIN}) => 2026-07-01T14:00:00+02:00
'2026-07-01T12:00Z' | parse_date('%Y-%m-%dT%H:%MZ', {BERLIN}) => 2026-07-01T14:00:00+02:00
'2026-10-25 02:30 CET' | parse_date('%Y-%m-%d %H:%M %Z', {BERLIN}) => 2026-10-25T02:30:00+01:00
'2026-10-25 02:30' | parse_date(timezone={BERLIN}, prefer='earlier') => 2026-10-25T02:30:00+02:00
'2026-03-29 02:30' | parse_date(timezone={BERLIN}, prefer='later') => 2026-03-29T03:30:00+02:00
'2026-09-06' | parse_date(timezone='America/Santiago') => 2026-09-06T01:00:00-03:00
'2026-07-01T14:00+02:00' | format_date('%H:%MZ') => 12:00Z
'2026-07-01T12:00:00.123456789Z' | add_time(hours=1) => 2026-07-01T13:00:00.123456789Z
'2026-01-01T00:00:00.123456789Z' | timestamp => 1767225600.123456789
"""  # noqa: E501

DOUBTFUL = f"""
['9', '10', '2'] | max => by='number'
['9', '10', '2'] | min => by='number'
['9', '10', '2'] | sort => by='number'
[['a', '9'], ['a', '10']] | sort(attribute='0,1') => by='number'
['1.9', '1.10'] | map('split', '.') | sort => by='number'
['1.9', '1.10'] | map('split', '.') | max => by='number'
{{'a': '9', 'b': '10'}} | dictsort(by='value') => sort(attribute=1, by='number')
['9', 10] | max => | int
['9', 10] | sort => | int
['9', 'x'] | sort(by='number') => as a number
['9'] | sort(by='size') => by='text' or by='number'
'9' < '10' => | int
['9'] < ['10'] => | int
input.qty == 0 => | int
0 != input.qty => | int
input.qty > 0 => | int
' 1.50 ' == 2 => | float
input.qty in [0, 1] => | int
0 not in ['0', '1'] => | int
1 in '10' => | int
input.qty is eq 0 => | int
input.qty is in [0] => | int
[input] | selectattr('qty', 'ne', 0) => | int
{{'a': ['1']}} == {{'a': [1]}} => | int
['1'].count(1) => | int
'true' == true => | bool
not 'false' => | bool
1 if 'False' else 2 => | bool
'false' and true => | bool
'false' or 1 > 0 => | bool
['false'] | select => | bool
'1' + '2' => `~`
'$12' * 2 => | int
'' * 2 => | int
'%d' % 19.99 => | round
'12,50' | float(0) => parse_number(',')
'1,234.5' | int(0) => parse_number('.')
'12.50' | parse_number(',', 0) => parse_number('.')
'123' | join(',') => | list
'123' | map('int') => | list
'123' | max => | list
['ab', 'cd'] | urlencode => pair
[['a', 1], ['a', 2]] | from_items => one would be lost
{{input.qty: 1, '0': 2}} => one would be lost
'1701011200000' | parse_date => milliseconds
1701011200000 | parse_date => milliseconds
'1701011200000' | format_date => milliseconds
'1701011200' | timestamp => | int | parse_date
20260131 | parse_date => %Y%m%d
'2026-01-31-05:00' | parse_date => state its format
'2026-01-31 12.30' | parse_date => state its format
'2026-07-01 12:00 EST' | parse_date('%Y-%m-%d %H:%M %Z', {BERLIN}) => not EST
'2026-07-01 02:00 PM' | parse_date('%Y-%m-%d %H:%M %p') => %I
'2026-07-01 12:30' | parse_date('%Y-%m-%d %I:%M') => %H
'2026-10-25 02:30' | parse_date(timezone={BERLIN}) => prefer=
'2026-03-29 02:30' | parse_date(timezone={BERLIN}) => prefer=
'2026-07-01T12:00Z' | format_date('%H:%MZ', {BERLIN}) => %z
"""


@pytest.mark.parametrize(("source", "expected"), cases(RIGHT))
def test_the_value_is_right(source, expected):
    assert as_text(value(source, DATA)) == expected


@pytest.mark.parametrize(("source", "advice"), cases(DOUBTFUL))
def test_a_doubt_is_a_failure_that_says_what_to_write(source, advice):
    assert advice in str(failure(source, DATA)).partition(" }}: ")[2]


def test_a_hash_depends_on_the_values_and_not_on_their_spelling():
    assert value("[input.price, input.tiny] | md5", DATA) == hashlib.md5(b"[19.9,1.2e-07]").hexdigest()


AMOUNTS = st.decimals(-(10**20), 10**20, places=2)


@settings(derandomize=True, deadline=None)
@given(AMOUNTS, AMOUNTS.filter(bool))
def test_arithmetic_on_amounts_is_exact(left, right):
    source = "[input[0] + input[1], input[0] - input[1], input[0] * input[1], input[0] // input[1], input[0] % input[1]]"  # noqa: E501
    found = [Fraction(Decimal(as_text(each))) for each in value(source, decode(f"[{left}, {right}]"))]
    one, other = Fraction(left), Fraction(right)
    assert found == [one + other, one - other, one * other, one // other, one % other]


@pytest.mark.parametrize("slug", ["check", "switch"])
@pytest.mark.parametrize(
    "condition",
    ["input.qty == 0", "input.qty in [0]", "input.off or input.qty", "not input.off", "input.sum"],
)
async def test_a_run_takes_no_turn_on_a_doubt(slug, condition):
    condition = "${{ " + condition + " }}"
    config = {"condition": condition} if slug == "check" else {"cases": {"one": condition}}
    assert (await run_node(slug, config, {"qty": "0", "off": "false", "sum": "0.00"})).error.kind == "data"
