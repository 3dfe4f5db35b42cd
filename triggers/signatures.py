"""The one check of a signed request: an HMAC of its body, and of whatever the sender puts before that."""

import hmac
import re
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

TOLERANCE_SECONDS = 300

Algorithm = Literal["sha1", "sha256", "sha384", "sha512"]
Encoding = Literal["hex", "base64"]
Headers = Mapping[bytes, bytes]
"""By their names in lower case."""
Fault = Literal["no-proof", "unreadable-signature", "wrong-secret", "wrong-time"]

_SECONDS = re.compile(rb"\d{1,12}")
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


class UnprovenError(Exception):
    def __init__(self, fault: Fault, detail: str) -> None:
        super().__init__(detail)
        self.fault = fault


class Place(NamedTuple):
    """What follows `prefix` in a header or, with a `separator`, in each of its entries."""

    header: str
    prefix: str = ""
    separator: bytes | None = None

    def sent(self, headers: Headers) -> bytes:
        return headers.get(self.header.lower().encode(), b"")

    def values(self, headers: Headers) -> list[bytes]:
        sent, prefix = self.sent(headers), self.prefix.lower().encode()
        entries = map(bytes.strip, sent.split(self.separator) if self.separator else [sent])
        found = (each[len(prefix) :] for each in entries if each.lower().startswith(prefix))
        return list(filter(None, found))


@dataclass(frozen=True, slots=True)
class Scheme:
    """How a sender signs. One right signature among several is enough, as senders rotate secrets too."""

    signatures: Place
    algorithm: Algorithm = "sha256"
    encoding: Encoding = "hex"
    before_body: tuple[bytes | Place, ...] = ()
    timestamp: Place | None = None  # one of `before_body`, in seconds since 1970
    base64_key_after: str | None = None  # the secret is the key in base64, and may have this prefix

    def key(self, secret: str) -> bytes:
        """Empty if the secret is none of this scheme's."""
        if self.base64_key_after is None:
            return secret.encode(errors="surrogateescape")
        text = secret.strip().removeprefix(self.base64_key_after).rstrip("=")
        try:
            return b64decode(text + "=" * (-len(text) % 4), validate=True)
        except ValueError:
            return b""

    def require_headers(self, headers: Headers) -> None:
        """What can be told before the body is read."""
        if not self.signatures.sent(headers):
            raise UnprovenError("no-proof", f"The request has no signature in {self.signatures.header}.")
        for part in (self.signatures, *self.before_body):
            if isinstance(part, Place) and not part.values(headers):
                what = f"value that begins with {part.prefix!r}" if part.prefix else "value"
                raise UnprovenError("unreadable-signature", f"{part.header} has no {what}.")
        if self.timestamp and not _SECONDS.fullmatch(self.timestamp.values(headers)[0]):
            detail = f"The time in {self.timestamp.header} is not in seconds since 1970."
            raise UnprovenError("unreadable-signature", detail)

    def signer(self, keys: Mapping[str, bytes], headers: Headers, body: bytes, now_seconds: float) -> str:
        """The name of the key that has signed a request which `require_headers` has passed."""
        parts = (each.values(headers)[0] if isinstance(each, Place) else each for each in self.before_body)
        signed = b"".join([*parts, body])
        offered = list(map(self._plain, self.signatures.values(headers)))
        expected = {name: self._signature(key, signed) for name, key in keys.items()}
        for name, signature in expected.items():
            if any(hmac.compare_digest(each, signature) for each in offered):
                # Only now, so that `wrong-time` says that the secret is right.
                self._require_recent(headers, now_seconds)
                return name
        header = self.signatures.header
        if set(map(len, offered)).isdisjoint(map(len, expected.values())):
            detail = f"{header} does not hold an HMAC-{self.algorithm.upper()} in {self.encoding}."
            raise UnprovenError("unreadable-signature", detail)
        raise UnprovenError("wrong-secret", f"The signature in {header} does not fit the body and secret.")

    def _require_recent(self, headers: Headers, now_seconds: float) -> None:
        if self.timestamp and abs(int(self.timestamp.values(headers)[0]) - now_seconds) > TOLERANCE_SECONDS:
            detail = f"The time in {self.timestamp.header} is over five minutes from this server's."
            raise UnprovenError("wrong-time", detail)

    def _signature(self, key: bytes, signed: bytes) -> bytes:
        digest = hmac.digest(key, signed, self.algorithm)
        return self._plain(digest.hex().encode() if self.encoding == "hex" else b64encode(digest))

    def _plain(self, signature: bytes) -> bytes:
        """One spelling of the several that an encoding has."""
        return (
            signature.lower() if self.encoding == "hex" else signature.translate(_FROM_URL_SAFE).rstrip(b"=")
        )
