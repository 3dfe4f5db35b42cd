"""What the nodes that open connections have in common."""

import errno
import ipaddress
import mimetypes
import os
import socket
import ssl
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import contextmanager

import certifi

from ...core.failure import Effect
from ..interface import Context, NodeError

AT_ONCE_BYTES = 16 * 1024
"""So much fits in a socket's buffer."""

_CONNECT_SECONDS = 15.0
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_BROKEN_OFF = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError, ssl.SSLWantReadError)


def connect_seconds(context: Context) -> float:
    """Less than the attempt's timeout: only the node can tell that nothing was sent before time ran out."""
    return min(_CONNECT_SECONDS, 0.8 * context.timeout_seconds)


def tls_context() -> ssl.SSLContext:
    """Trusts what the system does, or `SSL_CERT_FILE`. It reads files, so it belongs in a thread."""
    context = ssl.create_default_context()
    if not os.environ.get("SSL_CERT_FILE"):
        context.load_verify_locations(certifi.where())
    return context


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def with_effect(effect: Effect) -> Iterator[None]:
    """For work whose failures know nothing of what the step has sent by then."""
    try:
        yield
    except NodeError as error:
        error.effect = effect
        raise


def connection_failure(error: BaseException, what: str, effect: Effect) -> NodeError:
    """Names the root of a network error, which libraries wrap in errors of their own."""
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            message = f"{what}: the server's certificate is not trusted: {cause.verify_message}"
            return NodeError("config", "BAD_CERTIFICATE", message, effect=effect)
        if isinstance(cause, ssl.SSLError) and effect == "none" and not isinstance(cause, _BROKEN_OFF):
            message = f"{what}: TLS could not be agreed ({cause.reason}); check the scheme and the port"
            return NodeError("config", "TLS_FAILED", message, effect=effect)
        if isinstance(cause, socket.gaierror):
            message = f"{what}: the host's name was not found ({cause.strerror})"
            return NodeError("connection", "HOST_NOT_FOUND", message, effect=effect)
        if isinstance(cause, ConnectionRefusedError):
            message = f"{what}: the connection was refused"
            return NodeError("connection", "CONNECTION_REFUSED", message, effect=effect)
        if isinstance(cause, TimeoutError) and effect == "none":
            message = f"{what}: the server did not accept the connection in time"
            return NodeError("timeout", "CONNECT_TIMEOUT", message, effect=effect)
    reason = next(filter(None, map(str, causes)), "the connection was closed")
    code = "CONNECTION_FAILED" if effect == "none" else "CONNECTION_LOST"
    return NodeError("connection", code, f"{what}: {reason}", effect=effect, unavailable=not is_ours(error))


def is_ours(error: BaseException) -> bool:
    """Whether this machine has run out of something, so that the far side may be well."""
    return any(isinstance(cause, OSError) and cause.errno in _SHORTAGES for cause in _causes(error))


async def last_byte_apart(content: bytes | AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """What waits in the event loop's buffer is sent even after a freeze, so it must not end a request."""
    if isinstance(content, bytes):
        yield content[:-1]
        yield content[-1:]
        return
    async for chunk in content:
        yield chunk[:-1]
        yield chunk[-1:]


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error and not isinstance(error, NodeError):
        yield error
        first = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = first or error.__cause__ or error.__context__


def media_type_of(filename: str) -> str:
    media_type, compression = mimetypes.guess_type(filename.rpartition("/")[2].replace(":", "_"))
    # For feed.csv.gz the guess is text/csv, which the bytes are not.
    return media_type if media_type and not compression else "application/octet-stream"
