import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mulligan.core import exact_json
from mulligan.nodes import NodeError
from mulligan.nodes.jsontext import to_text

TEXT = st.text(st.characters())
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT
DATA = st.recursive(SCALARS, lambda part: st.lists(part) | st.dictionaries(TEXT, part), max_leaves=8)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(DATA)
@example([2**64, -(2**63) - 1])
@example([0.0001, 0.00009, 9999999999999998.0, 1e16, -0.0, 0.1 + 0.2])
@example({"\ud800": "\0\x1f\x7f\b\f/\u2028é"})
@example({1: "a", None: "b", False: "c"})
@example(json.loads("[" * 300 + "]" * 300))
def test_the_text_is_the_same_whichever_library_writes_it(data):
    by_json = exact_json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    assert to_text(data) == by_json.encode(errors="backslashreplace").decode()


@pytest.mark.parametrize(
    ("part", "reason"),
    [(float("nan"), "NaN"), (float("inf"), "infinity"), (10**5000, "4,300 digits"), ({(1,): 2}, "keys")],
    ids=["nan", "infinity", "integer", "key"],
)
def test_what_json_cannot_hold_is_refused(part, reason):
    with pytest.raises(NodeError, match=reason):
        to_text({"a": [part]})
