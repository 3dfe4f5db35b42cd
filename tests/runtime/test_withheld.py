import pytest

from mulligan.core.values import literal
from tests.support.nodes import run_node

REQUEST = {
    "body": {},
    "query": {},
    "headers": {"host": "a"},
    "withheld": {"query": ["key"], "headers": ["x-auth", "x-reply-url"]},
}


async def evaluated(expression, input=REQUEST):
    return await run_node("set", {"value": f"${{{{ {expression} }}}}"}, input, payload=literal(REQUEST))


@pytest.mark.parametrize(
    "expression",
    [
        "input.query.key",
        "trigger.payload.query['k' ~ 'ey'] | default('a')",
        "input.query.key is defined",
        "input.query.get('key')",
        "'key' not in input.query",
        "input.query | pick('key')",
        "[input.query] | map(attribute='key', default=1)",
        "input.headers['x-auth']",
        "input.headers['x-reply-url'] | default('')",
    ],
)
async def test_no_way_of_reading_takes_a_withheld_name_for_a_missing_one(expression):
    failure = (await evaluated(expression)).error
    assert failure.code == "WITHHELD"
    assert "was sent, but withheld" in failure.message


async def test_a_copy_of_the_headers_knows_what_was_withheld():
    assert (await evaluated("input['x-auth']", REQUEST["headers"])).error.code == "WITHHELD"


@pytest.mark.parametrize("field", ["query.token", "body.key", "headers.key", "key"])
async def test_a_name_that_was_not_sent_there_is_only_missing(field):
    assert (await evaluated(f"input.{field} | default(1)")).output == 1


@pytest.mark.parametrize("other", [{}, {"query": {}}])
async def test_another_object_with_the_same_names_has_nothing_withheld(other):
    assert (await evaluated("input.key | default(input.query.key | default(1))", other)).output == 1


async def test_a_request_that_was_handed_to_a_child_run_knows_what_was_withheld():
    result = await run_node("set", {"value": "${{ input.request.query.get('key') }}"}, {"request": REQUEST})
    assert result.error.code == "WITHHELD"


@pytest.mark.parametrize(
    "expression",
    [
        "input.query",
        "input.query | default({})",
        "{'filter': input.query}",
        "'q=' ~ input.query",
        "input.query | urlencode",
        "input.query | tojson",
        "input.query | sha256",
        "input.query | combine({'a': 1})",
        "input.query.items()",
        "input.query | omit('a')",
        "[input] | map(attribute='query')",
    ],
)
async def test_a_query_is_not_taken_whole_without_what_was_withheld(expression):
    failure = (await evaluated(expression)).error
    assert failure.code == "WITHHELD"
    assert "`| omit('key')`" in failure.message


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("input.query | omit('key')", {}),
        ("input.query.get('page', 1)", 1),
        ("'page' in input.query", False),
        ("input.query is defined", True),
        ("input.headers | omit('x-reply-url')", REQUEST["headers"]),
        ("input", REQUEST),
    ],
)
async def test_the_rest_of_a_request_can_be_read(expression, value):
    assert (await evaluated(expression)).output == value


def lacking(header):
    return REQUEST | {"withheld": {"query": [], "headers": ["authorization", header]}}


@pytest.mark.parametrize("header", ["x-page-token", "x-session-id", "x-key", "x-license-key", "x-reply-url"])
@pytest.mark.parametrize("expression", ["input.headers", "input.headers | combine({'a': 1})"])
async def test_headers_are_not_taken_whole_without_one_that_may_be_data(expression, header):
    failure = (await evaluated(expression, lacking(header))).error
    assert failure.code == "WITHHELD"
    assert f"`| omit('{header}')`" in failure.message


@pytest.mark.parametrize(
    "header",
    [
        *("cookie", "proxy-authorization", "x-hub-signature-256", "x-shopify-hmac-sha256", "x-api-key"),
        *("x-auth-request-user", "cf-access-jwt-assertion", "x-amzn-oidc-data", "x-authenticated-user"),
        *("x-forwarded-access-token", "x-original-uri"),
    ],
)
async def test_headers_are_whole_without_those_that_let_the_request_in(header):
    assert (await evaluated("input.headers", lacking(header))).output == REQUEST["headers"]
