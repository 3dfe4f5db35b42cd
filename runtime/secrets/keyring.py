"""The secrets that one attempt has had in its hands, so that whatever it records can be searched for them."""

from collections.abc import Collection
from typing import Any

from ...core.attempts import Wait
from ...core.values import MASK
from ...expressions.links import linked_signal
from ...nodes.interface import NodeError
from ...nodes.jsontext import decode
from .links import KEY_NAME
from .masks import Paths, leaves
from .scrubber import Scrubber
from .seals import Key, Seal
from .sources import Secrets

_DERIVED_TEXTS = 256
"""Each text that is searched for costs time. Secrets themselves are searched for whatever their number."""


class Keyring:
    __slots__ = ("_derived", "_echoes", "_unsealed", "makes_output", "named", "scrubber", "secrets", "used")

    def __init__(self, secrets: Secrets, scrubber: Scrubber) -> None:
        self.secrets = secrets
        self.scrubber = scrubber
        self.used: dict[str, str] = {}  # by name: the secrets that were asked for since this was last emptied
        self.named: Paths = ()  # what the expression at hand reads outright
        self.makes_output = False  # it turns a failure into the output of the step that failed
        self._echoes: dict[str, tuple[Seal, str] | None] = {}  # by text, with its place unless it was named
        self._unsealed: dict[Seal, tuple[Key, str]] = {}
        self._derived = 0

    def require(self, name: str) -> str:
        secret = self.used[name] = self.secrets.require(name)
        self.add(secret, ((name, secret),))
        return secret

    def link(self, wait: Wait) -> str:
        url, key = self.secrets.links.url(wait), ((KEY_NAME, self.secrets.links.key),)
        self.add(url, key)
        self.add(url.rpartition("/")[2], key)
        return url

    def source_of(self, secret: tuple[str, str]) -> tuple[str, str]:
        """The name and the text of the secret that it comes from: itself, unless it is a link."""
        return secret if linked_signal(secret[0]) is None else (KEY_NAME, self.secrets.links.key)

    def add(self, secret: str, key: Key = ()) -> None:
        self.scrubber = self.scrubber.including(secret, key)

    def add_derived(self, text: str, key: Key, seal: Seal | None = None) -> None:
        if self._derived < _DERIVED_TEXTS:
            before, self.scrubber = self.scrubber, self.scrubber.including(text, key, seal)
            self._derived += self.scrubber is not before

    def unseal(self, seal: Seal, where: str) -> Any:
        """Unless its very text is named, a mask in a failure stays shut, and an echo is remembered."""
        is_stray = seal.origin and not any(where == ".".join(map(str, path)) for path in self.named)
        if seal.origin == "failure":
            if is_stray and not self.makes_output:
                return MASK
            seal = seal._replace(origin="")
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
        if seal.origin == "echo":
            self._echoes[hidden] = self._echoes.get(hidden, (seal, where)) if is_stray else None
        self.used.update(key)
        return hidden

    def refuse_echoes(self, data: Any, own: Collection[str]) -> None:
        """For data in a config that names the secrets `own`, and must hold no other by accident."""
        for text, seal, where in [(text, *stray) for text, stray in self._echoes.items() if stray]:
            others = " and ".join(name for name in seal.secrets if name not in own)
            if others and any(isinstance(leaf, str) and text in leaf for leaf in leaves(data, names=True)):
                message = (
                    f"{where} repeats the secret {others}, and this step would pass it on; name the fields "
                    "to send, or `omit` that one; a value that need not be kept secret belongs in `vars`"
                )
                raise NodeError("data", "SECRET_ECHOED", message)
