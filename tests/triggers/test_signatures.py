import hmac
import time
from base64 import b64encode, urlsafe_b64encode

import pytest

from mulligan.triggers.senders import SENDERS
from mulligan.triggers.signatures import UnprovenError
from mulligan.triggers.webhook import WebhookShape
from tests.support.senders import OTHER_SECRET, SECRET, SIGNERS, standard, stripe

BODY = '{"name":  "Jörg"}\n'


def verdict(sender, headers, body=BODY, secret=SECRET):
    """`sender` is a name, or a workflow's own `signature`."""
    keys = {"sender" if isinstance(sender, str) else "signature": sender}
    scheme = WebhookShape.model_validate({"id": "in", "type": "webhook", **keys}).signer.scheme
    sent = {name.lower().encode(): value.encode() for name, value in headers.items()}
    try:
        scheme.require_headers(sent)
        return scheme.signer({"proven": scheme.key(secret)}, sent, body.encode(), time.time())
    except UnprovenError as error:
        return error.fault


@pytest.mark.parametrize("sender", SENDERS)
def test_a_sender_proves_its_secret_and_body_and_no_other_sender_does(sender):
    sign = SIGNERS[sender]
    assert verdict(sender, sign(BODY)) == "proven"
    assert verdict(sender, sign(BODY, OTHER_SECRET)) == "wrong-secret"
    assert verdict(sender, sign(BODY), BODY.strip()) == "wrong-secret"
    assert {verdict(sender, other(BODY)) for other in SIGNERS.values() if other is not sign} == {"no-proof"}


@pytest.mark.parametrize("sender", ["stripe", "slack", "standard"])
def test_a_signed_time_is_within_five_minutes_either_way_and_cannot_be_changed(sender):
    sign = SIGNERS[sender]
    verdicts = [verdict(sender, sign(BODY, age_seconds=age)) for age in (280, -280, 320, -320)]
    assert verdicts == ["proven", "proven", "wrong-time", "wrong-time"]
    assert verdict(sender, sign(BODY, OTHER_SECRET, age_seconds=320)) == "wrong-secret"
    old = sign(BODY, age_seconds=int(time.time()) - 1_500_000_000)
    [stamp] = {stamp for stamp in ("1500000000", "1500000001") if stamp in str(old)}
    for written, fault in [(int(time.time()), "wrong-secret"), ("9" * 5000, "unreadable-signature")]:
        assert (
            verdict(sender, {name: text.replace(stamp, str(written)) for name, text in old.items()}) == fault
        )


def test_a_fresh_time_beside_an_old_signed_one_does_not_renew_a_request():
    old, fresh = stripe(BODY, age_seconds=900)["Stripe-Signature"], f"t={int(time.time())}"
    assert verdict("stripe", {"Stripe-Signature": f"{old},{fresh}"}) == "wrong-time"
    assert verdict("stripe", {"Stripe-Signature": f"{fresh},{old}"}) == "wrong-secret"


def test_one_right_signature_among_several_is_enough_but_not_one_of_another_version():
    right = stripe(BODY)["Stripe-Signature"]
    assert verdict("stripe", {"Stripe-Signature": f"v1={'0' * 64},{right},v0=00"}) == "proven"
    assert verdict("stripe", {"Stripe-Signature": right.replace("v1=", "v0=")}) == "unreadable-signature"
    headers = standard(BODY)
    several = f"v1a,AAAA {standard(BODY, OTHER_SECRET)['webhook-signature']} {headers['webhook-signature']}"
    assert verdict("standard", headers | {"webhook-signature": several}) == "proven"


def test_the_id_of_a_standard_message_is_signed():
    assert verdict("standard", standard(BODY) | {"webhook-id": "msg_2"}) == "wrong-secret"
    assert verdict("standard", standard(BODY) | {"webhook-id": ""}) == "unreadable-signature"


def test_a_standard_secret_is_read_as_people_paste_it():
    for secret in (SECRET.removeprefix("whsec_"), SECRET.rstrip("="), f" {SECRET}\r"):
        assert verdict("standard", standard(BODY), secret=secret) == "proven"
    assert [SENDERS["standard"].scheme.key(each) for each in ("whsec_", "no base64!", "é")] == [b""] * 3


@pytest.mark.parametrize("algorithm", ["sha1", "sha256", "sha384", "sha512"])
def test_a_signature_of_ones_own_is_read_in_each_spelling_of_its_encoding(algorithm):
    digest = hmac.digest(SECRET.encode(), BODY.encode(), algorithm)
    spellings = {
        "hex": [digest.hex(), digest.hex().upper()],
        "base64": [b64encode(digest).decode(), urlsafe_b64encode(digest).decode().rstrip("=")],
    }
    for encoding, texts in spellings.items():
        own = {"header": "X-Digest", "algorithm": algorithm, "encoding": encoding, "prefix": "HMAC "}
        assert [verdict(own, {"x-digest": f"HMAC {text}"}) for text in texts] == ["proven"] * 2
        for sent in (texts[0], "HMAC ", "HMAC é", f"HMAC {texts[0][:-4]}"):
            assert verdict(own, {"x-digest": sent}) == "unreadable-signature"
