"""Whether a request proves one of its webhook's secrets."""

import time
from collections.abc import Mapping

from starlette.types import Receive

from ...triggers.senders import SENDERS
from ...triggers.signatures import Headers, UnprovenError
from ...triggers.webhook import WebhookShape
from ..auth import bearer_of, same_secret
from ..bodies import Body
from .refusals import SecretError

_USUAL = SENDERS["github"].scheme
"""What a webhook with only a `secret` takes, beside a bearer token."""


async def proven(
    webhook: WebhookShape, secrets: Mapping[str, str], headers: Headers, body: Body, receive: Receive
) -> tuple[str, bytes]:
    """The name of the secret, and the body as it was sent. That is read first only if it has been signed."""
    names = " or ".join(webhook.secrets)
    if not secrets:
        raise SecretError("secret-not-set", f"The secret {names} is not set where webhooks are served.")
    scheme = webhook.signer.scheme if webhook.signer else _USUAL
    keys = {name: key for name, secret in secrets.items() if (key := scheme.key(secret))}
    if not keys:
        raise SecretError("unusable-secret", f"The secret {names} is not base64, as its sender's are.")
    if webhook.signer is None:
        bearer = bearer_of(headers.get(b"authorization", b""))
        for name, key in keys.items():
            if bearer is not None and same_secret(bearer, key):
                return name, await body.read(receive)
        if not scheme.signatures.sent(headers):
            detail = "Send the webhook's secret as a bearer token, or sign the body in X-Hub-Signature-256."
            raise UnprovenError("no-proof" if bearer is None else "wrong-secret", detail)
    scheme.require_headers(headers)
    sent = await body.read(receive)
    return scheme.signer(keys, headers, sent, time.time()), sent
