"""When two texts of a definition count as one."""

from hashlib import sha256

from ..ids import ID_LENGTH


def text_digest(source: str) -> str:
    """Blind to line endings and a byte-order mark, and the same once the text has been stored."""
    lines = source.removeprefix("\ufeff").encode(errors="backslashreplace").splitlines()
    return sha256(b"\n".join(lines)).hexdigest()[:ID_LENGTH]


def same_text(one: str, other: str) -> bool:
    return text_digest(one) == text_digest(other)
