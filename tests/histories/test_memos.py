"""A run that is in flight during an upgrade hands its nodes the memos that the earlier release wrote."""

from hashlib import sha256

from mulligan.core.clock import SECOND
from mulligan.runtime.secrets.concealment import unseal
from mulligan.runtime.secrets.sources import Secrets
from tests.support.far_sides import server
from tests.support.http_server import Reply
from tests.support.nodes import NodeBench, run_node

__all__ = ["server"]


async def test_paginate_goes_on_from_a_stored_page_and_knows_the_earlier_ones(server):
    url = server.route("/a", Reply(body={"next": "?page=4"}), Reply(body={"next": "?page=1"}))
    first = sha256(f"{url}?page=1".encode()).hexdigest()[:16]
    memo = {"url": f"{url}?page=3", "page": 3, "recent": [], "landmarks": [first]}
    config = {"url": url, "next": "${{ response.body.next }}"}
    third = await run_node("paginate", config, memo=memo)
    fourth = await run_node("paginate", config, memo=third.memo)
    assert [each.target for each in server.requests()] == ["/a?page=3", "/a?page=4"]
    assert fourth.error.code == "PAGE_REPEATED"


async def test_paginate_does_not_send_a_mask_that_was_stored_without_a_note(server):
    memo = {"url": server.route("/a") + "?t=[secret]", "page": 2, "recent": [], "landmarks": []}
    result = await run_node("paginate", {"url": server.url, "next": None}, memo=memo)
    assert (result.error.code, server.requests()) == ("SECRET_IN_NEXT", [])


async def test_poll_counts_its_wait_from_a_stored_start(server):
    config = {"url": server.route("/job", Reply(body={})), "until": "${{ false }}", "maxWaitSeconds": 60}
    async with NodeBench(clock=lambda: 65 * SECOND) as bench:
        result = await bench.run("poll", config, memo={"since": "1970-01-01T00:00:10+00:00"})
    assert result.outcome.until == 70 * SECOND


def test_a_stored_memo_names_each_spelling_of_a_secret_by_its_number():
    spellings = [piece for number in range(4) for piece in (["KEY", number], "|")]
    memo = {"mulligan:sealed": ['"', *spellings, '"']}
    secrets = Secrets(None, {"MULLIGAN_SECRET_KEY": "a b/c"})
    assert unseal(memo, secrets) == "a b/c|a%20b%2Fc|a%20b/c|a+b%2Fc|"
