"""Pages by `Link` header, by cursor and by scroll token."""

import itertools
import json

import pytest

from mulligan.client.testing import run_workflow
from mulligan.compiler.problems import DefinitionError
from mulligan.nodes.builtin.http.links import next_link
from tests.support.http_server import Reply
from tests.support.nodes import run_node

VALUE = "${{ response.body.cursor }}"
AFTER = {"query": "after", "value": VALUE}


async def paged(config, secrets=None):
    """The run, and the rows of each page that left the node."""
    seen = []
    nodes = [
        {"id": "pages", "nodeSlug": "paginate", "config": config},
        {"id": "use", "nodeSlug": "set", "config": {"value": "${{ input.body.rows | default(none) }}"}},
    ]
    workflow = {"name": "a", "nodes": nodes, "edges": [{"from": "pages", "port": "item", "to": "use"}]}
    stubs = {"use": lambda config, context: seen.append(config.value)}
    return await run_workflow(json.dumps(workflow, indent=1), stubs=stubs, secrets=secrets), seen


def page(rows, cursor, **more):
    return Reply(body={"rows": rows, "cursor": cursor, **more})


def targets(server):
    return [request.target for request in server.requests()]


@pytest.mark.parametrize(
    ("header", "link"),
    [
        ('<a?p=1>; rel="prev", <a?p=3>; rel="next", <a?p=9>; rel="last"', "a?p=3"),
        ("<a?f=id,title;v=2>;rel=next", "a?f=id,title;v=2"),
        ('<a>; REL="Last Next"', "a"),
        ('<a>; cursor="MQ=="; title="x, <b>; rel=prev"; rel=next', "a"),
        ('<a>; title="; rel=next"; rel=prev', None),
        ('<a>; rel=next; anchor="/other", <b>; rel=next', "b"),
        ('<next>; rel="next-archive"', None),
        ('<a>; rel="next"; results="true"; cursor="0:100:0"', "a"),
        ('<a>; rel="next"; results="false"; cursor="0:200:0"', None),
        ("", None),
    ],
)
def test_the_next_link_is_found_however_the_header_is_written(header, link):
    assert next_link(header) == link


async def test_without_next_the_link_header_is_followed(server, other):
    last = other.route("/c", Reply(body={"rows": [3]}, headers={"Link": '</a>; rel="first"'}))
    url = server.route(
        "/a",
        Reply(body={"rows": [1]}, headers={"Link": '<?page_info=x%2F>; rel="next"'}),
        Reply(body={"rows": [2]}, headers={"Link": f'</a>; rel="prev", <{last}>; rel="next"'}),
    )
    result, rows = await paged({"url": url, "query": {"status": "open"}, "auth": {"bearer": "t0ken"}})
    assert (result.status, rows) == ("succeeded", [[1], [2], [3]])
    assert targets(server) == ["/a?status=open", "/a?page_info=x%2F"]
    assert other.requests()[0].headers["Authorization"] is None


async def test_a_next_that_is_written_as_null_ends_the_loop_whatever_the_link_says(server):
    result, _ = await paged(
        {"url": server.route("/a", Reply(headers={"Link": "<b>; rel=next"})), "next": None}
    )
    assert (result.status, targets(server)) == ("succeeded", ["/a"])


async def test_a_link_header_that_cannot_be_read_does_not_pass_for_the_last_page(server):
    result, _ = await paged({"url": server.route("/a", Reply(headers={"Link": "/b; rel=next"}))})
    assert result.reason["code"] == "BAD_NEXT"


@pytest.mark.parametrize("end", [None, ""])
async def test_a_cursor_in_the_query_keeps_the_other_parameters(server, end):
    url = server.route("/a", page([1], "a&b=c+"), page([2], 0), page([3], end))
    result, rows = await paged({"url": f"{url}?shop=7&after=start", "query": {"size": 2}, "cursor": AFTER})
    assert (result.status, rows) == ("succeeded", [[1], [2], [3]])
    assert [request.query for request in server.requests()] == [
        {"shop": "7", "size": "2", "after": after} for after in ("start", "a&b=c+", "0")
    ]


async def test_a_cursor_in_the_body_keeps_its_type_and_the_other_fields(server):
    url = server.route("/a", page([1], [2**70, "x"]), page([2], None))
    cursor = {"body": "paging.after", "value": VALUE}
    await paged({"method": "POST", "url": url, "body": {"size": 2}, "cursor": cursor})
    assert [request.json() for request in server.requests()] == [
        {"size": 2},
        {"size": 2, "paging": {"after": [2**70, "x"]}},
    ]


async def test_a_cursor_goes_into_a_form(server):
    url = server.route("/a", page([1], "c="), page([2], ""))
    await paged({"method": "POST", "url": url, "form": {"a": 1}, "cursor": {"body": "p.c", "value": VALUE}})
    assert [request.form() for request in server.requests()] == [{"a": "1"}, {"a": "1", "p.c": "c="}]


async def test_a_secret_in_a_cursor_is_sent_but_not_stored(server):
    url = server.route("/a", page([1], "1:a-long-api-secret"), page([2], None))
    config = {"url": url, "query": {"api_key": "written-out"}, "cursor": AFTER}
    result, _ = await paged(config, {"KEY": "a-long-api-secret"})
    assert server.requests()[1].query == {"api_key": "written-out", "after": "1:a-long-api-secret"}
    assert "a-long-api-secret" not in json.dumps(result.events)
    assert "written-out" not in json.dumps(result.events)


@pytest.mark.parametrize("body", [{"cursor": True}, {"cursor": []}, {"cursor": {"a": 1}}, {}])
async def test_what_is_no_cursor_fails_instead_of_ending_the_loop(server, body):
    result, _ = await paged({"url": server.route("/a", Reply(body=body)), "cursor": AFTER})
    assert (result.reason["kind"], len(server.requests())) == ("data", 1)


async def test_a_cursor_with_no_place_in_the_body_sends_nothing(server):
    config = {"method": "POST", "url": server.url, "body": "text", "cursor": {"body": "a", "value": VALUE}}
    result, _ = await paged(config)
    assert ("`body`, so that must be an object" in result.reason["message"], server.requests()) == (True, [])


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"cursor": AFTER, "next": VALUE}, "not both"),
        ({"cursor": {"value": VALUE}}, "exactly one of"),
        ({"cursor": {"query": "a", "body": "b", "value": VALUE}}, "exactly one of"),
        ({"cursor": {"query": "a"}}, "value"),
        ({"cursor": {"query": "a", "value": "response.body.cursor"}}, "reads `response`"),
        ({"cursor": VALUE}, "write the cursor as"),
        ({"cursor": {"body": "a", "value": VALUE}}, "method"),
    ],
)
async def test_a_mistake_in_a_cursor_is_found_before_any_run(server, config, said):
    with pytest.raises(DefinitionError, match=said):
        await paged({"url": server.url, **config})


async def test_a_loop_that_is_resumed_with_a_cursor_goes_on_from_its_stored_url(server):
    url = server.route("/a", page([3], "d"), page([4], None))
    memo = {"url": f"{url}?after=c", "page": 3, "recent": [], "landmarks": []}
    third = await run_node("paginate", {"url": url, "cursor": AFTER}, memo=memo)
    await run_node("paginate", {"url": url, "cursor": AFTER}, memo=third.memo)
    back = await run_node("paginate", {"url": url}, memo=third.memo)
    assert (targets(server), back.error.code) == (["/a?after=c", "/a?after=d"], "BAD_CONFIG")


@pytest.mark.parametrize("end", [None, ""])
@pytest.mark.parametrize(
    "link",
    [
        f"?after={VALUE}",
        "?after=${{ response.body.cursor | string }}",
        "${{ '?after=' ~ response.body.cursor }}",
        "${{ '?after=' ~ response.body.cursor if response.body.rows else none }}",
        "${{ '?after={}'.format(response.body.cursor) }}",
        "${{ '?after=%s' % response.body.cursor }}",
        "${{ '?after=%s' | format(response.body.cursor) }}",
        "${{ '?' ~ {'after': response.body.cursor} | urlencode }}",
    ],
)
async def test_a_next_that_is_built_around_no_value_ends_the_loop(server, link, end):
    result, _ = await paged({"url": server.route("/a", page([1], "c"), page([2], end)), "next": link})
    assert (result.status, targets(server)) == ("succeeded", ["/a", "/a?after=c"])


async def test_a_next_with_one_null_among_its_values_is_not_requested(server):
    url = server.route("/a", page([1], None, size=5))
    result, _ = await paged({"url": url, "next": f"?after={VALUE}&size=${{{{ response.body.size }}}}"})
    assert (result.reason["code"], targets(server)) == ("BAD_NEXT", ["/a"])


@pytest.mark.parametrize("way", [{"cursor": AFTER}, {"next": f"?after={VALUE}"}])
async def test_a_token_that_stays_while_the_rows_change_is_no_loop(server, way):
    url = server.route("/a", *(page([number], "same") for number in range(40)), page([], None))
    result, rows = await paged({"url": url, **way})
    assert (result.status, rows) == ("succeeded", [[number] for number in range(40)] + [[]])


@pytest.mark.parametrize(("circle", "pages"), [(1, 1), (3, 3), (40, 40)])
async def test_a_token_whose_rows_come_again_fails_before_they_are_used_twice(server, circle, pages):
    count = itertools.count()
    url = server.route("/a", lambda _: page([(n := next(count)) % circle], "same", meta={"took": n}))
    result, rows = await paged({"url": url, "cursor": AFTER})
    assert (result.reason["code"], rows) == ("PAGE_REPEATED", [[number] for number in range(pages)])


async def test_a_cursor_that_leads_back_fails(server):
    url = server.route("/a", page([1], "a"), page([2], "b"), page([3], "a"))
    result, _ = await paged({"url": url, "cursor": AFTER})
    assert (result.reason["code"], len(server.requests())) == ("PAGE_REPEATED", 3)


@pytest.mark.parametrize("answered", [1, 2])
async def test_a_lost_answer_under_a_scroll_token_fails_instead_of_skipping_its_rows(server, answered):
    before = [page([number], "same") for number in range(answered)]
    url = server.route("/a", *before, Reply(drop=True), page([8], "same"), page([9], None))
    result, rows = await paged({"url": url, "cursor": AFTER})
    assert (result.reason["code"], len(rows)) == ("PAGE_LOST", answered)


async def test_a_scroll_outlasts_a_refusal_and_a_lost_first_page(server):
    url = server.route("/a", page([1], "same"), page([2], "same"), Reply(429), page([3], None))
    assert (await paged({"url": url, "cursor": AFTER}))[1] == [[1], [2], [3]]
    url = server.route("/a", Reply(drop=True), page([1], "same"), page([2], "same"), page([3], None))
    assert (await paged({"url": url, "cursor": AFTER}))[1] == [[1], [2], [3]]
