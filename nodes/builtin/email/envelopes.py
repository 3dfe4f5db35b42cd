"""Getting one mail to all of its recipients, in as many envelopes as the server's limit calls for.

The server is asked about every recipient before any gets the mail, so that a retry sends no second copy.
"""

import asyncio
import re
from collections import deque
from typing import cast

import aiosmtplib
from aiosmtplib.protocol import SMTPProtocol

from ....core.failure import Effect, Kind
from ...interface import NodeError
from .message import Mail

_DRAIN_SECONDS = 0.01
_LINE_END = re.compile(rb"\r\n|\r|\n")
_LEADING_DOT = re.compile(rb"^\.", re.MULTILINE)  # RFC 5321, 4.5.2
_LOGIN_REFUSALS = (530, 534, 535, 538)  # RFC 4954, section 6
_TOO_MANY_RECIPIENTS = re.compile(r"[45]\.5\.3\b|.*too many recipients", re.IGNORECASE)  # RFC 3463


class Envelopes:
    def __init__(self, client: aiosmtplib.SMTP, mail: Mail, skip_refused: bool, where: str) -> None:
        self._client, self._mail, self._skip_refused, self._where = client, mail, skip_refused, where
        self._refusals: list[aiosmtplib.SMTPRecipientRefused] = []
        self._unanswered: list[str] = []  # the server has their copy, and has not said that it takes it
        self.accepted: list[str] = []

    @property
    def refused(self) -> dict[str, str]:
        return {error.recipient: f"{error.code} {error.message}" for error in self._refusals}

    @property
    def effect(self) -> Effect:
        """Of the envelope at hand."""
        return "unknown" if self._unanswered else "none"

    async def send(self, deadline: asyncio.Timeout) -> None:
        """`deadline` is lifted for the last wait of a single envelope, where giving up proves nothing."""
        if self._mail.international and not self._client.supports_extension("smtputf8"):
            message = f"{self._where} takes no address with a non-ASCII letter before the @"
            raise NodeError("data", "BAD_ADDRESS", message, effect="none")
        waiting = deque(self._mail.recipients)
        taken = await self._address(waiting)
        if not waiting:
            self._check_refusals()
            await self._hand_over(taken, deadline)
            return
        while waiting:
            await self._client.rset()
            taken += await self._address(waiting)
        self._check_refusals()
        waiting = deque(taken)
        while waiting:
            await self._client.rset()
            taken = await self._address(waiting)
            self._check_refusals()
            if taken:
                await self._hand_over(taken)

    def completed(self, failure: NodeError) -> NodeError:
        """The failure, with who has the mail if some do. Recipients are served in the order written."""
        doubtful = self._unanswered if failure.effect == "unknown" else []
        settled = {*self.accepted, *doubtful}
        unsent = [address for address in self._mail.recipients if address not in settled]
        if not self.accepted and not (doubtful and len(unsent) > len(self._refusals)):
            return failure
        told = [f"the first {len(self.accepted)} got the mail, up to {each}" for each in self.accepted[-1:]]
        told += [f"{len(doubtful)} may have got it, up to {each}" for each in doubtful[-1:]]
        told.append(f"{len(unsent)} did not get it")
        failure.message = f"of {len(self._mail.recipients)} recipients, {'; '.join(told)}: {failure.message}"
        failure.details = {"unsent": unsent, **failure.details, "inDoubt": doubtful}
        failure.effect, failure.final = "unknown", bool(self.accepted)
        return failure

    async def _address(self, waiting: deque[str]) -> list[str]:
        """Open an envelope, and fill it from the front of `waiting`. Returns those whom the server took."""
        client, mail = self._client, self._mail
        options = ["SMTPUTF8"] if mail.international else []
        if client.supports_extension("size"):
            options.append(f"SIZE={len(mail.content)}")
        await client.mail(mail.sender, options=options, encoding="utf-8")
        taken: list[str] = []
        asked = 0  # some servers count the refused towards their limit
        while waiting:
            try:
                await client.rcpt(waiting[0], encoding="utf-8")
                taken.append(waiting[0])
            except aiosmtplib.SMTPRecipientRefused as error:
                if not client.is_connected:
                    raise
                if asked and _may_be_recipient_limit(error):
                    break
                self._refusals.append(error)
            waiting.popleft()
            asked += 1
        return taken

    def _check_refusals(self) -> None:
        """Only a refusal for good can be skipped: after any other, the recipient would have got the mail."""
        causes = [error for error in self._refusals if error.code < 500 or not self._skip_refused]
        if not causes and len(self._refusals) == len(self._mail.recipients):
            causes = self._refusals
        if causes:
            worst = max(causes, key=lambda error: error.code)  # a retry helps only if every cause is passing
            what = f"{self._where} refused {worst.recipient}:"
            failure = refusal(worst, what if self.accepted else f"nobody got the mail, as {what}", "none")
            failure.details = {"refused": self.refused}
            raise failure

    async def _hand_over(self, recipients: list[str], deadline: asyncio.Timeout | None = None) -> None:
        """The library's `data` would not tell whether a failure came before the content or after it."""
        reply = await self._client.execute_command(b"DATA")
        if reply.code != aiosmtplib.SMTPStatus.start_input:
            raise aiosmtplib.SMTPDataError(reply.code, reply.message)
        if (protocol := self._client.protocol) is None:
            raise aiosmtplib.SMTPServerDisconnected("the connection was closed")
        lines = _LEADING_DOT.sub(b"..", _LINE_END.sub(b"\r\n", self._mail.content))
        if deadline is not None and not deadline.expired():
            deadline.reschedule(None)
        protocol.write(lines.removesuffix(b"\r\n") + b"\r\n")
        self._unanswered = recipients
        reply = await _end_data(protocol)
        if reply.code != aiosmtplib.SMTPStatus.completed:
            raise aiosmtplib.SMTPDataError(reply.code, reply.message)
        self.accepted += recipients
        self._unanswered = []


async def _end_data(protocol: SMTPProtocol) -> aiosmtplib.SMTPResponse:
    """The dot goes once the content has left our buffer, where it could outlast a freeze and the deadline."""
    reply = asyncio.ensure_future(protocol.read_response())
    try:
        await asyncio.sleep(0)
        while not reply.done() and (transport := cast(asyncio.WriteTransport | None, protocol.transport)):
            if not transport.get_write_buffer_size():
                protocol.write(b".\r\n")
                break
            await asyncio.wait([reply], timeout=_DRAIN_SECONDS)
        return await reply
    finally:
        if not reply.cancel() and not reply.cancelled():
            reply.exception()  # or it would be logged as never retrieved


def _may_be_recipient_limit(error: aiosmtplib.SMTPRecipientRefused) -> bool:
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
        unavailable=error.code == aiosmtplib.SMTPStatus.domain_unavailable,
    )
