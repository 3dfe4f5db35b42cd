"""What a run makes of a far side's answer, from the first attempt to the last."""

import pytest

from mulligan.client import Client
from tests.support.http_server import Reply
from tests.support.operating import finished, node

LOST = Reply(drop=True)


@pytest.mark.parametrize(
    ("method", "key", "replies", "requests", "failure"),
    [
        ("POST", None, [Reply(408)], 1, ("timeout", "unknown")),
        ("POST", "order-7", [LOST, Reply(409), Reply(201)], 3, None),
        ("POST", "order-7", [LOST, Reply(409)], 3, ("server", "unknown")),
        ("POST", None, [Reply(403, headers={"Retry-After": "0"}), Reply(201)], 2, None),
        ("POST", None, [Reply(403, headers={"X-RateLimit-Remaining": "0"})], 3, ("rate-limit", "none")),
        ("DELETE", None, [LOST, Reply(404)], 2, None),
    ],
    ids=["408", "409 that passes", "409 that stays", "403 with a wait", "403 with none left", "404"],
)
async def test_a_request_is_sent_again_only_as_far_as_its_answers_allow(
    embedded, define, server, method, key, replies, requests, failure
):
    config = {"method": method, "url": server.route("/charge", *replies)}
    policy = {"retry": {"maxAttempts": 3, "backoffSeconds": 0}} | ({"idempotencyKey": key} if key else {})
    async with Client(embedded) as client:
        run = await finished(client, define(node("charge", "http-request", config, **policy)))
    reason = run["reason"] and (run["reason"]["kind"], run["reason"]["effect"])
    assert (len(server.requests()), reason) == (requests, failure)
