"""Who is asking, and whether they may act."""

from collections.abc import Iterable
from hashlib import sha256
from hmac import compare_digest
from typing import Annotated

from fastapi import Depends, Request

from ..client.client import Client
from ..client.settings import Token
from .answers import ProblemError

CHALLENGE = {"WWW-Authenticate": "Bearer"}


def same_secret(offered: bytes, secret: bytes) -> bool:
    """The time that it takes tells neither how much was right nor how long the secret is."""
    return compare_digest(sha256(offered).digest(), sha256(secret).digest())


def bearer_of(authorization: bytes) -> bytes | None:
    scheme, _, credentials = authorization.partition(b" ")
    return credentials.strip() or None if scheme.lower() == b"bearer" else None


class Tokens:
    def __init__(self, tokens: Iterable[Token]) -> None:
        self.all = tuple(tokens)

    def find(self, secret: str | bytes) -> Token | None:
        offered = secret.encode(errors="replace") if isinstance(secret, str) else secret
        matches = [token for token in self.all if same_secret(offered, token.secret.encode())]
        return matches[0] if matches else None

    def require(self, authorization: bytes) -> Token:
        """The token in an `Authorization` header."""
        offered = bearer_of(authorization)
        if offered is None:
            raise ProblemError(401, "unauthorized", "Send a token: Authorization: Bearer TOKEN.", CHALLENGE)
        if (token := self.find(offered)) is None:
            raise ProblemError(401, "unauthorized", "The token is not one of this server's.", CHALLENGE)
        return token


async def _reading(request: Request) -> Client:
    client: Client = request.app.state.service.client
    return client.acting_as(request.state.token.name)


async def _acting(request: Request) -> Client:
    token: Token = request.state.token
    if token.role != "operator":
        raise ProblemError(403, "forbidden", f"The token '{token.name}' is a viewer's, and cannot act.")
    return await _reading(request)


Reading = Annotated[Client, Depends(_reading)]
"""A route's client, for any token."""
Acting = Annotated[Client, Depends(_acting)]
"""A route's client, for an operator's token. What it orders is recorded under the token's name."""
