import hmac
import json

import pytest

from mulligan.core.ids import firing_id
from tests.support import senders
from tests.support.api import HOOK_SECRET, TOKENS, Api, bearer, problem
from tests.support.command import Mulligan, eventually
from tests.support.installations import kafka_settings
from tests.support.senders import OTHER_SECRET, SECRET, SIGNERS
from tests.support.workflows import ECHO, GUARDED, STOP

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module", params=["embedded", "kafka"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("senders")
    settings = kafka_settings(request.getfixturevalue("services"), folder) if request.param == "kafka" else {}
    secrets = {"MULLIGAN_SECRET_NEW": SECRET, "MULLIGAN_SECRET_OLD": OTHER_SECRET}
    with Mulligan(folder, **settings, **TOKENS, **secrets) as command:
        yield command.serve()


@pytest.fixture
def api(server):
    api = Api(server)
    with api.http:
        yield api
    assert "Traceback" not in server.err


def hook(keys, nodes=ECHO):
    return f"triggers: [{{id: in, type: webhook, {keys}}}]\n{nodes}"


def deliver(api, sender, delivery, attempt=0, secret=SECRET, **more):
    """With its id where that sender has it, or with None, nowhere. A retry is signed anew."""
    place = {"stripe": "id", "slack": "event_id"}.get(sender)
    body = json.dumps({"attempt": attempt} | ({place: delivery} if place and delivery is not None else {}))
    options = {"message": delivery} if sender == "standard" else {}
    headers = JSON | SIGNERS[sender](body, secret, age_seconds=attempt, **options) | more
    if delivery is not None and (name := {"github": "X-GitHub-Delivery"}.get(sender)):
        headers[name] = delivery
    if delivery is not None and sender == "shopify":
        headers["X-Shopify-Webhook-Id"] = delivery
    return api.hook(content=body, headers=headers)


def count_of_runs(api, at_least):
    return len(eventually(lambda: len(runs := api.runs(status="succeeded")) >= at_least and runs))


@pytest.mark.parametrize("sender", SIGNERS)
def test_a_redelivery_is_the_same_run_and_only_the_senders_signature_is_taken(api, sender):
    api.deploy(hook(f"sender: {sender}, secret: NEW"))
    for attempt, delivery in enumerate("aab"):
        answer = deliver(api, sender, delivery, attempt, **{"Idempotency-Key": str(attempt)})
        assert (answer.status_code, bool(answer.content)) == (
            (200, False) if sender == "slack" else (202, True)
        )
    problem(deliver(api, sender, "c", secret=OTHER_SECRET), 401)
    problem(api.hook(json={}, headers=bearer(SECRET)), 401)
    problem(deliver(api, "stripe" if sender == "github" else "github", "c"), 401)
    runs = [api.ended(firing_id(api.name, "in", f"key {delivery}")) for delivery in "ab"]
    assert [run["outputs"]["echo"]["body"]["attempt"] for run in runs] == [0, 2]
    assert len(api.runs()) == 2


@pytest.mark.parametrize("sender", ["github", "stripe", "shopify", "slack"])
def test_a_missing_or_empty_id_merges_no_firings(api, sender):
    api.deploy(hook(f"sender: {sender}, secret: NEW"))
    for delivery in (None, None, "", ""):
        assert deliver(api, sender, delivery, **{"X-Shopify-Topic": "orders/paid"}).is_success
    assert count_of_runs(api, 4) == 4


def test_one_event_of_shopify_is_a_firing_in_each_of_its_topics(api):
    api.deploy(hook("sender: shopify, secret: NEW"))
    paid, again, updated = (
        deliver(api, "shopify", delivery, **{"X-Shopify-Topic": topic, "X-Shopify-Event-Id": "e1"}).json()
        for delivery, topic in [("a", "orders/paid"), ("b", "orders/paid"), ("c", "orders/updated")]
    )
    assert paid == again != updated


def test_naming_github_as_the_sender_keeps_the_runs_of_earlier_deliveries(api):
    api.deploy(hook("secret: NEW"))
    first = deliver(api, "github", "a").json()
    api.deploy(hook("secret: NEW, sender: github"))
    assert deliver(api, "github", "a").json() == first == {"id": firing_id(api.name, "in", "key a")}


def test_slacks_challenge_is_answered_if_it_is_signed_and_starts_no_run(api):
    api.deploy(hook("sender: slack, secret: NEW, mode: sync"))
    body = json.dumps({"type": "url_verification", "challenge": "<b>3eZbrw1a"})
    answer = api.hook(content=body, headers=JSON | senders.slack(body))
    assert (answer.status_code, answer.text) == (200, "<b>3eZbrw1a")
    assert answer.headers["content-type"] == "text/plain; charset=utf-8"
    problem(api.hook(content=body, headers=JSON), 401)
    event = deliver(api, "slack", "a")
    assert (event.status_code, event.content, count_of_runs(api, 1)) == (200, b"", 1)
    api.deploy(hook("sender: slack, secret: NEW, mode: sync", STOP))
    assert deliver(api, "slack", "b").status_code == 500


def test_during_a_rotation_either_secret_is_taken_and_neither_is_recorded(api):
    api.deploy(hook("sender: stripe, secret: [NEW, OLD]"))
    assert deliver(api, "stripe", "a").json() == deliver(api, "stripe", "a", secret=OTHER_SECRET).json()
    problem(deliver(api, "stripe", "a", secret=HOOK_SECRET), 401)
    api.deploy(hook("secret: [NEW, OLD]"))
    run = api.fire([SECRET, OTHER_SECRET], headers=bearer(OTHER_SECRET))
    assert api.ended(run)["outputs"]["echo"]["body"] == ["[secret]"] * 2
    lacking = api.definition(hook("secret: [NEW, ABSENT]"))
    assert "ABSENT" in problem(api.request("POST", "workflows", json={"definitions": [lacking]}), 409)


def test_another_sender_is_described_by_its_signature_and_delivery_id(api):
    signature = "{header: X-Digest, algorithm: sha512, prefix: 'sha512='}"
    api.deploy(hook(f"secret: NEW, signature: {signature}, deliveryId: '${{{{ trigger.payload.body.n }}}}'"))

    def fired(body):
        digest = hmac.new(SECRET.encode(), body.encode(), "sha512").hexdigest()
        return api.fire(content=body, headers=JSON | {"X-Digest": f"sha512={digest}"})

    first, again, *others = map(fired, ['{"n": 7}', '{"n": "7"}', '{"n": 8}', "{}", "{}"])
    assert first == again
    assert len({first, *others}) == 4
    assert "x-digest" not in api.ended(first)["outputs"]["echo"]["headers"]
    problem(api.hook(json={}, headers=bearer(SECRET)), 401)
    assert "has no deliveryId" in api.process.err


def test_a_delivery_id_that_takes_long_work_is_still_found(api):
    api.deploy(hook("public: true, deliveryId: '${{ trigger.payload.body | sha256 }}'"))
    first, again, other = (api.fire(letter * 1_000_000) for letter in "aab")
    assert first == again != other


def test_a_webhook_takes_the_methods_that_it_lists(api):
    api.deploy(GUARDED.replace("secret", "methods: [GET, PUT], mode: sync, secret") + ECHO)
    address, proof = f"/hooks/{api.name}/in?order=7", bearer(HOOK_SECRET)
    for method, body in [("GET", None), ("PUT", [1])]:
        answer = api.http.request(method, address, json=body, headers=proof)
        payload = answer.json()["outputs"]["echo"]
        assert (payload["method"], payload["body"], payload["query"]) == (method, body, {"order": "7"})
        assert answer.headers["cache-control"] == "no-store"
    problem(api.http.get(address), 401)
    for method in ("POST", "HEAD"):
        refused = api.http.request(method, address, headers=proof)
        assert (refused.status_code, refused.headers["allow"]) == (405, "GET, PUT")
