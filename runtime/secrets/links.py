"""The addresses by which whoever has one answers one wait.

A link holds its wait, encrypted, so nothing is stored for it. The key is no part of the log. To the rest of
the runtime it is a secret, from which each link derives.
"""

import json
from base64 import b32decode, b32encode
from collections.abc import Callable
from functools import cached_property
from hashlib import sha512
from typing import TYPE_CHECKING

from ...core.attempts import Wait
from ...nodes.interface import NodeError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

KEY_NAME = "signal links"
"""No secret of a user's can have a space in its name."""
PATH = "/hooks/-/signal/"
TOKEN_START = "mgsl1"
"""So that a link is known for one wherever it turns up. No escaping changes a token."""


class Links:
    def __init__(self, public_url: str | None, fetch_key: Callable[[], str]) -> None:
        self._public_url = public_url
        self._fetch_key = fetch_key

    @cached_property
    def key(self) -> str:
        """The first use blocks."""
        return self._fetch_key()

    @property
    def is_ready(self) -> bool:
        return "key" in vars(self) or self._public_url is None

    @cached_property
    def _cipher(self) -> "AESSIV":
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV

        return AESSIV(sha512(self.key.encode()).digest())

    def url(self, wait: Wait) -> str:
        """The same for each attempt, so a request that is sent again is the same request."""
        if self._public_url is None:
            message = (
                "a link needs MULLIGAN_PUBLIC_URL where the engine runs: the address at which others reach "
                "`mulligan serve`, such as https://mulligan.example"
            )
            raise NodeError("config", "PUBLIC_URL_MISSING", message)
        sealed = self._cipher.encrypt(json.dumps(wait, separators=(",", ":")).encode(), None)
        return f"{self._public_url}{PATH}{TOKEN_START}{b32encode(sealed).decode().rstrip('=').lower()}"

    def wait_of(self, token: str) -> Wait | None:
        """None unless it was made with this key."""
        from cryptography.exceptions import InvalidTag

        text = token.removeprefix(TOKEN_START).upper()
        try:
            sealed = b32decode(text + "=" * (-len(text) % 8))
            run, signal, bundle, seen = json.loads(self._cipher.decrypt(sealed, None))
        except (InvalidTag, ValueError):
            return None
        return Wait(run, signal, tuple(bundle), seen)
