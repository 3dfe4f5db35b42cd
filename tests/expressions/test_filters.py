import json
import re
from pathlib import Path

import pytest

from tests.expressions.test_evaluation import failure, value


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("'1.234,50' | parse_number(',')", 1234.5),
        ("'-1 234 567' | parse_number(',')", -1234567),
        ("'1,234.5' | parse_number('.')", 1234.5),
        ("'' | parse_number(',', default=null)", None),
        ("1234.565 | format_number(2, ',', '.')", "1.234,57"),
        ("-0.001 | format_number", "0.00"),
        ("1.1 | round(2, 'ceil')", 1.1),
        ("'No' | bool", False),
        ("'31.01.2026 14:00' | parse_date('%d.%m.%Y %H:%M', 'Europe/Berlin')", "2026-01-31T14:00:00+01:00"),
        ("'2026-07-01T22:30:00Z' | format_date('%d.%m.%Y', 'Europe/Berlin')", "02.07.2026"),
        ("'2026-07-01T12:00:00Z' | to_timezone('America/New_York')", "2026-07-01T08:00:00-04:00"),
        ("'2026-01-31' | add_time(months=1)", "2026-02-28T00:00:00Z"),
        ("'2026-03-28T11:00Z' | add_time(days=1, timezone='Europe/Berlin')", "2026-03-29T12:00:00+02:00"),
        ("'2026-03-28T11:00Z' | add_time(hours=24, timezone='Europe/Berlin')", "2026-03-29T13:00:00+02:00"),
        ("'1970-01-01T01:01:00+01:00' | timestamp", 60),
        ("60 | parse_date", "1970-01-01T00:01:00Z"),
        ("{'b': '<é>', 'a': null} | tojson", '{"b":"<é>","a":null}'),
        ("'{\"a\": [1]}' | fromjson", {"a": [1]}),
        ("'é?>' | b64encode", "w6k/Pg=="),
        ("'w6k_Pg' | b64decode", "é?>"),
        ("'a b/c' | urlencode", "a%20b%2Fc"),
        ("'abc' | sha256", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
        ("{'a': 1, 'b': 2} | md5 == {'b': 2, 'a': 1} | md5", True),
        (
            "'what do ya want for nothing?' | hmac('Jefe')",
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
        ),
        (r"'order 12-7' | regex_search('\\d+')", "12"),
        (r"'order 12-7' | regex_search('(\\d+)-(\\d+)')", ["12", "7"]),
        ("'order' | regex_search('x')", None),
        ("'a1b22' | regex_findall('[0-9]+')", ["1", "22"]),
        ("'a, b;c' | regex_split('[,;] *')", ["a", "b", "c"]),
        (r"'ab ab' | regex_replace('\b(a)(?P<x>b)', '\\g<x>\1', count=1)", "ba ab"),
        ("['Ab', 'ba'] | select('match', 'a', true)", ["Ab"]),
        ("[[1, 2], 3, []] | flatten", [1, 2, 3]),
        ("input.map | combine({'c': 3}) | omit('b')", {"a": 2, "c": 3}),
        ("input.map | pick('a') | items | from_items", {"a": 2}),
        ("{'200': 'ok'}[200]", "ok"),
    ],
)
def test_a_filter_gives_its_value(source, expected):
    assert value(source) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("'12,50' | float", "parse_number(',')"),
        ("'12.50' | parse_number(',')", "'12.50'"),
        ("'0.125' | parse_number(',')", "'0.125'"),
        ("'01/02/2026' | parse_date", "state its format"),
        ("'2026-01-01' | to_timezone('Berlin')", "time zone"),
        ("'2026-01-01' | format_date('YYYY-MM-DD')", "%Y-%m-%d"),
        ("'{' | fromjson", "as JSON"),
        ("'***' | b64decode", "base64"),
        ("'a' | regex_search('(')", "not valid"),
        ("null | upper", "expected text, got null"),
        ("['1', '2'] | sum", "| int"),
    ],
)
def test_a_filter_names_what_it_cannot_read(source, message):
    assert message in str(failure(source))


def test_the_manuals_examples_give_what_it_says():
    manual = (Path(__file__).parents[2] / "docs/reference/expressions.md").read_text()
    rows = re.findall(r"^\| `(.+)` \| `(.+)` \|$", manual.partition("| Example | Gives |")[2], re.MULTILINE)
    assert rows
    for source, expected in rows:
        assert value(source.replace("\\|", "|")) == json.loads(expected)
