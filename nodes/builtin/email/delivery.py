"""Handing a mail to an SMTP server. It takes effect only once the server has all of it."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import aiosmtplib

from ....core.failure import Effect, Kind
from ...interface import Context, Finding, NodeError, RawConfig, node
from ..network import connect_seconds, connection_failure, is_loopback, tls_context
from .message import EmailConfig, Mail, compose

_PORTS = {"smtp": 25, "smtps": 465}
_OPTIONS = ("", "starttls=required", "starttls=never")
_LOGIN_REFUSALS = (530, 534, 535, 538)  # RFC 4954, section 6
_QUIT_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class _Server:
    host: str
    port: int
    implicit_tls: bool
    starttls: str
    username: str | None
    password: str

    @classmethod
    def parse(cls, url: str) -> "_Server":
        with suppress(ValueError):
            parts = urlsplit(url.strip())
            plain = parts.path in ("", "/") and not parts.fragment and parts.query in _OPTIONS
            if parts.scheme in _PORTS and parts.hostname and plain:
                return cls(
                    parts.hostname,
                    parts.port or _PORTS[parts.scheme],
                    parts.scheme == "smtps",
                    parts.query.removeprefix("starttls="),
                    unquote(parts.username) if parts.username else None,
                    unquote(parts.password or ""),
                )
        message = "`smtp` must look like smtp://user:password@host:587 or smtps://host; percent-encode / ? #"
        raise NodeError("config", "BAD_URL", message)


def _check(config: RawConfig) -> Iterator[Finding]:
    url = config.get("smtp")
    if isinstance(url, str) and "${{" not in url:
        try:
            _Server.parse(url)
        except NodeError as error:
            yield Finding(("smtp",), error.message)


@asynccontextmanager
async def _trust() -> AsyncIterator[ssl.SSLContext]:
    yield await asyncio.to_thread(tls_context)


@node("send-email", timeout_seconds=60, repeatable=False, passes_key=False, check=_check)
async def send_email(config: EmailConfig, context: Context) -> dict[str, Any]:
    """Send a mail, and emit `{messageId, accepted, refused}`."""
    server = _Server.parse(config.smtp)
    mail = await compose(config, context.now())
    client = aiosmtplib.SMTP(
        hostname=server.host,
        port=server.port,
        use_tls=server.implicit_tls,
        start_tls=False,
        tls_context=await context.shared(_trust, _trust),
        local_hostname=socket.gethostname(),  # the default asks DNS, which can take many seconds
        timeout=None,
    )
    where = f"the mail server {server.host}:{server.port}"
    effect: Effect = "none"
    try:
        async with asyncio.timeout(connect_seconds(context)):
            await client.connect()
        await _sign_in(client, server, where)
        refused = await _address(client, mail, config.skip_refused, where)
        effect = "unknown"
        await client.data(mail.content)
        with suppress(aiosmtplib.SMTPException, OSError):  # the mail is sent, however the goodbye goes
            await client.quit(timeout=_QUIT_SECONDS)
    except aiosmtplib.SMTPResponseException as error:
        raise _refusal(error, f"{where} answered", effect) from error
    except OSError as error:
        raise connection_failure(error, where, effect) from error
    except aiosmtplib.SMTPException as error:
        raise NodeError("config", "SMTP_UNSUPPORTED", f"{where}: {error}", effect=effect) from error
    finally:
        # Closing would first send what is still buffered, and so deliver a cancelled mail.
        if client.transport:
            cast(asyncio.WriteTransport, client.transport).abort()
        client.close()
    accepted = [address for address in mail.recipients if address not in refused]
    return {"messageId": mail.id, "accepted": accepted, "refused": refused}


async def _sign_in(client: aiosmtplib.SMTP, server: _Server, where: str) -> None:
    await _greet(client)
    encrypted = server.implicit_tls
    offered = client.supports_extension("starttls") and server.starttls != "never"
    if not encrypted and (offered or server.starttls == "required"):
        await client.starttls()
        await _greet(client)
        encrypted = True
    if server.username is not None:
        if not encrypted and not is_loopback(client.get_transport_info("peername")[0]):
            message = (
                f"the connection to {where} is not encrypted, so the password was not sent; try smtps://"
            )
            raise NodeError("config", "TLS_REQUIRED", message)
        await client.login(server.username, server.password)


async def _greet(client: aiosmtplib.SMTP) -> None:
    try:
        await client.ehlo()
    except aiosmtplib.SMTPHeloError as error:
        if error.code < 500:
            raise
        await client.helo()


async def _address(client: aiosmtplib.SMTP, mail: Mail, skip_refused: bool, where: str) -> dict[str, str]:
    """Name the sender and the recipients. Returns the server's answer for each one that it refused."""
    if mail.international and not client.supports_extension("smtputf8"):
        message = f"{where} takes no address with a non-ASCII letter before the @"
        raise NodeError("data", "BAD_ADDRESS", message, effect="none")
    options = ["SMTPUTF8"] if mail.international else []
    if client.supports_extension("size"):
        options.append(f"SIZE={len(mail.content)}")
    await client.mail(mail.sender, options=options, encoding="utf-8")
    refusals = []
    for address in mail.recipients:
        try:
            await client.rcpt(address, encoding="utf-8")
        except aiosmtplib.SMTPRecipientRefused as error:
            if not client.is_connected:
                raise
            refusals.append(error)
    refused = {error.recipient: f"{error.code} {error.message}" for error in refusals}
    if refused and (not skip_refused or len(refused) == len(mail.recipients)):
        worst = max(refusals, key=lambda error: error.code)  # a retry helps only if every refusal is passing
        failure = _refusal(worst, f"nobody got the mail, as {where} refused {worst.recipient}:", "none")
        failure.details = {"refused": refused}
        raise failure
    return refused


def _refusal(error: aiosmtplib.SMTPResponseException, what: str, otherwise: Effect) -> NodeError:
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
