"""The secrets that one attempt has had in its hands, so that whatever it records can be searched for them."""

from typing import Any

from .jsontext import decode
from .masks import leaves
from .scrubber import Scrubber
from .seals import Key, Seal
from .secrets import Secrets

_DERIVED_TEXTS = 256
"""Each text that is searched for costs time. Secrets themselves are searched for whatever their number."""


class Keyring:
    __slots__ = ("_derived", "_unsealed", "scrubber", "secrets", "used")

    def __init__(self, secrets: Secrets, scrubber: Scrubber) -> None:
        self.secrets = secrets
        self.scrubber = scrubber
        self.used: dict[str, str] = {}  # by name: the secrets that were asked for since this was last emptied
        self._unsealed: dict[Seal, tuple[Key, str]] = {}
        self._derived = 0

    def require(self, name: str) -> str:
        secret = self.used[name] = self.secrets.require(name)
        self.add(secret, ((name, secret),))
        return secret

    def add(self, secret: str, key: Key = ()) -> None:
        self.scrubber = self.scrubber.including(secret, key)

    def add_derived(self, text: str, key: Key, seal: Seal | None = None) -> None:
        if self._derived < _DERIVED_TEXTS:
            before, self.scrubber = self.scrubber, self.scrubber.including(text, key, seal)
            self._derived += self.scrubber is not before

    def unseal(self, seal: Seal, where: str) -> Any:
        known = self._unsealed.get(seal)
        key, json = known or self.secrets.open(seal, where)
        hidden = decode(json)
        if not known:
            self._unsealed[seal] = key, json
            for name, secret in key:
                self.add(secret, ((name, secret),))
            for leaf in leaves(hidden, names=False):
                if leaf is not None and not isinstance(leaf, bool):
                    self.add_derived(str(leaf), key, seal if isinstance(hidden, str) else None)
        self.used.update(key)
        return hidden
