"""What a mask stands for, in a form that may be recorded: encrypted with the secrets that it gives away.

So whoever still has those secrets gets back exactly what was there, however it was spelled, and a secret
that has changed gives nothing. Equal contents give equal seals, which keeps runs and replays comparable.
"""

from base64 import b64decode, b64encode
from functools import lru_cache
from hashlib import scrypt
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...nodes.jsontext import to_text

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

Key = tuple[tuple[str, str], ...]
"""Secrets, each after its name, in the order of their names."""

_BLOCK_BYTES = 32


class Seal(NamedTuple):
    secrets: tuple[str, ...]
    sealed: str
    # Where it was found, if that limits who gets it: see `Keyring.unseal`.
    origin: Literal["", "echo", "failure"] = ""


NOT_KEPT = Seal((), "")
"""Of a credential that has no name, such as a token that a node fetched."""
UNNOTED = Seal((), "unnoted")
"""Of a mask in data of format version 1."""


def seal(json: str, key: Key) -> Seal:
    if not key:
        return NOT_KEPT
    content = json.encode()
    content += b" " * (-len(content) % _BLOCK_BYTES)  # hides the exact length
    return Seal(tuple(name for name, _ in key), b64encode(_cipher(key).encrypt(content, None)).decode())


def opened(sealed: str, key: Key) -> str | None:
    """The JSON text, or None if it was sealed with another key."""
    from cryptography.exceptions import InvalidTag

    try:
        return _cipher(key).decrypt(b64decode(sealed), None).decode()
    except InvalidTag:
        return None


@lru_cache(maxsize=1024)
def _cipher(key: Key) -> "AESSIV":
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    # A reader of the log can test guesses of a secret, as with a password's hash. scrypt makes each one dear.
    names, secrets = (to_text(column).encode() for column in zip(*key, strict=True))
    return AESSIV(scrypt(secrets, salt=b"mulligan seal " + names, n=2**14, r=8, p=1, dklen=64))
