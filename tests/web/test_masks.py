"""Data that holds a secret is shown with a mask, and reaches the far side as it was."""

import json

from tests.support.api import HOOK_SECRET, bearer
from tests.support.http_server import Reply
from tests.support.workflows import ECHO, SYNC

RELAY = """
triggers: [{id: in, type: webhook, secret: HOOK}]
nodes:
  - {id: first, nodeSlug: http-request,
     config: {method: POST, url: '${{ vars.url }}',
              body: {site: '${{ input.body.site }}', note: '${{ input.body.note }}'}}}
  - {id: second, nodeSlug: http-request,
     config: {method: PUT, url: '${{ vars.url }}',
              body: {site: '${{ input.body.site }}', note: '${{ input.body.note }}'}}}
edges: [{from: first, to: second}]
"""
BODY = {"site": f"{HOOK_SECRET} 2", "note": "[secret] 2"}
SHOWN = {"site": "[secret] 2", "note": "[secret] 2"}


def test_a_request_and_a_response_are_sent_on_as_they_came(api, shop):
    api.deploy(RELAY, url=shop.route("/echo", lambda request: Reply(body=request.json())))
    run = api.ended(api.fire(BODY, headers=bearer(HOOK_SECRET)))
    assert [request.json() for request in shop.requests()] == [BODY, BODY]
    assert run["outputs"]["second"]["body"] == SHOWN
    assert HOOK_SECRET not in json.dumps(api.events(run["id"]))


def test_a_request_that_repeats_its_webhooks_secret_is_not_sent_on_whole(api, shop):
    whole = RELAY.replace("{site: '${{ input.body.site }}',", "{all: '${{ input.body }}',")
    api.deploy(whole, url=shop.route("/echo", lambda request: Reply()))
    reason = api.ended(api.fire(BODY, headers=bearer(HOOK_SECRET)))["reason"]
    assert (reason["code"], shop.requests()) == ("SECRET_ECHOED", [])
    assert "input.body.site repeats the secret HOOK" in reason["message"]


def test_a_sync_answer_says_where_it_is_masked(any_api):
    any_api.deploy(SYNC + ECHO)
    answer = any_api.hook(json=BODY).json()
    assert (answer["outputs"]["echo"]["body"], answer["masked"]) == (SHOWN, [["echo", "body", "site"]])
    assert "masked" not in any_api.hook(json=SHOWN).json()
