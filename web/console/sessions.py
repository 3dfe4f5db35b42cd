"""A session is a cookie signed with the token that opened it.

So every process with the same tokens honours it, and withdrawing a token ends its sessions.
"""

import hmac
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ...service.settings import Token
from ..auth import same_secret, token_with

COOKIE = "mulligan_session"
LIFETIME_SECONDS = 12 * 3600
"""A shift."""


@dataclass(frozen=True, slots=True)
class Session:
    token: Token
    claim: str  # when it expires, and a random part

    @property
    def cookie(self) -> str:
        return f"{self.claim}.{self._signature('session')}"

    @property
    def csrf(self) -> str:
        return self._signature("csrf")

    @property
    def expired(self) -> bool:
        return int(self.claim.partition("-")[0]) <= time.time()

    def _signature(self, purpose: str) -> str:
        return hmac.new(self.token.secret.encode(), f"{purpose}:{self.claim}".encode(), "sha256").hexdigest()


def same(given: str, expected: str) -> bool:
    return same_secret(given.encode(errors="replace"), expected.encode())


def begin(tokens: Sequence[Token], secret: str) -> Session | None:
    claim = f"{int(time.time()) + LIFETIME_SECONDS}-{secrets.token_hex(16)}"
    token = token_with(secret.strip().encode(errors="replace"), tokens)
    return Session(token, claim) if token else None


def find(tokens: Sequence[Token], cookie: str) -> Session | None:
    claim = cookie.partition(".")[0]
    sessions = (Session(token, claim) for token in tokens)
    return next((each for each in sessions if same(cookie, each.cookie) and not each.expired), None)
