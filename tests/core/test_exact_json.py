import copy
import json
import pickle
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mulligan.core.exact_json import dumps, fraction_of, loads, number_text

LONG = "12345678901234567.89"


@pytest.mark.parametrize(
    "text", [LONG, "0.00000012", "19.90", "1.0", "-0.0", "0.1", "1e-400", "1e+300", "0." + "3" * 60]
)
def test_a_number_is_written_as_it_was_read(text):
    document = f'{{"a": [{text}, {{"b": {text}}}], "c": null}}'
    data = loads(document)
    assert dumps(data) == dumps(pickle.loads(pickle.dumps(data))) == dumps(copy.deepcopy(data)) == document
    assert number_text(data["a"][0]) == text
    assert isinstance(data["a"][0], float)


def test_an_exponent_is_written_out():
    assert dumps([1.2e-07, 1e16, loads("1.5E3")]) == "[0.00000012, 10000000000000000.0, 1500.0]"


def test_numbers_compare_by_their_digits():
    assert loads("12345678901234567.88") < loads(LONG) < 12345678901234568
    assert loads(LONG) != float(LONG)
    assert len({loads("19.90"), 19.9, loads("12345678901234567.00"), 12345678901234567}) == 2
    assert loads("1e-400")


@settings(derandomize=True, deadline=None)
@given(st.decimals(allow_nan=False, allow_infinity=False).filter(lambda exact: exact.adjusted() < 300))
def test_no_digit_is_lost(exact):
    assert Decimal(dumps(loads(f"{exact:e}"))) == Decimal(dumps(fraction_of(exact))) == exact


@settings(derandomize=True, deadline=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.just(loads("0.50")),
        lambda parts: st.lists(parts, max_size=3) | st.dictionaries(st.text(max_size=2), parts, max_size=3),
    ),
    st.sampled_from([{}, {"indent": 2}, {"indent": 0}, {"sort_keys": True, "separators": (",", ":")}]),
)
def test_the_layout_is_that_of_the_standard_library(data, options):
    assert dumps(data, **options).replace("0.50", "0.5") == json.dumps(data, **options)
