"""A far side is an origin: scheme, host and port. Two spellings of one come to the same text."""

from urllib.parse import urlsplit

_SCHEMES = {"postgres": "postgresql"}
_USUAL_PORTS = {"http": 80, "https": 443, "sftp": 22, "smtp": 25, "smtps": 465, "postgresql": 5432}
_LONGEST_CHARACTERS = 300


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
