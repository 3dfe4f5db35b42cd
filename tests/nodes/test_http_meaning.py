"""Statuses that mean more than their class, bodies that match their label, and answers to writes."""

import gzip
import json

import pytest

from mulligan.core.values import VALUE_LIMIT_BYTES, Inline
from mulligan.nodes.builtin.http.single import http_request
from mulligan.nodes.interface import NodeError
from tests.support.far_sides import verdict
from tests.support.http_server import Reply
from tests.support.nodes import run_node

JSON = {"Content-Type": "application/json"}
FORM = "application/x-www-form-urlencoded"
NEW_YEAR = {"Date": "Mon, 01 Jan 2001 00:00:00 GMT"}  # 978307200


async def answered(server, reply, method="POST", **fields):
    return await run_node("http-request", {"method": method, "url": server.route("/a", reply)}, **fields)


async def post(server, content_type, **config):
    config |= {"method": "POST", "url": server.route("/a"), "headers": {"Content-Type": content_type}}
    return await run_node("http-request", config)


@pytest.mark.parametrize(("status", "effect"), [(400, "none"), (408, "unknown"), (499, "unknown")])
def test_a_node_of_ones_own_gets_the_same_effect_for_a_status(status, effect):
    assert NodeError("timeout", "LATE", "late", status=status).effect == effect


@pytest.mark.parametrize(
    ("key", "in_doubt", "kind", "effect"),
    [("k", True, "server", "unknown"), ("k", False, "data", "none"), (None, True, "data", "none")],
)
async def test_a_conflict_may_be_with_the_steps_own_earlier_request(server, key, in_doubt, kind, effect):
    result = await answered(server, Reply(409), key=key, in_doubt=in_doubt)
    assert verdict(result) == (kind, "HTTP_409", effect)


@pytest.mark.parametrize(
    ("headers", "body", "kind", "wait_seconds"),
    [
        ({"Retry-After": "7"}, "", "rate-limit", 7),
        ({"X-RateLimit-Remaining": "0"}, "", "rate-limit", None),
        ({"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "978307290"}, "", "rate-limit", 90),
        ({"X-Rate-Limit-Remaining": "0", "X-Rate-Limit-Reset": "978307290000"}, "", "rate-limit", 90),
        ({"RateLimit-Remaining": "0", "RateLimit-Reset": "30"}, "", "rate-limit", 30),
        ({"X-RateLimit-Remaining": "9"}, {"message": "You hit a secondary rate limit."}, "rate-limit", None),
        ({"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": "978307290"}, "", "auth", None),
    ],
)
async def test_a_403_may_be_a_rate_limit(server, headers, body, kind, wait_seconds):
    result = await answered(server, Reply(403, body, headers | NEW_YEAR))
    assert (verdict(result), result.outcome.retry_after_seconds) == ((kind, "HTTP_403", "none"), wait_seconds)


@pytest.mark.parametrize("status", [404, 410])
async def test_a_delete_that_finds_nothing_succeeds_only_after_an_attempt_in_doubt(server, status):
    assert (await answered(server, Reply(status), "DELETE", in_doubt=True)).output["status"] == status
    assert (await answered(server, Reply(status), "DELETE")).error.status == status
    assert (await answered(server, Reply(status), "PUT", in_doubt=True)).error.status == status


@pytest.mark.parametrize(
    ("content_type", "body", "sent"),
    [
        (FORM, {"a": "x y", "b": [1, True], "c": None}, b"a=x+y&b=1&b=true"),
        (f"{FORM}; charset=ISO-8859-1", {"a": "ü"}, b"a=%FC"),
        (FORM, "a=1", b"a=1"),
        ('text/plain; charset="ISO-8859-1"', "Grüße", b"Gr\xfc\xdfe"),
        ("application/json; charset=iso-8859-1", ["ü"], b'["\xfc"]'),
        ("application/json; charset=iso-8859-1", ["€"], b'["\\u20ac"]'),
        ("application/x-ndjson", [{"a": 1}, {"a": 2}], b'{"a":1}\n{"a":2}\n'),
        ("application/x-amz-json-1.1", {"a": 1}, b'{"a":1}'),
    ],
)
async def test_a_body_is_sent_as_it_is_labelled(server, content_type, body, sent):
    await post(server, content_type, body=body)
    [received] = server.requests()
    assert (received.body, received.headers["Content-Type"]) == (sent, content_type)


@pytest.mark.parametrize("key", ["body", "form"])
async def test_fields_labelled_as_multipart_are_sent_so(server, key):
    await post(server, "multipart/form-data", **{key: {"a": "1"}})
    [received] = server.requests()
    assert received.body.startswith(f"--{received.headers.get_boundary()}\r\n".encode())
    assert b'name="a"\r\n\r\n1\r\n' in received.body


async def test_a_multipart_form_keeps_its_charset(server):
    await post(server, "multipart/form-data; charset=ISO-8859-1", body={"a": "ü"})
    [received] = server.requests()
    assert received.headers.get_content_charset() == "iso-8859-1"
    assert b'name="a"\r\n\r\n\xfc\r\n' in received.body


@pytest.mark.parametrize(
    ("content_type", "config", "code", "said"),
    [
        (FORM, {"body": {"a": {"b": 1}}}, "BAD_BODY", "a[part]"),
        (FORM, {"body": [1]}, "BAD_BODY", "an object of fields"),
        ("text/xml", {"body": {"a": 1}}, "BAD_BODY", "must be text"),
        ("application/json", {"form": {"a": 1}}, "BAD_BODY", "under `body`"),
        ("text/plain; charset=ISO-8859-1", {"body": "5 €"}, "BAD_TEXT", "iso-8859-1"),
        ("text/plain; charset=klingon", {"body": "a"}, "BAD_CHARSET", "klingon"),
        ("text/plain", {"auth": {"basic": {"username": "a:b"}}}, "BAD_CONFIG", "colon"),
    ],
)
async def test_what_cannot_be_sent_as_labelled_is_not_sent(server, content_type, config, code, said):
    error = (await post(server, content_type, **config)).error
    assert (error.code, error.effect, server.requests()) == (code, "none", [])
    assert said in error.message


def test_two_files_cannot_share_a_field():
    [finding] = http_request.check({"method": "POST", "file": "a", "files": {"file": "b"}})
    assert finding.path == ("files", "file")


@pytest.mark.parametrize("number", ["0.00000012", "19.90", "12345678901234567.89"])
async def test_a_number_keeps_its_digits_in_a_query_a_form_and_a_header(server, number):
    fields = {"n": "${{ input }}"}
    config = {"method": "POST", "url": server.route("/a"), "query": fields, "headers": fields}
    await run_node("http-request", config | {"form": {"n": ["${{ input }}"]}}, Inline(number))
    [received] = server.requests()
    assert [received.query["n"], received.form()["n"], received.headers["n"]] == [number] * 3


async def test_a_redirected_get_keeps_its_body_and_takes_it_to_no_other_origin(server, other):
    near = server.route("/a", Reply(307, headers={"Location": server.route("/b")}))
    await run_node("http-request", {"url": near, "body": {"sku": "A"}})
    assert server.requests("/b")[0].json() == {"sku": "A"}
    far = server.route("/c", Reply(307, headers={"Location": other.route("/b")}))
    result = await run_node("http-request", {"url": far, "body": {"sku": "A"}})
    assert (result.error.code, other.requests()) == ("FOREIGN_REDIRECT", [])


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
@pytest.mark.parametrize(
    ("content", "headers", "code", "text"),
    [
        (b'{"id":7,"by":"M\xfcller"}', JSON, "NOT_TEXT", '{"id":7,"by":"M\ufffdller"}'),
        (b"plain", {"Content-Encoding": "gzip"}, "BAD_ENCODING", None),
        (b"plain", {"Content-Encoding": "br"}, "BAD_ENCODING", None),
        (b"", {"Content-Length": str(VALUE_LIMIT_BYTES + 1)}, "VALUE_TOO_LARGE", None),
    ],
)
async def test_a_write_with_an_unreadable_answer_succeeds_with_no_body(
    server, method, content, headers, code, text
):
    output = (await answered(server, Reply(201, content, headers | {"Location": "/7"}), method)).output
    assert (output["status"], output["headers"]["location"], "body" in output) == (201, "/7", False)
    assert (output["unreadable"]["code"], output["unreadable"]["text"]) == (code, text)


async def test_a_write_succeeds_although_its_answer_outgrows_the_limit_as_json(server):
    reply = Reply(201, gzip.compress(bytes(VALUE_LIMIT_BYTES // 5), 1), {"Content-Encoding": "gzip"})
    assert (await answered(server, reply)).output["unreadable"]["code"] == "VALUE_TOO_LARGE"


@pytest.mark.parametrize("text", ["[1e999]", "[" * 900 + "]" * 900], ids=["infinite", "deep"])
async def test_a_write_gets_the_text_of_json_that_cannot_be_data(server, text):
    assert (await answered(server, Reply(201, text, JSON))).output["body"] == text


async def test_an_accepted_status_stands_whatever_its_body(server):
    config = {"url": server.route("/a", Reply(404, b"\xff")), "acceptStatus": 404}
    assert (await run_node("http-request", config)).output["status"] == 404


async def test_a_malformed_page_of_a_post_does_not_pass_for_the_last(server):
    url = server.route("/a", Reply(body=json.dumps({"rows": [1], "next": "/b"})[:-3], headers=JSON))
    config = {"method": "POST", "url": url, "next": "${{ response.body.next | default(none) }}"}
    assert (await run_node("paginate", config)).error.code == "BAD_JSON"
