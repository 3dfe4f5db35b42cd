import random

from mulligan.core.values import INPUT_LIMIT_BYTES
from tests.support.api import HOOK_SECRET, bearer
from tests.support.workflows import GUARDED, HOOK

RELAY = """
nodes:
  - id: relay
    nodeSlug: http-request
    config: {method: PUT, url: "${{ vars.url }}", body: "${{ trigger.payload.body }}"}
"""


def test_a_binary_body_of_the_largest_size_is_sent_on_byte_for_byte(api, shop):
    content = random.Random(1).randbytes(INPUT_LIMIT_BYTES)
    api.deploy(HOOK + RELAY, url=shop.route("/a"))
    run = api.fire(content=content, headers={"Content-Type": "image/tiff"})
    assert api.ended(run)["status"] == "succeeded"
    [received] = shop.requests()
    assert (received.headers["Content-Type"], received.body == content) == ("image/tiff", True)


def test_a_file_that_holds_its_webhooks_secret_is_sent_on_only_if_its_bytes_are_named(any_api, shop):
    content = b"\xff" + HOOK_SECRET.encode()
    request = {"content": content, "headers": {"Content-Type": "image/png"} | bearer(HOOK_SECRET)}
    any_api.deploy(GUARDED + RELAY, url=shop.route("/a"))
    assert any_api.ended(any_api.fire(**request))["reason"]["code"] == "SECRET_ECHOED"

    named = '{filename: a, contentType: image/png, base64: "${{ trigger.payload.body.base64 }}"}'
    any_api.deploy(GUARDED + RELAY.replace('"${{ trigger.payload.body }}"', named), url=shop.route("/a"))
    any_api.ended(any_api.fire(**request))
    assert [received.body for received in shop.requests()] == [content]
