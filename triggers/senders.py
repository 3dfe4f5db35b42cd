"""The senders that a webhook can name. Each is a row of data, like a workflow's own `signature`."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from .signatures import Place, Scheme

SenderName = Literal["github", "stripe", "shopify", "slack", "standard"]


class Challenge(NamedTuple):
    """A body of this `type` only tests the address, and wants its `field` back."""

    type: str
    field: str


@dataclass(frozen=True, slots=True)
class Sender:
    scheme: Scheme
    delivery_ids: tuple[str, ...] = ()  # each like a `deliveryId`; the first that has a value counts
    wants_empty_answer: bool = False  # with the status 200
    challenge: Challenge | None = None


def _header(name: str) -> str:
    return f"${{{{ trigger.payload.headers['{name}'] }}}}"


_STRIPE_TIME = Place("Stripe-Signature", "t=", b",")
_SLACK_TIME = Place("X-Slack-Request-Timestamp")
_STANDARD_TIME = Place("webhook-timestamp")

SENDERS: dict[SenderName, Sender] = {
    "github": Sender(Scheme(Place("X-Hub-Signature-256", "sha256=")), (_header("x-github-delivery"),)),
    "stripe": Sender(
        Scheme(
            Place("Stripe-Signature", "v1=", b","), before_body=(_STRIPE_TIME, b"."), timestamp=_STRIPE_TIME
        ),
        ("${{ trigger.payload.body.id }}",),
    ),
    "shopify": Sender(
        Scheme(Place("X-Shopify-Hmac-Sha256"), encoding="base64"),
        # One action of a merchant has one event id in all the topics that it touches.
        (f"{_header('x-shopify-topic')} {_header('x-shopify-event-id')}", _header("x-shopify-webhook-id")),
    ),
    "slack": Sender(
        Scheme(
            Place("X-Slack-Signature", "v0="), before_body=(b"v0:", _SLACK_TIME, b":"), timestamp=_SLACK_TIME
        ),
        ("${{ trigger.payload.body.event_id }}",),
        wants_empty_answer=True,
        challenge=Challenge("url_verification", "challenge"),
    ),
    "standard": Sender(
        Scheme(
            Place("webhook-signature", "v1,", b" "),
            encoding="base64",
            before_body=(Place("webhook-id"), b".", _STANDARD_TIME, b"."),
            timestamp=_STANDARD_TIME,
            base64_key_after="whsec_",
        ),
        (_header("webhook-id"),),
    ),
}
