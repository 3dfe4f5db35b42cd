import pytest

from mulligan.compiler.problems import DefinitionError
from mulligan.compiler.workflow import compile_source
from mulligan.nodes.catalog import Catalog
from mulligan.triggers import summarized
from mulligan.triggers.deliveries import delivery_id
from tests.support.workflows import ECHO

ID = "${{ trigger.payload.body.id }}"


def compiled(keys):
    return compile_source(f"name: a\ntriggers: [{{id: in, type: webhook, {keys}}}]\n{ECHO}", "a", Catalog())


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("secret: A, sender: strpe", "did you mean 'stripe'"),
        ("sender: stripe", "without a secret"),
        ("public: true, signature: {header: X-A}", "without a secret"),
        ("secret: A, sender: slack, signature: {header: X-A}", "not both"),
        ("secret: []", "must not be empty"),
        ("secret: [A, 'whsec_a+b=']", "bare name"),
        ("secret: A, signature: {header: 'X-A:'}", "name of a header"),
        ("secret: A, signature: {header: X-A, algorithm: md5}", "sha256"),
        ("secret: A, signature: {header: X-A, prefx: a}", "did you mean 'prefix'"),
        ("secret: A, methods: []", "must not be empty"),
        ("secret: A, methods: [DELETE]", "'GET', 'POST' or 'PUT'"),
        ("secret: A, deliveryId: body.id", "must be an expression"),
        ("secret: A, deliveryId: '${{ 1 }}'", "reads the request"),
        ("secret: A, deliveryId: '${{ trigger.payload.body.id'", "not closed"),
        ("secret: A, deliveryId: '${{ input.body.id }}'", "only `trigger.payload`"),
        ("secret: A, deliveryId: '${{ trigger.payload.id }}'", "no field 'id'"),
        ("secret: A, deliveryId: \"${{ trigger.payload.headers['X-Id'] }}\"", "write 'x-id'"),
        ("secret: A, deliveryId: '${{ trigger.payload.query.token }}'", "keep: [token]"),
    ],
)
def test_a_mistake_in_a_webhook_is_one_problem_that_names_it(keys, words):
    with pytest.raises(DefinitionError) as caught:
        compiled(keys)
    [problem] = caught.value.problems
    assert words in str(problem)


def test_a_signed_get_is_pointed_out():
    [warning] = compiled("secret: A, signature: {header: X-A}, methods: get").warnings
    assert "covers only the body" in str(warning)


def test_a_webhook_is_shown_with_its_methods_sender_and_secrets():
    [shown] = summarized(compiled("secret: [NEW, OLD], sender: stripe, methods: [post, PUT]").plan)
    assert shown["code"] == "POST, PUT /hooks/a/in"
    assert shown["details"] == "async · signed by stripe · needs the secret NEW or OLD"


@pytest.mark.parametrize(
    "body", [None, "text", [], {}, *({"id": each} for each in (None, "", " ", True, [], {}))]
)
def test_an_id_that_is_missing_or_empty_is_none_also_as_a_part_of_one(body):
    for source in (ID, f"order-{ID}", f"${{{{ trigger.payload.method }}}}/{ID}"):
        assert delivery_id([source], {"method": "POST", "body": body}) is None


def test_ids_compare_as_text_with_every_digit():
    ids = [delivery_id([ID], {"body": {"id": each}}) for each in (0, 7, "7", 10**30 + 1)]
    assert ids == ["0", "7", "7", str(10**30 + 1)]


@pytest.mark.parametrize("empty", [None, "", " "])
@pytest.mark.parametrize(
    "expression",
    [
        "'order-' ~ BODY.id",
        "'order-' ~ BODY.get('id')",
        "'order-' ~ (BODY.id | default(''))",
        "BODY.id | string",
        "BODY.id | sha256",
        "[BODY.shop, BODY.id] | join('/')",
        "'%s/%s' | format(BODY.shop, BODY.id)",
        "'order-%s' % BODY.id",
        "'%s/%s' % (BODY.shop, BODY.id)",
        "'order-{}'.format(BODY.id)",
        "'order-{id}'.format(id=BODY.id)",
        "'/'.join([BODY.shop, BODY.id])",
        "('order-' ~ BODY.id).lower()",
        "('order-' ~ BODY.id)[:40]",
        "'%(shop)s/%(id)s' % BODY",
        "(BODY.shop ~ '/' ~ BODY.id) | default('')",
        "BODY.absent | default(BODY.shop ~ '/' ~ BODY.id)",
        "BODY.shop ~ BODY.id if BODY.shop else 1",
    ],
)
def test_an_id_that_is_made_from_an_empty_value_is_none(expression, empty):
    source = "${{ " + expression.replace("BODY", "trigger.payload.body") + " }}"
    assert delivery_id([source], {"body": {"shop": "tea", "id": "7"}})
    assert delivery_id([source], {"body": {"shop": "tea", "id": empty}}) is None


@pytest.mark.parametrize(
    "expression",
    [
        "BODY.id or BODY.n",
        "'%(n)s' % BODY",
        "BODY.n | string | default(BODY.id)",
        "BODY.get('n', BODY.id) | string",
        "[BODY.id, BODY.n] | select | first | string",
        "BODY.id | default(BODY.n, true)",
        "BODY.absent | default(BODY.n) | string",
        "BODY.id ~ BODY.absent if BODY.id else BODY.n",
    ],
)
def test_an_empty_value_that_has_a_fallback_leaves_the_id_whole(expression):
    source = "${{ " + expression.replace("BODY", "trigger.payload.body") + " }}"
    assert delivery_id([source], {"body": {"id": None, "n": 7}}) == "7"
