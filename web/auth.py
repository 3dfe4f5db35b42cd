"""Who is asking."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from hmac import compare_digest

from ..core.values import payload_key
from ..log.interface import MissingPayloadError, Payloads
from ..service.settings import Token
from .answers import ProblemError

CHALLENGE = {"WWW-Authenticate": "Bearer"}


def same_secret(offered: bytes, secret: bytes) -> bool:
    """The time that it takes tells neither how much was right nor how long the secret is."""
    return compare_digest(sha256(offered).digest(), sha256(secret).digest())


def bearer_of(authorization: bytes) -> bytes | None:
    scheme, _, credentials = authorization.partition(b" ")
    return credentials.strip() or None if scheme.lower() == b"bearer" else None


def token_with(secret: bytes, tokens: Iterable[Token]) -> Token | None:
    matches = [token for token in tokens if same_secret(secret, token.secret.encode())]
    return matches[0] if matches else None


def required_token(authorization: bytes, tokens: Iterable[Token]) -> Token:
    """The one in an `Authorization` header."""
    offered = bearer_of(authorization)
    if offered is None:
        raise ProblemError(401, "unauthorized", "Send a token: Authorization: Bearer TOKEN.", CHALLENGE)
    if (token := token_with(offered, tokens)) is None:
        raise ProblemError(401, "unauthorized", "The token is not one of this server's.", CHALLENGE)
    return token


@dataclass(frozen=True, slots=True)
class SignOuts:
    """The console's. Each is a mark in the payload store, which all processes share without an engine."""

    payloads: Payloads

    async def add(self, claim: str) -> None:
        await asyncio.to_thread(self.payloads.put, _mark(claim), claim.encode())

    async def has(self, claim: str) -> bool:
        try:
            await asyncio.to_thread(self.payloads.get, _mark(claim))
        except MissingPayloadError:
            return False
        return True


def _mark(claim: str) -> str:
    return payload_key("signed-out", claim.encode())
