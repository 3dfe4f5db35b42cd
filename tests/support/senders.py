"""The headers of signed requests, made or else checked by the senders' own libraries."""

import hmac
import time
from base64 import b64encode
from datetime import UTC, datetime

from shopify_app import ShopifyApp
from slack_sdk.signature import SignatureVerifier
from standardwebhooks import Webhook
from stripe import WebhookSignature

SECRET = "whsec_" + b64encode(b"\xfb\xff the key of all the senders").decode()
OTHER_SECRET = "whsec_" + b64encode(b"a key that has been replaced").decode()


def github(body, secret=SECRET, age_seconds=0):
    return {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body.encode(), "sha256").hexdigest()}


def stripe(body, secret=SECRET, age_seconds=0):
    at = int(time.time()) - age_seconds
    return {"Stripe-Signature": WebhookSignature.generate_signature_header(body, secret, at)}


def shopify(body, secret=SECRET, age_seconds=0):
    """Shopify's library cannot sign."""
    signature = b64encode(hmac.digest(secret.encode(), body.encode(), "sha256")).decode()
    headers = {"X-Shopify-Hmac-Sha256": signature, "X-Shopify-Shop-Domain": "tea.myshopify.com"}
    request = {"method": "POST", "headers": headers, "url": "https://shop.example", "body": body}
    assert ShopifyApp("client", secret).verify_webhook_req(request).ok
    return headers


def slack(body, secret=SECRET, age_seconds=0):
    at = str(int(time.time()) - age_seconds)
    signature = SignatureVerifier(secret).generate_signature(timestamp=at, body=body)
    return {"X-Slack-Signature": signature, "X-Slack-Request-Timestamp": at}


def standard(body, secret=SECRET, age_seconds=0, message="msg_1"):
    at = int(time.time()) - age_seconds
    signature = Webhook(secret).sign(message, datetime.fromtimestamp(at, UTC), body)
    return {"webhook-id": message, "webhook-timestamp": str(at), "webhook-signature": signature}


SIGNERS = {each.__name__: each for each in (github, stripe, shopify, slack, standard)}
