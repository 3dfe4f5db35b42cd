"""Which failures are one cause, and the words that are shown for them."""

import json

import pytest

from mulligan.core.failure import Failure
from mulligan.projections.causes import answer, cause_id, shared_wording


def answered(body, path="/orders"):
    message = f"POST https://shop.example{path} answered 422 Unprocessable Entity"
    return Failure("data", "HTTP_422", message, "none", 422, json.dumps({"body": body}))


def said(message, **more):
    return Failure("data", "THROWN", message, "none", **more)


def causes(*failures):
    return len({cause_id("orders", "push", failure) for failure in failures})


@pytest.mark.parametrize(
    "bodies",
    [
        [
            "unknown supplier 7",
            "unknown supplier S-1040",
            "unknown supplier 3f2b8c1e-aaaa-4bcd-8def-0123456789ab",
        ],
        ["price 1,299.50 is too high", "price -3 is too high", "price 4 is too high"],
        ["ann@a.example is blocked", "bo.k+x@b.example is blocked"],
        ["No such customer: 'cus_NffrFeUfNVHibX'", "No such customer: 'cus_9s6XKzkNRiz8i3'"],
        ["closed since 2025-03-01T08:00:00Z.", "closed since 1.4.2025."],
        [{"message": "no stock", "order": {"name": name}, "trace": name} for name in ("Ann", "Bo")],
        [{"detail": [{"loc": ["body", "price"], "msg": "not a number", "input": text}]} for text in "ab"],
        [f'{{"error": "no stock", "echo": "{name * 50}…' for name in ("Ann", "Bo")],
        [f"<html><script>nonce='{nonce}'</script><h1>Bad order</h1></html>" for nonce in ("ab", "cd")],
        ["", None, {}],
    ],
)
def test_answers_that_differ_only_in_ids_numbers_and_echoed_data_are_one_cause(bodies):
    assert causes(*(answered(body, f"/orders/{'x' * place}") for place, body in enumerate(bodies))) == 1


@pytest.mark.parametrize(
    "bodies",
    [
        [{"error": "unknown supplier"}, {"error": "price is not a number"}, ""],
        ['"price" is required', '"sku" is required'],
        [{"errors": {name: ["is blank"]}} for name in ("price", "sku")],
        [{"message": "Invalid", "errors": [{"field": name, "code": "missing"}]} for name in ("price", "sku")],
        [{"detail": [{"loc": ["body", name], "msg": "required"}]} for name in ("price", "sku")],
        [{"error": True, "grund": text} for text in ("gesperrt", "unbekannt")],
        ["x" * 400 + " locked", "x" * 400 + " unknown"],
        ["商品がありません", "価格が不正です"],
        ["仕入先17は不明です", "価格17は不正です"],
    ],
)
def test_answers_that_say_something_else_are_other_causes(bodies):
    assert causes(*map(answered, bodies)) == len(bodies)


def test_without_an_answer_the_message_tells_causes_apart():
    assert causes(said("order 7 has no carrier"), said("order A-12 has no carrier")) == 1
    assert causes(said("inbox/acme.csv is empty"), said("inbox/north/bolt.csv is empty")) == 1
    assert causes(said("order 7 has no carrier"), said("order 7 has no address")) == 2


@pytest.mark.parametrize(
    "message",
    [
        "in ${{{{ item['a'] | int }}}}: cannot read the text {!r} as a whole number",
        "item has no field 'a'; it has {}",
        'Postgres: invalid input syntax for type integer: "{}"',
    ],
)
def test_the_data_that_a_message_quotes_makes_no_cause_of_its_own(message):
    assert causes(*(said(message.format(data)) for data in ("x", "it's", "a\\b c"))) == 1


def test_an_error_route_is_told_apart_by_the_failure_that_began_it():
    assert causes(*(said("gave up", cause=answered(body)) for body in ("no stock", "no price"))) == 2


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"error": {"message": "No such\n order", "request": "r1"}}, "No such order"),
        ({"errors": {"price": ["is blank", "is no number"]}}, "price: is blank; is no number"),
        ({"detail": [{"loc": ["body", "price"], "msg": "required"}]}, "body.price: required"),
        ("<title>Fish &amp; chips</title><style>p {}</style>", "Fish & chips"),
        ("[not JSON \ud800", "[not JSON \ud800"),
        ("<price> is required", "<price> is required"),
    ],
)
def test_an_answer_is_shown_as_its_words(body, words):
    assert answer(answered(body)) == words


def test_a_group_is_worded_so_that_it_is_true_of_each_member():
    first, second = (answered("", path).message for path in ("/orders/7", "/orders/8"))
    assert shared_wording("HTTP_422", first, first, "no item 7", "no item 7") == (first, "no item 7")
    assert shared_wording("HTTP_422", first, second, "no item 7", "no item 8") == (
        "POST https://shop.example/… answered 422 Unprocessable Entity",
        "no item #",
    )
