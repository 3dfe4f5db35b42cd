from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from mulligan.core.values import Fields, Inline, Row, Rows, Stored, weight
from mulligan.log.payloads import MemoryPayloads
from mulligan.nodes import NodeError
from mulligan.nodes.jsontext import decode, encode
from mulligan.runtime.values.data import load, stored_keys
from mulligan.runtime.values.reader import Cache, Reader
from mulligan.runtime.values.rowsets import RowSet, RowSetWriter
from tests.support.nodes import RUN, pack

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(st.text(), parts, max_size=3),
    max_leaves=8,
)


class Price(BaseModel):
    amount: float


def written(rows, payloads):
    writer = RowSetWriter(RUN, Reader(payloads))
    for row in rows:
        writer.add(row)
    return writer.finish()


@settings(derandomize=True, max_examples=50, deadline=None)
@given(JSON)
def test_data_comes_back_as_it_went_in(data):
    payloads = MemoryPayloads()
    assert load(pack(data, RUN, payloads), payloads) == data


@pytest.mark.parametrize(
    "data", [10**400, -(2**63) - 1, "a\0b", "\ud800", {"\\\udfff": "é\u2028"}], ids=ascii
)
def test_awkward_values_survive_as_valid_utf8(data):
    payloads = MemoryPayloads()
    assert decode(pack(data, RUN, payloads).json.encode()) == data
    assert list(written([data, "a\nb"], payloads)) == [data, "a\nb"]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: [float("nan")], "NaN"),
        (lambda: b"x", "bytes"),
        (object, "object"),
        (lambda: iter([1]), "iterator"),
        (lambda: Price(amount="nan"), "NaN"),
        (lambda: 10**5000, "4,300"),
    ],
)
def test_what_json_cannot_hold_is_a_data_failure(make, reason):
    with pytest.raises(NodeError, match=reason) as raised:
        pack(make(), RUN, MemoryPayloads())
    assert raised.value.kind == "data"


def test_nan_is_not_read_as_json():
    with pytest.raises(ValueError, match="NaN"):
        decode("[NaN]")


def test_dates_and_decimals_become_text():
    assert encode([date(2027, 1, 2), Decimal("1.10")]) == b'["2027-01-02","1.10"]'


def test_the_inline_limit_counts_bytes():
    payloads = MemoryPayloads()
    assert isinstance(pack("e" * 40_000, RUN, payloads), Inline)
    value = pack("é" * 40_000, RUN, payloads)
    assert isinstance(value, Stored)
    assert load(value, payloads) == "é" * 40_000


def test_a_value_past_the_limit_is_refused_both_ways():
    with pytest.raises(NodeError, match="64 MB"):
        pack("x" * (64 * 1024 * 1024), RUN, MemoryPayloads())
    with pytest.raises(NodeError, match="64 MB"):
        load(Stored("never/read", 65 * 1024 * 1024), MemoryPayloads())


def test_a_row_set_reads_like_a_list_across_pages():
    payloads = MemoryPayloads()
    rows = [{"n": n, "pad": "x" * 1000} for n in range(1000)]
    lazy = written(rows, payloads)
    assert list(lazy) == rows
    assert lazy[-1] == rows[-1]
    assert list(lazy[200:700][50:]) == rows[250:700]
    assert lazy[::-300] == rows[::-300]
    assert list(lazy[5:5]) == list(written([], payloads)) == []
    assert load(Row(lazy.value.key, 600), payloads) == rows[600]
    with pytest.raises(IndexError):
        lazy[200:700][500]


def test_a_row_set_goes_by_reference_and_names_its_pages():
    payloads = MemoryPayloads()
    lazy = written(["x" * 1000] * 1000, payloads)
    value = pack({"rows": lazy, "count": 1000}, RUN, payloads)
    assert value == Fields({"rows": Rows(lazy.value.key, 0, 1000), "count": Inline("1000")})
    nested = pack({"rows": lazy, "pad": "y" * 100_000}, RUN, payloads)
    assert weight(nested) < 1000
    assert load(nested, payloads)["rows"] == lazy
    assert sum(len(payloads.get(key)) for key in stored_keys(nested, payloads)) > 1_100_000


def test_reading_a_row_set_keeps_few_pages():
    payloads = MemoryPayloads()
    cache = Cache(1_200_000)
    value = written((f"{n:01000}" for n in range(3000)), payloads).value
    assert sum(1 for _ in RowSet(value, Reader(payloads, cache))) == 3000
    assert 0 < cache.size_bytes <= 1_200_000
