import json
from urllib.parse import urlencode

from tests.support import senders
from tests.support.command import ROOT, eventually
from tests.support.http_server import Reply


def deployed(isolated, serve, example, far_side, shop, secret):
    api = serve(isolated, **{f"MULLIGAN_SECRET_{secret}": senders.SECRET})
    api.name = example
    text = (ROOT / f"examples/{example}.yaml").read_text()
    api.post("workflows", definitions=[text.replace(far_side, shop.url)])
    return api


def test_a_payment_that_stripe_reports_twice_is_booked_once(isolated, serve, shop):
    shop.route("POST /payments", Reply(201))
    api = deployed(isolated, serve, "shop-events", "https://ledger.example", shop, "STRIPE_HOOK")
    data = {"object": {"id": "pi_1", "amount_received": 1250}}
    for event, kind in [("evt_1", "succeeded"), ("evt_1", "succeeded"), ("evt_2", "created")]:
        body = json.dumps({"id": event, "type": f"payment_intent.{kind}", "data": data})
        run = api.fire(trigger="stripe", content=body, headers=senders.stripe(body))
        assert api.ended(run)["status"] == "succeeded"
    assert [request.json() for request in shop.requests()] == [{"payment": "pi_1", "cents": 1250}]


def test_a_slash_command_is_acknowledged_and_then_answered(isolated, serve, shop):
    shop.route("/stock/TEA-1", Reply(body={"count": 12}))
    api = deployed(isolated, serve, "slash-command", "https://warehouse.example", shop, "SLACK_SIGNING")
    body = urlencode({"text": "TEA-1", "trigger_id": "13.7", "response_url": shop.route("/slack")})
    headers = senders.slack(body) | {"Content-Type": "application/x-www-form-urlencoded"}
    for _ in range(2):
        assert api.hook("stock", content=body, headers=headers).json() == {"text": "Looking up TEA-1…"}
    eventually(lambda: api.runs(status="succeeded"))
    assert [request.json() for request in shop.requests("/slack")] == [{"text": "12 in stock"}]
