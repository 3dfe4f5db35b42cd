"""A real SMTP server on loopback, with a ledger of the mail that it accepted.

with SmtpServer() as server:
    ...  # send mail to server.url
    assert [mail.message["Subject"] for mail in server.mails] == ["Feed unreadable"]
"""

import asyncio
import email
import email.policy
import threading
from dataclasses import dataclass
from email.message import EmailMessage

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult

from tests.support.http_server import closed_port

DROP = "drop the connection"
HANG = "never answer"


@dataclass
class Mail:
    sender: str
    recipients: list[str]
    message: EmailMessage
    raw: bytes
    encrypted: bool


class _Session(SMTP):
    async def smtp_DATA(self, argument):
        if reply := await self.event_handler._scripted(self, "BEGIN"):
            await self.push(reply)
        else:
            await super().smtp_DATA(argument)


class _Controller(Controller):
    def factory(self):
        return _Session(self.handler, **self.SMTP_kwargs)


class SmtpServer:
    """Listens from construction until `stop`.

    `replies` scripts an answer such as "451 busy", `DROP` or `HANG` for "MAIL", a recipient's address,
    "BEGIN" (the DATA command) or "DATA" (the content). A list of them is used up in turn, and None accepts.
    `limit` is the most recipients of one mail, and the answer to any more.
    `login` is the (user, password) to demand. `tls` and `starttls` take a server's SSL context.
    """

    def __init__(self, replies=None, login=None, tls=None, starttls=None, limit=None, **options):
        self._limit = limit
        self.replies = replies or {}
        self.mails = []
        self.logins = []
        self.hanging = threading.Event()
        self.abandoned = threading.Event()  # the client left during a `HANG`
        self._login = login
        self.port = closed_port()
        self.url = f"{'smtps' if tls else 'smtp'}://127.0.0.1:{self.port}"
        self._controller = _Controller(
            self,
            hostname="127.0.0.1",
            port=self.port,
            server_hostname="localhost",
            ssl_context=tls,
            tls_context=starttls,
            authenticator=self._authenticate,
            auth_require_tls=False,
            ready_timeout=30,
            **options,
        )
        self._controller.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._controller.stop()

    def _authenticate(self, server, session, envelope, mechanism, credentials):
        self.logins.append((credentials.login.decode(), credentials.password.decode()))
        return AuthResult(success=self.logins[-1] == self._login, handled=False)

    async def _scripted(self, server, key):
        reply = self.replies.get(key)
        if isinstance(reply, list):
            reply = reply.pop(0) if reply else None
        if reply == DROP:
            server.transport.abort()
        elif reply == HANG:
            self.hanging.set()
            try:
                await asyncio.Event().wait()
            finally:
                self.abandoned.set()
        return reply

    async def handle_MAIL(self, server, session, envelope, address, options):
        if self._login and not session.authenticated:
            return "530 5.7.0 Authentication required"
        envelope.mail_from = address
        return await self._scripted(server, "MAIL") or "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self._limit and len(envelope.rcpt_tos) >= self._limit[0]:
            return self._limit[1]
        if reply := await self._scripted(server, address):
            return reply
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if reply := await self._scripted(server, "DATA"):
            return reply
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.mails.append(Mail(envelope.mail_from, envelope.rcpt_tos, message, envelope.content, encrypted))
        return "250 Queued"
