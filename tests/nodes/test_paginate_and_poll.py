import re

import pytest

from mulligan.core.attempts import FanOut
from mulligan.core.clock import SECOND
from tests.support.far_sides import verdict
from tests.support.http_server import Reply
from tests.support.nodes import NodeBench, run_node

NEXT = "${{ response.body.next }}"
DONE = "${{ response.body.state == 'done' }}"


async def pages(config, secrets=None):
    """Each attempt's result, until one brings no memo."""
    results, memo = [], None
    async with NodeBench(secrets) as bench:
        while len(results) < 200:
            results.append(await bench.run("paginate", {"next": NEXT, **config}, memo=memo))
            if not isinstance(results[-1].outcome, FanOut) or (memo := results[-1].outcome.memo) is None:
                break
    return results


async def test_each_page_is_one_attempt_and_one_bundle(server):
    links = ["?page=2", "../v2/b?c=x%2Fy+z", server.url + "/last", None]
    replies = [Reply(body={"next": link}) for link in links]
    server.route("/v2/b", replies[2])
    server.route("/last", replies[3])
    results = await pages({"url": server.route("/v1/a", *replies[:2]), "query": {"size": 5}})
    assert [[page["body"]["next"] for page in result.items] for result in results] == [
        [link] for link in links
    ]
    targets = ["/v1/a?size=5", "/v1/a?page=2", "/v2/b?c=x%2Fy+z", "/last"]
    assert [each.target for each in server.requests()] == targets


async def test_a_cursor_in_next_is_percent_encoded(server):
    url = server.route("/a", Reply(body={"cursor": "a&b=c+"}))
    await pages({"url": url, "next": "/a?cursor=${{ response.body.cursor }}"})
    assert server.requests()[1].query == {"cursor": "a&b=c+"}


async def test_collect_waits_for_parked_pages(server):
    [result] = await pages({"url": server.route("/a", Reply(body={"next": ""})), "collect": "push"})
    assert (result.outcome.collect, result.outcome.wait_for_parked) == ("push", True)


async def test_a_page_on_another_origin_gets_no_credentials(server, other):
    other.route("/b", Reply(body={"next": "/c"}))
    other.route("/c", Reply(body={"next": server.route("/d", Reply(body={"next": None}))}))
    url = server.route("/a", Reply(body={"next": other.url + "/b"}))
    await pages({"url": url, "auth": {"bearer": "t0ken"}, "headers": {"X-Key": "1"}})
    assert [(each.headers["Authorization"], each.headers["X-Key"]) for each in other.requests()] == [
        (None, None)
    ] * 2
    assert server.requests("/d")[0].headers["Authorization"] == "Bearer t0ken"


async def test_a_secret_that_next_echoes_is_sent_again_but_not_stored(server):
    secrets = {"API": server.url + "/bot-path-secret", "KEY": "query secret/1"}
    echo = Reply(body={"next": f"{secrets['API']}/a?page=2&key=query+secret%2F1"})
    server.route("/bot-path-secret/a", echo, Reply(body={"next": None}))
    results = await pages({"url": "${{ secrets.API }}/a", "query": {"key": "${{ secrets.KEY }}"}}, secrets)
    assert server.requests("/bot-path-secret/a")[1].query == {"page": "2", "key": "query secret/1"}
    assert not re.search("path-secret|query.secret", repr(results[0].outcome.memo))


async def test_a_next_that_only_looks_masked_is_followed(server):
    url = server.route("/a", Reply(body={"next": "?t=[secret]"}), Reply(body={"next": None}))
    await pages({"url": url})
    assert [request.query for request in server.requests("/a")] == [{}, {"t": "[secret]"}]


async def test_a_token_in_next_is_named_instead_of_being_sent_masked(server):
    token_url = server.route("/token", Reply(body={"access_token": "access-token"}))
    auth = {"oauth2": {"tokenUrl": token_url, "clientId": "shop", "clientSecret": "s3cret"}}
    results = await pages({"url": server.route("/a", Reply(body={"next": "?t=access-token"})), "auth": auth})
    assert (results[-1].error.code, len(server.requests("/a"))) == ("SECRET_IN_NEXT", 1)


@pytest.mark.parametrize(("circle", "requests"), [(1, 2), (3, 3), (40, 40)])
async def test_a_next_that_leads_back_fails(server, circle, requests):
    url = server.route("/a", lambda each: Reply(body={"next": f"?p={(int(each.query['p']) + 1) % circle}"}))
    results = await pages({"url": url + "?p=0"})
    assert (results[-1].error.kind, results[-1].error.code) == ("data", "PAGE_REPEATED")
    assert len(server.requests()) == requests


@pytest.mark.parametrize("body", [{"next": 2}, {"next": "file:///a"}, {}])
async def test_a_next_that_is_no_url_fails_instead_of_ending_the_loop(server, body):
    [result] = await pages({"url": server.route("/a", Reply(body=body))})
    assert result.error.kind in ("data", "config")


async def test_a_failed_page_is_asked_for_again_from_the_same_memo(server):
    url = server.route("/a", Reply(body={"next": "?page=2"}), Reply(429), Reply(body={"next": None}))
    first, failed = await pages({"url": url})
    again = await run_node("paginate", {"url": url, "next": NEXT}, memo=first.memo)
    assert (failed.error.kind, again.memo) == ("rate-limit", None)
    assert [each.target for each in server.requests()] == ["/a", "/a?page=2", "/a?page=2"]


async def poll_at(seconds, config, memo=None):
    async with NodeBench(clock=lambda: seconds * SECOND) as bench:
        return await bench.run("poll", {"until": DONE, "everySeconds": 30, **config}, memo=memo)


async def test_poll_sleeps_between_requests_and_emits_the_last_response(server):
    slower = Reply(202, {"state": "running"}, {"Retry-After": "90"})
    config = {
        "url": server.route("/job", Reply(body={"state": "queued"}), slower, Reply(body={"state": "done"}))
    }
    first = await poll_at(0, config)
    second = await poll_at(30, config, first.memo)
    last = await poll_at(120, config, second.memo)
    assert (first.outcome.until, second.outcome.until) == (30 * SECOND, 120 * SECOND)
    assert (last.output["body"], len(server.requests())) == ({"state": "done"}, 3)


async def test_poll_looks_once_more_at_the_deadline_and_then_fails_for_good(server):
    config = {"url": server.route("/job", Reply(body={"state": "running"})), "maxWaitSeconds": 40}
    first = await poll_at(0, config)
    second = await poll_at(30, config, first.memo)
    last = await poll_at(40, config, second.memo)
    assert second.outcome.until == 40 * SECOND
    assert (verdict(last), last.outcome.final) == (("timeout", "MAX_WAIT_PASSED", "unknown"), True)
    assert last.details["body"] == {"state": "running"}


async def test_a_job_that_finished_during_an_outage_succeeds_past_the_deadline(server):
    config = {"url": server.route("/job", Reply(body={"state": "running"}), Reply(body={"state": "done"}))}
    first = await poll_at(0, config)
    assert (await poll_at(100_000, config, first.memo)).output["status"] == 200


async def test_a_missing_field_in_until_is_a_data_failure_after_the_request(server):
    error = (
        await poll_at(0, {"method": "POST", "url": server.route("/job", Reply(body={"status": 1}))})
    ).error
    assert (error.kind, error.effect) == ("data", "unknown")
    assert "state" in error.message
