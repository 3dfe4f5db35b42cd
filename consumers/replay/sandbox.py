"""What a trial is given in place of the payload store and the secrets, so that it touches neither."""

from hashlib import sha256

from ...log.interface import Payloads
from ...runtime.secrets.links import KEY_NAME, Links
from ...runtime.secrets.seals import Key, Seal
from ...runtime.secrets.sources import Secrets


class Overlay:
    """Reads from a payload store, and keeps in memory whatever is written."""

    def __init__(self, stored: Payloads) -> None:
        self._stored = stored
        self._written: dict[str, bytes] = {}

    def put(self, key: str, content: bytes) -> None:
        self._written[key] = content

    def get(self, key: str) -> bytes:
        return self._written[key] if key in self._written else self._stored.get(key)


class StandIns(Secrets):
    """A config is recorded with its secrets masked, so any value gives the same record."""

    def __init__(self) -> None:
        super().__init__(environment={}, links=Links("https://mulligan.invalid", lambda: self.get(KEY_NAME)))

    def get(self, name: str) -> str:
        return sha256(name.encode()).hexdigest()[:24]

    def open(self, seal: Seal, where: str) -> tuple[Key, str]:
        """A text that gets the same seal again wherever it is only passed on."""
        if not seal.secrets:
            return super().open(seal, where)
        return tuple((name, self.get(name)) for name in seal.secrets), f'"{self.get(seal.sealed)}"'
