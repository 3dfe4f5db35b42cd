"""A session is a cookie signed with the token that opened it.

So every process with the same tokens honours it, and withdrawing a token ends its sessions.
A sign-out is a mark in the payload store, which every process shares and which needs no engine and no table.
"""

import asyncio
import hmac
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ...client.settings import Token
from ...core.values import payload_key
from ...log.interface import MissingPayloadError, Payloads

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

    @property
    def can_act(self) -> bool:
        return self.token.role == "operator"

    async def sign_out(self, payloads: Payloads) -> None:
        await asyncio.to_thread(payloads.put, self._mark, self.claim.encode())

    async def is_signed_out(self, payloads: Payloads) -> bool:
        try:
            await asyncio.to_thread(payloads.get, self._mark)
        except MissingPayloadError:
            return False
        return True

    @property
    def _mark(self) -> str:
        return payload_key("signed-out", self.claim.encode())

    def _signature(self, purpose: str) -> str:
        return hmac.new(self.token.secret.encode(), f"{purpose}:{self.claim}".encode(), "sha256").hexdigest()


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def begin(tokens: Sequence[Token], secret: str) -> Session | None:
    claim = f"{int(time.time()) + LIFETIME_SECONDS}-{secrets.token_hex(16)}"
    return next((Session(token, claim) for token in tokens if same(secret.strip(), token.secret)), None)


def find(tokens: Sequence[Token], cookie: str) -> Session | None:
    claim = cookie.partition(".")[0]
    for session in (Session(token, claim) for token in tokens):
        if same(cookie, session.cookie) and not session.expired:
            return session
    return None
