"""What an SMTP server's reply means for a step."""

import re

import aiosmtplib

from ....core.failure import Effect, Kind
from ...interface import NodeError

_LOGIN_REFUSALS = (530, 534, 535, 538)  # RFC 4954, section 6
_TOO_MANY_RECIPIENTS = re.compile(r"[45]\.5\.3\b|.*too many recipients", re.IGNORECASE)  # RFC 3463


def may_be_recipient_limit(error: aiosmtplib.SMTPRecipientRefused) -> bool:
    """RFC 5321, 4.5.3.1.10. A full mailbox gets the same codes, so only a fresh envelope can tell."""
    return error.code in (452, 552) or bool(_TOO_MANY_RECIPIENTS.match(error.message))


def refusal(error: aiosmtplib.SMTPResponseException, what: str, otherwise: Effect) -> NodeError:
    """A 4xx or 5xx reply, also to the whole mail, binds the server not to deliver it (RFC 5321, 4.2.5)."""
    kind: Kind = "server"
    if error.code in _LOGIN_REFUSALS or (
        isinstance(error, aiosmtplib.SMTPAuthenticationError) and error.code >= 500
    ):
        kind = "auth"
    elif error.code >= 500:
        about_the_mail = isinstance(error, aiosmtplib.SMTPRecipientRefused | aiosmtplib.SMTPDataError)
        kind = "data" if about_the_mail or error.code == 552 else "config"
    refused = 400 <= error.code < 600
    return NodeError(
        kind,
        f"SMTP_{error.code}" if refused else "SMTP_BAD_REPLY",
        f"{what} {error.code} {error.message}",
        status=error.code if refused else None,
        effect="none" if refused else otherwise,
    )
