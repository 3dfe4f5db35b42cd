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

from ....core.failure import Effect
from ...interface import Context, Finding, NodeError, RawConfig, node
from ..logins import url_from_connection
from ..network import connect_seconds, connection_failure, is_loopback, tls_context
from .envelopes import Envelopes, refusal
from .message import EmailConfig, compose

_PORTS = {"smtp": 25, "smtps": 465}
_OPTIONS = ("", "starttls=required", "starttls=never")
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


def _far_side(config: EmailConfig) -> str | None:
    try:
        _Server.parse(config.smtp)
    except NodeError:
        return None
    return config.smtp


@asynccontextmanager
async def _trust() -> AsyncIterator[ssl.SSLContext]:
    yield await asyncio.to_thread(tls_context)


@node(
    "send-email",
    timeout_seconds=60,
    repeatable=False,
    passes_key=False,
    connects_first=True,
    check=_check,
    far_side=_far_side,
    on_connection=url_from_connection("smtp"),
)
async def send_email(config: EmailConfig, context: Context) -> dict[str, Any]:
    """Send a mail, and emit `{messageId, accepted, refused}`."""
    server = _Server.parse(config.smtp)
    # For all that precedes the effect, since the attempt's own timeout would leave that in doubt.
    give_up_at = asyncio.get_running_loop().time() + 0.9 * context.timeout_seconds
    try:
        async with asyncio.timeout_at(give_up_at):
            mail = await compose(config, context.now())
    except TimeoutError:
        message = "the attachments could not be read in time"
        raise NodeError("timeout", "ATTACHMENTS_STALLED", message, effect="none", unavailable=False) from None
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
    envelopes = Envelopes(client, mail, config.skip_refused, where)
    deadline = asyncio.timeout_at(give_up_at)
    try:
        async with deadline:
            async with asyncio.timeout(connect_seconds(context)):
                await client.connect()
            await _sign_in(client, server, where)
            await context.sending()
            await envelopes.send(deadline)
        with suppress(aiosmtplib.SMTPException, OSError):  # the mail is sent, however the goodbye goes
            await client.quit(timeout=_QUIT_SECONDS)
    except NodeError as error:
        raise envelopes.completed(error) from None
    except (OSError, aiosmtplib.SMTPException) as error:
        raise envelopes.completed(_failure(error, where, envelopes.effect, deadline.expired())) from error
    finally:
        # Closing would first send what is still buffered, and so deliver a cancelled mail.
        if client.transport:
            cast(asyncio.WriteTransport, client.transport).abort()
        client.close()
    return {"messageId": mail.id, "accepted": envelopes.accepted, "refused": envelopes.refused}


def _failure(error: Exception, where: str, effect: Effect, out_of_time: bool) -> NodeError:
    if out_of_time:
        return NodeError("timeout", "SMTP_STALLED", f"{where} did not answer in time", effect=effect)
    if isinstance(error, aiosmtplib.SMTPResponseException):
        return refusal(error, f"{where} answered", effect)
    if isinstance(error, OSError):
        return connection_failure(error, where, effect)
    return NodeError("config", "SMTP_UNSUPPORTED", f"{where}: {error}", effect=effect)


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
