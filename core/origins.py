"""A far side is an origin: scheme, host and port. Two spellings of one come to the same text."""

from functools import lru_cache
from hashlib import scrypt
from urllib.parse import urlsplit

_SCHEMES = {"postgres": "postgresql"}
_USUAL_PORTS = {"http": 80, "https": 443, "sftp": 22, "smtp": 25, "smtps": 465, "postgresql": 5432}
_LONGEST_CHARACTERS = 300
_ALIAS = "://secret-"


def origin_of(url: str) -> str | None:
    """None if it names no host. The usual port of a scheme is left out."""
    try:
        parts = urlsplit(url.strip())
        host, port = (parts.hostname or "").rstrip(".").encode("idna").decode(), parts.port
    except ValueError:
        return None
    scheme = _SCHEMES.get(parts.scheme, parts.scheme)
    origin = f"{scheme}://[{host}]" if ":" in host else f"{scheme}://{host}"
    if port not in (None, _USUAL_PORTS.get(scheme)):
        origin += f":{port}"
    is_plain = origin.isprintable() and " " not in origin and len(origin) <= _LONGEST_CHARACTERS
    return origin if scheme and host and is_plain else None


@lru_cache(maxsize=1024)
def alias_of(origin: str) -> str:
    """What is recorded for an origin that is a secret. As with a seal, each guess at it is dear."""
    digest = scrypt(origin.encode(), salt=b"far side", n=2**14, r=8, p=1, dklen=4)
    return f"{origin.partition(':')[0]}{_ALIAS}{digest.hex()}"


def is_alias(far_side: str) -> bool:
    return _ALIAS in far_side


def covers(name: str, far_side: str, connection: str | None = None) -> bool:
    """Whether an operator who names that connection or origin means these steps."""
    if name in (far_side, connection):
        return True
    return is_alias(far_side) and "://" in name and alias_of(name) == far_side
